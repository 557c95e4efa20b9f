"""Benchmarks. `python -m bench` runs the race against other queues; `python -m bench NAME` runs bench/NAME.py."""
