"""Finds runs of different schedules that hold one service at the same time."""

from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from heapq import merge
from itertools import repeat

from relevo.planner.effort import Effort, some_names
from relevo.planner.lanes import Lane, Service, Spans
from relevo.planner.model import Collision
from relevo.planner.period import Period
from relevo.schedules.timing.zones import datetime_of

# Shared among the services.
COLLISIONS_LISTED = 10_000
COMPARISONS = 500_000


async def find_collisions(lanes: list[Lane], period: Period, effort: Effort) -> tuple[list[Collision], set[str]]:
    """The collisions in order, and the schedules that use a service on which the search was cut short."""
    users: dict[Service, list[Lane]] = defaultdict(list)
    for lane in lanes:
        for service in lane.holds if lane.starts else ():
            users[service].append(lane)
    # Quiet services go first, and leave what they do not need to the busy ones.
    shared = sorted(
        (service for service in users if len(users[service]) > 1),
        key=lambda service: sum(len(lane.starts) for lane in users[service]),
    )
    found: list[Collision] = []
    cut: list[Service] = []
    comparisons = 0
    for done, service in enumerate(shared):
        most_found = len(found) + (COLLISIONS_LISTED - len(found)) // (len(shared) - done)
        most_comparisons = comparisons + (COMPARISONS - comparisons) // (len(shared) - done)
        async for verdicts in effort.chunks(_sweep(service, users[service], period), 200):
            comparisons += len(verdicts)
            found += filter(None, verdicts)
            if len(found) > most_found or (comparisons > most_comparisons and len(verdicts) == 200):
                del found[most_found:]
                cut.append(service)
                break
    if cut:
        names = some_names([name if account is None else f"{name} ({account})" for name, account in cut])
        effort.truncated.append(
            f"There are too many runs or collisions on {names}, so only the earliest collisions are listed. "
            "Ask for a shorter period."
        )
    found.sort(key=lambda collision: collision.from_)
    return found, {lane.name for service in cut for lane in users[service]}


def _sweep(service: Service, lanes: list[Lane], period: Period) -> Iterator[Collision | None]:
    """Yields None for each step that finds nothing, so that the caller can pause or stop at any point."""
    holds = [lane.holds[service] for lane in lanes]
    reach = [spans[-1][1] + period.margin for spans in holds]
    uses = merge(
        *(
            zip(map(float(holds[index][0][0]).__add__, lane.starts), repeat(index), lane.starts, strict=False)
            for index, lane in enumerate(lanes)
        )
    )
    holding: dict[int, deque[int]] = {}
    for now, index, start in uses:
        yield None
        for other, runs in list(holding.items()):
            while runs and runs[0] + reach[other] <= now:
                runs.popleft()
            if not runs:
                del holding[other]
            elif other != index:
                for run in runs:
                    first, second = sorted(((index, start), (other, run)))
                    yield _collision(service, period, first, second, lanes)
        holding.setdefault(index, deque()).append(start)


def _collision(
    service: Service, period: Period, first: tuple[int, int], second: tuple[int, int], lanes: list[Lane]
) -> Collision | None:
    """`first` and `second` are (lane index, run start)."""
    one, other, origin = lanes[first[0]], lanes[second[0]], first[1]
    for margin in (0, period.margin) if period.margin else (0,):
        if overlap := _overlap(one.holds[service], other.holds[service], second[1] - origin, margin):
            start, end = origin + overlap[0], origin + overlap[1]
            if end <= period.start or start >= period.end:
                return None
            return Collision(
                *service,
                from_=datetime.fromtimestamp(start, UTC),
                to=datetime.fromtimestamp(end, UTC),
                schedules=[one.name, other.name],
                runs=[datetime_of(origin), datetime_of(second[1])],
                near=margin > 0,
            )
    return None


def _overlap(spans: Spans, others: Spans, lag: int, margin: int) -> tuple[float, float] | None:
    """From the first moment that both hold the service to the last."""
    overlaps = [
        (start, end)
        for low, high in spans
        for other_low, other_high in others
        if (start := max(low, other_low + lag)) < (end := min(high, other_high + lag) + margin)
    ]
    return (min(overlaps)[0], max(end for _, end in overlaps)) if overlaps else None
