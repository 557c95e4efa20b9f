"""Relevo beside its peers, on one PostgreSQL with durable commits. Runs are interleaved, and medians are shown."""

import argparse
import statistics
from collections import defaultdict

import uvloop

from bench.pgqueuer_racer import PgqueuerRacer
from bench.relevo_racer import RelevoRacer
from bench.stack import Stack, machine, running_stack
from bench.workloads import Workload

WARM_UP_ITEMS = defaultdict(lambda: 3_000, {"batches": 30_000, "bulk add": 30_000})


async def race(stack: Stack, options: argparse.Namespace) -> None:
    racers = [RelevoRacer(stack), *([] if options.alone else [PgqueuerRacer(stack)])]
    print(f"{machine()}. The server idles at {stack.memory_mb():.0f} MB. Items a second, median of {options.rounds}:")
    for work in racers[0].workloads():
        if options.only and not any(part in work for part in options.only):
            continue
        runs: dict[str, Workload] = {r.name: r.workloads()[work] for r in racers if work in r.workloads()}
        # A short first run warms up, and sizes the real ones to last the same time for everyone.
        counts = {name: round(await run(WARM_UP_ITEMS[work]) * options.seconds * 1.2) for name, run in runs.items()}
        rates = defaultdict(list)
        for _ in range(options.rounds):
            for name, run in runs.items():
                rates[name].append(await run(counts[name]))
        medians = {name: statistics.median(values) for name, values in rates.items()}
        ours, *peers = medians.values()
        figures = "  ".join(f"{name} {median:>7,.0f}" for name, median in medians.items())
        print(f"{work:<20}{figures}" + (f"  ratio {ours / max(peers):.1f}" if peers else ""), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="how long each run lasts")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", help="run only the workloads whose name has this in it")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    with running_stack() as running:
        uvloop.run(race(running, arguments))
