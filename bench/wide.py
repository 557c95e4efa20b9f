"""Features timed on an input and on ten times as much. Run: python -m bench wide [--only PART] [--items N]"""

import argparse
import tempfile

from bench.stack import machine, running_stack
from bench.wide_parts import PARTS, Figures, Meter, time_starting

FASTER_THAN_THE_JOB = 15  # Ten times the input should cost ten times at most; the rest is room for noise.


def measure(items: int, parts: list[str]) -> Figures:
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as folder:
        if chosen := [PARTS[part] for part in parts if part in PARTS]:
            with running_stack() as stack:
                for part in chosen:
                    part(Meter(stack, folder, figures), items)
        if "start" in parts:
            time_starting(folder, figures, items)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000, help="the small input, 1,000 to 10,000")
    parser.add_argument("--only", action="append", choices=[*PARTS, "start"])
    options = parser.parse_args()
    small, large = (measure(options.items * times, options.only or [*PARTS, "start"]) for times in (1, 10))
    print(f"{machine()}. Small is {options.items:,} items or {options.items // 100:,} queues; large is ten times that.")
    print("Memory is what the server's peak adds to its level before; for a command or a start, that process's peak.\n")
    print("| Work | Small, s | Large, s | Growth | Small, MB | Large, MB |\n| --- |" + " ---: |" * 5)
    for work, (seconds, memory) in small.items():
        growth = large[work].seconds / seconds
        print(
            f"| {work} | {seconds:.2f} | {large[work].seconds:.2f} | {growth:.1f}"
            f"{' (too steep)' * (growth > FASTER_THAN_THE_JOB)} | {memory:.0f} | {large[work].megabytes:.0f} |"
        )


if __name__ == "__main__":
    main()
