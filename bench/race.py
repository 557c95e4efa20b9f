"""Relevo beside its peers, on one PostgreSQL with durable commits. Runs are interleaved, and medians are shown."""

import argparse
import math
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import NamedTuple

import uvloop

from bench.node_racers import GraphileRacer, PgBossRacer, why_node_peers_cannot_run
from bench.orchestrator_racer import OrchestratorRacer
from bench.pgqueuer_racer import PgqueuerRacer
from bench.procrastinate_racer import ProcrastinateRacer
from bench.stack import Stack, machine, running_stack
from bench.workloads import BULK, Workload

SPARE = 1.25  # Runs are sized to last this much longer than asked, so that few fall short and are redone.
TRIAL_SHARE = 0.3  # A peer's settings are compared on runs of about this share of the length.
FAR_SLOWER = 0.5  # A peer below this share of the best peer's speed in the first round runs no more.


class Row(NamedTuple):
    work: str
    peers_work: str
    title: str
    target: float


ROWS = [
    Row("pickup", "pickup", "Add to pickup when idle, p50", 1),
    Row("report and claim", "one at a time", "Report and claim in one call, 32 robots", 3),
    Row("claim, then report", "one at a time", "Claim and report as two calls, 32 robots", 2),
    Row("orchestrator door", "one at a time", "The same through the Orchestrator door", 1.5),
    Row("batches", "batches", "Batches of 500", 2),
    Row("single adds", "single adds", "Single adds, 32 producers", 3),
    Row("bulk add", "bulk add", "Bulk add of 100,000, validated and encrypted", 1),
]


@dataclass
class Entry:
    """One racer on one workload."""

    racer: str
    work: str
    runs: list[Workload]  # Its settings, until the fastest is known.
    count: int = 0
    figures: list[float] = field(default_factory=list)

    @property
    def speed(self) -> float:
        return statistics.median(self.figures) ** (-1 if self.work == "pickup" else 1)

    def shown(self, rounds: int) -> str:
        median = statistics.median(self.figures)
        return (f"{median:,.2f} ms" if self.work == "pickup" else f"{median:,.0f}") + "†" * (len(self.figures) < rounds)

    async def measure(self, seconds: float) -> None:
        self.figures.append(await (self.runs[0](seconds) if self.work == "pickup" else self.lasting(seconds)))

    async def lasting(self, seconds: float) -> float:
        """The rate of a run of at least `seconds`. Shorter ones, the first among them, warm up and size the next."""
        self.count = self.count or {"batches": 50_000, "bulk add": BULK}.get(self.work, 2_000)
        if len(self.runs) > 1:
            self.count = max(self.count, math.ceil(await self.runs[0](self.count) * seconds * TRIAL_SHARE))
            trials = {run: await run(self.count) for run in self.runs}
            self.runs = [max(trials, key=trials.get)]
            self.count = max(self.count, math.ceil(trials[self.runs[0]] * seconds * SPARE))
            print(f"{self.work}, {self.racer}: fastest with {self.runs[0].keywords}", file=sys.stderr)
        while True:
            speed = await self.runs[0](self.count)
            lasted = self.count / speed
            growth = seconds * SPARE / lasted
            # Shrink gently, since some peers speed up as their backlog gets shorter.
            self.count = math.ceil(self.count * max(growth, math.sqrt(growth)))
            if self.work == "bulk add":
                self.count = math.ceil(self.count / BULK) * BULK
            if lasted >= seconds:
                return speed


async def heat(stack: Stack, ours: list[Entry], peers: list[Entry], options: argparse.Namespace) -> None:
    for _ in range(options.rounds):
        for entry in ours + peers:
            await stack.settle()
            await entry.measure(options.seconds)
            print(f"{entry.work}, {entry.racer}: {entry.figures[-1]:,.2f}", file=sys.stderr)
        peers = [peer for peer in peers if peer.speed >= FAR_SLOWER * max(other.speed for other in peers)]


def peer_racers(stack: Stack) -> list:
    racers = [PgqueuerRacer(stack), ProcrastinateRacer(stack)]
    if reason := why_node_peers_cannot_run():
        print(f"graphile-worker and pg-boss are left out: {reason}.\n")
        return racers
    print("Node", subprocess.check_output(["node", "--version"], text=True))
    return [*racers, GraphileRacer(stack), PgBossRacer(stack)]


async def race(stack: Stack, options: argparse.Namespace) -> None:
    print(f"{machine()}. The server idles at {stack.memory_mb():.0f} MB.")
    racers = [] if options.alone else peer_racers(stack)
    workloads = OrchestratorRacer(stack).workloads()
    rows = [row for row in ROWS if any(part in row.work for part in options.only or [""])]
    names = [racer.name for racer in racers]
    table = [["Items a second", f"Relevo {version('relevo')}", *names, "Ratio to the best peer", "Target"]]
    table.append(["---", *["---:"] * (len(names) + 3)])
    for work in dict.fromkeys(row.peers_work for row in rows):
        ours = {row: Entry("Relevo", row.work, [workloads[row.work]]) for row in rows if row.peers_work == work}
        peers = {r.name: Entry(r.name, work, r.workloads()[work]) for r in racers if work in r.workloads()}
        await heat(stack, list(ours.values()), list(peers.values()), options)
        theirs = [peers[name].shown(options.rounds) if name in peers else "none" for name in names]
        for row, entry in ours.items():
            ratio = entry.speed / max((peer.speed for peer in peers.values()), default=math.nan)
            verdict = f"{ratio:.2f}{' (missed)' * (ratio < row.target)}" if peers else ""
            table.append([row.title, entry.shown(options.rounds), *theirs, verdict, f"{row.target:g}"])
    print(*(f"| {' | '.join(cells)} |" for cells in table), sep="\n")
    print(f"\nMedians of {options.rounds} runs of at least {options.seconds:g} s.", end=" ")
    print("† One run, which was under half as fast as the best peer's.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="the least that each run lasts")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", help=f"part of one of: {'; '.join(row.work for row in ROWS)}")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    with running_stack() as running:
        uvloop.run(race(running, arguments))
