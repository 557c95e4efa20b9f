"""The feed reader: rules about how attempts end."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from relevo.alerts.definition import KINDS
from relevo.alerts.message import Event
from relevo.alerts.news import EVENTS_KEPT, gather
from relevo.alerts.watches import Watch, hold_watches
from relevo.base.database import Connection
from relevo.items.engine import Engine
from relevo.items.feed import Change

_FED = [when for when, kind in KINDS.items() if kind.source == "feed"]
_ENDED = ("successful", "failed", "abandoned", "retried")


async def read_endings(engine: Engine, conn: Connection, changes: Sequence[Change]) -> None:
    by_queue: dict[int, list[Change]] = defaultdict(list)
    by_schedule: dict[int, list[Change]] = defaultdict(list)
    for change in changes:
        if change.was == "in_progress" and change.became in _ENDED:
            by_queue[change.queue_id].append(change)
            if change.schedule_id:
                by_schedule[change.schedule_id].append(change)
    if not by_queue:
        return
    applies = "r.kind = ANY($1) AND (r.queue_id = ANY($2) OR r.schedule_id = ANY($3))"
    for watch in await hold_watches(conn, applies, _FED, [*by_queue], [*by_schedule]):
        own = by_schedule[watch.schedule_id] if watch.schedule_id else by_queue[watch.queue_id]
        if matching := await _matching(conn, watch, [change for change in own if change.at >= watch.since]):
            newest_first = (
                Event(at=change.at, item_id=item_id)
                for change in reversed(matching)
                for item_id in reversed(change.item_ids or ())
            )
            events = [*islice(newest_first, EVENTS_KEPT)][::-1]
            await gather(conn, watch, watch.rule.when, events, sum(each.n for each in matching), matching[0].at)


async def _matching(conn: Connection, watch: Watch, changes: list[Change]) -> list[Change]:
    successes = [change for change in changes if change.became == "successful"]
    match watch.rule.when:
        case "failed_attempt":
            retry_number = watch.threshold - 1
            return [each for each in changes if each.became != "successful" and each.retry_number == retry_number]
        case "final_failure":
            return [change for change in changes if change.became in ("failed", "abandoned")]
        case "recovery":
            return await _after_a_retry(conn, successes)
    return successes


async def _after_a_retry(conn: Connection, successes: list[Change]) -> list[Change]:
    """A person's retry starts again at retry number 0, so only the item's row tells it from a first attempt."""
    ids = [item_id for change in successes for item_id in change.item_ids or ()]
    rows = await conn.fetch("SELECT id FROM items WHERE id = ANY($1) AND predecessor_id IS NOT NULL", ids)
    retries = {row["id"] for row in rows}
    for_retries = ((change, [each for each in change.item_ids or () if each in retries]) for change in successes)
    return [replace(change, item_ids=kept, n=len(kept)) for change, kept in for_retries if kept]
