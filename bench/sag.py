"""How much of its plain rate report-and-claim keeps when things are hard. Run: python -m bench sag [--only CASE]"""

import argparse
import statistics
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from random import Random

import uvloop

from bench.relevo_racer import RelevoRacer
from bench.sag_load import Load, RanDry
from bench.search import seed_queue
from bench.stack import Stack, machine, running_stack
from bench.workloads import ROBOTS, bulk_payloads
from relevo.queues.definition import PRIORITIES

CASES = ("mixed", "retries", "queues", "deferred", "history", "snapshot", "steady")
CROWDED = {"deferred", "history"}  # These get a second service and database, so that plain runs stay plain.
SLICES = 10
_random = Random(1)


def later(seconds: float) -> bytes:
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat().encode()


def mixed_body(count: int) -> bytes:
    """Every priority, and a deadline on two items in three."""
    dates = [b',"due_at":"%b"' % later(_random.uniform(3_600, 600_000)) for _ in range(count * 2 // 3)]
    dates += [b""] * (count - len(dates))
    _random.shuffle(dates)
    return b'{"items":[%b]}' % b",".join(
        b'{"data":%b,"priority":"%b"%b}' % (data, _random.choice(PRIORITIES).encode(), date)
        for data, date in zip(bulk_payloads(), dates, strict=False)
    )


def deferred_body(count: int) -> bytes:
    item = b'{"data":%%b,"priority":"high","defer_until":"%b"}' % later(86_400)
    return b'{"items":[%b]}' % b",".join(item % data for data in bulk_payloads()[:count])


async def short_cases(racer: RelevoRacer, crowded: Stack | None, options: argparse.Namespace) -> dict[str, Load]:
    loads, million = {}, round(1_000_000 * options.scale)
    if "mixed" in options.only:
        loads["Mixed priorities and deadlines"] = Load(racer, body=mixed_body)
    if "retries" in options.only:
        loads["One result in five a retried failure"] = Load(racer, fail_every=5)
    if "queues" in options.only:
        loads["Work spread over 200 queues"] = Load(racer, queues=200)
        loads["The same, with each claim naming all 200"] = Load(racer, queues=200, names_per_claim=200)
    racer = crowded and RelevoRacer(crowded)
    if "history" in options.only:
        load = loads[f"{million:,} waiting and {5 * million:,} finished"] = Load(racer, reserve=million)
        await seed_queue(crowded.database_url, load.queues[0]["id"], 5 * million, waiting_share=0, days=30)
    if "deferred" in options.only:
        load = loads[f"{million // 2:,} deferred high-priority items"] = Load(racer)
        await load.add(load.queues[0], million // 2, deferred_body)
    return loads


async def drain(load: Load, seconds: float, expected_rate: float, stacks: list[Stack]) -> float:
    while True:
        await load.stock(round(expected_rate * seconds * 1.5))
        for stack in stacks:
            await stack.settle()
        try:
            async with load.working():
                return await load.rate(seconds)
        except RanDry:
            expected_rate *= 2


def show(case: str, rate: float, plain: float, target: float = 0.75) -> None:
    verdict = f"{rate / plain:.0%}{' (missed)' * (rate / plain < target)}"
    print(f"| {case} | {rate:,.0f} | {plain:,.0f} | {verdict} | {target:.0%} |", flush=True)


def show_slices(case: str, rates: list[float], plain: float, target: float) -> str:
    show(f"{case}: throughout", statistics.mean(rates), plain, target)
    show(f"{case}: the slowest tenth", min(rates), plain, target)
    return f"{case}, by tenths: {'; '.join(f'{rate:,.0f}' for rate in rates)}."


async def under_snapshot(load: Load, plain_rate: float, options: argparse.Namespace) -> str:
    seconds = options.snapshot_seconds
    await load.stock(round(plain_rate * (seconds + options.seconds * options.rounds) * 1.5))
    await load.racer.stack.settle()
    async with load.racer.stack.connection() as conn, load.working():
        before = statistics.median([await load.rate(options.seconds) for _ in range(options.rounds)])
        async with conn.transaction(isolation="repeatable_read"):
            await conn.execute("SELECT count(*) FROM queues")
            rates = [await load.rate(seconds / SLICES) for _ in range(SLICES)]
    await load.check_once_each()
    return show_slices(f"A snapshot held for {seconds:g} s", rates, before, 0.5)


async def steady(load: Load, options: argparse.Namespace) -> str:
    """Producers share the machine with the robots, so the plain rate is that of the same mix at its start."""
    await load.stock(100_000)
    await load.racer.stack.settle()
    async with load.working(producers=ROBOTS):
        await load.rate(1)
        before = await load.rate(2 * options.seconds)
        rates = [await load.rate(options.steady_seconds / SLICES) for _ in range(SLICES)]
    await load.check_once_each()
    return show_slices(f"{options.steady_seconds:g} s of steady load with 32 producers", rates, before, 0.75)


async def measure(stacks: list[Stack], options: argparse.Namespace) -> None:
    racer = RelevoRacer(stacks[0])
    plain = Load(racer)
    cases = await short_cases(racer, stacks[1] if stacks[1:] else None, options)
    expected = await drain(plain, 2, 10_000, stacks)
    rates = {load: [] for load in (plain, *cases.values())}
    for _ in range(options.rounds if cases else 0):
        for load, found in rates.items():
            found.append(await drain(load, options.seconds, expected, stacks))
            expected = max(expected, found[-1])
    print(f"{machine()}. Short cases are medians of {options.rounds} interleaved runs of {options.seconds:g} s.\n")
    print("| Report and claim, 32 robots | Items a second | Plain | Share kept | Target |\n| --- |" + " ---: |" * 4)
    await plain.check_once_each()
    for title, load in cases.items():
        await load.check_once_each()
        show(title, statistics.median(rates[load]), statistics.median(rates[plain]))
    notes = [await under_snapshot(plain, expected, options)] if "snapshot" in options.only else []
    notes += [await steady(Load(racer), options)] if "steady" in options.only else []
    print("", *notes, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--seconds", type=float, default=5, help="how long each run of a short case lasts")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--snapshot-seconds", type=float, default=120)
    parser.add_argument("--steady-seconds", type=float, default=600)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the waiting, finished and deferred items")
    arguments = parser.parse_args()
    arguments.only = set(arguments.only or CASES)
    with ExitStack() as exits:
        running = [exits.enter_context(running_stack()) for _ in range(2 if arguments.only & CROWDED else 1)]
        uvloop.run(measure(running, arguments))
