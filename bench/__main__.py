import runpy
import sys

name = sys.argv.pop(1) if len(sys.argv) > 1 and not sys.argv[1].startswith("-") else "race"
runpy.run_module(f"bench.{name}", run_name="__main__")
