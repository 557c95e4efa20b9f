"""When a timing would fire, and when saved schedules next will."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from relevo.access.callers import Caller
from relevo.base.documents import Body
from relevo.base.errors import invalid_field
from relevo.base.fields import Instant, in_utc
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.schedules.calendars import calendars_for, require_somewhere
from relevo.schedules.catalog import to_open_schedule
from relevo.schedules.listing import rule_in_words, runs_to_come, schedule_rows
from relevo.schedules.timing import Timing, check_timing, describe, runs_after

MAX_COUNT = 1_000
MAX_RUNS_PER_PAGE = 100_000


class PreviewRequest(Body):
    timing: Timing
    after: Instant | None = None  # Now, when unset.
    count: Annotated[int, Meta(ge=1, le=MAX_COUNT)] = 10


class Preview(Struct):
    runs: list[datetime]
    description: str


class NextRuns(Preview):
    schedule: str


async def preview_timing(store: Store, caller: Caller, request: PreviewRequest) -> Preview:
    """Or the refusal that saving it at `after` would get."""
    require_somewhere(caller, "schedules.view")
    after = in_utc(request.after, "after") or await store.db.fetchval("SELECT now()")
    timing, calendars = await calendars_for(store.db, request.timing)

    def work_out() -> Preview:
        saved = check_timing(timing, after, calendars)
        return Preview(list(islice(runs_after(saved, after, calendars), request.count)), describe(saved))

    return await asyncio.to_thread(work_out)


async def next_runs(
    store: Store, caller: Caller, page: PageRequest, count: int, names: Sequence[str] | None = None
) -> Page[NextRuns]:
    """The timed runs to come, of the named schedules or of all."""
    if not 1 <= count <= min(MAX_COUNT, MAX_RUNS_PER_PAGE // page.limit):
        raise invalid_field(
            "count", f"must be from 1 to {MAX_COUNT:,}, and times `limit` at most {MAX_RUNS_PER_PAGE:,}."
        )
    rows = await schedule_rows(store, caller, page, names)

    def work_out() -> list[NextRuns]:
        return [
            NextRuns(runs_to_come(schedule, count), rule_in_words(schedule.settings), schedule.name)
            for schedule in map(to_open_schedule, rows.items)
        ]

    return Page(await asyncio.to_thread(work_out), rows.next_cursor)
