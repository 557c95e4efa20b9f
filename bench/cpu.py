"""Where the time goes in the race: each process's CPU for an item. Run: python -m bench cpu"""

import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import uvloop

from bench import orchestrator_racer, relevo_racer, workloads
from bench.stack import Stack, machine, running_stack

ITEMS = {
    "report and claim": 60_000,
    "claim, then report": 40_000,
    "orchestrator door": 30_000,
    "batches": 400_000,
    "single adds": 60_000,
    "bulk add": 500_000,
}


def cpu_seconds(pids: list[int]) -> dict[int, float]:
    used = {}
    for pid in pids:
        with suppress(OSError):
            used[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    return used


async def report(stack: Stack) -> None:
    async def backends() -> dict[int, float]:
        async with stack.connection() as conn:
            return cpu_seconds([pid for (pid,) in await conn.fetch("SELECT pid FROM pg_stat_activity")])

    async def metered_rate(count: int, workers: list) -> float:
        postgres_before, server_before = await backends(), cpu_seconds([stack.pid])[stack.pid]
        generator_before = time.process_time()
        speed = await workloads.rate(count, workers)
        generator, server = time.process_time() - generator_before, cpu_seconds([stack.pid])[stack.pid] - server_before
        postgres = sum(used - postgres_before.get(pid, 0) for pid, used in (await backends()).items())
        cores = (server + postgres + generator) / count * speed
        shares = " | ".join(f"{seconds / count * 1e6:.0f}" for seconds in (server, postgres, generator))
        rows[work] = f"| {work.capitalize()} | {shares} | {cores:.1f} |"  # Replaces the figures of the filling.
        return speed

    rows, runs = {}, orchestrator_racer.OrchestratorRacer(stack).workloads()
    with patch.object(relevo_racer, "rate", metered_rate), patch.object(orchestrator_racer, "rate", metered_rate):
        for work, count in ITEMS.items():
            await stack.settle()
            await runs[work](count)
    print(f"{machine()}.\n\n| µs of CPU an item | Server | PostgreSQL | Load generator | Cores in use |")
    print("| --- |" + " ---: |" * 4, *rows.values(), sep="\n")


if __name__ == "__main__":
    with running_stack() as running:
        uvloop.run(report(running))
