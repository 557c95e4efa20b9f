"""How long schedules' past runs took, and in which steps."""

from dataclasses import dataclass, field

import msgspec

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.items.working.heartbeats import Step
from relevo.planner.effort import Effort, some_names
from relevo.planner.period import Period
from relevo.planner.steps import StepTally
from relevo.queues.catalog import OpenQueue, queue_by_id
from relevo.schedules.catalog import OpenSchedule
from relevo.schedules.timing.zones import datetime_of

# Shared among the schedules, latest first.
SLOTS_READ = 200_000
RUNS_SAMPLED = 3_000
STEPS_READ = 30_000
MOST_SAMPLED_RUNS = 200
MOST_STEPS_OF_A_RUN = 1_000

_DURATIONS = """
    SELECT s.id, past.*
    FROM unnest($1::int[]) AS s (id), LATERAL (
        SELECT count(*) AS slots, count(*) FILTER (WHERE ran) AS runs,
            avg(duration_seconds) FILTER (WHERE ran) AS seconds,
            (array_agg(item_id ORDER BY scheduled_for DESC) FILTER (WHERE ran))[:$4] AS item_ids
        FROM (
            SELECT scheduled_for, item_id, duration_seconds,
                state IN ('successful', 'failed') AND duration_seconds IS NOT NULL AS ran
            FROM schedule_slots WHERE schedule_id = s.id AND scheduled_for >= $2
            ORDER BY scheduled_for DESC LIMIT $3
        ) AS latest
    ) AS past
"""
_STEPS = """
    SELECT run.schedule_id, i.key, r.started_at, r.finished_at, ARRAY(
        SELECT step FROM item_steps WHERE (queue_id, item_id) = (run.queue_id, run.item_id) ORDER BY started_at LIMIT $4
    ) AS steps, EXISTS (
        SELECT FROM item_events
        WHERE (queue_id, item_id) = (run.queue_id, run.item_id) AND kind IN ('postponed', 'outage')
    ) AS was_put_off
    FROM unnest($1::int[], $2::int[], $3::bigint[]) AS run (schedule_id, queue_id, item_id),
        LATERAL (SELECT key FROM items WHERE id = run.item_id LIMIT 1) AS i,
        LATERAL (SELECT * FROM results WHERE (queue_id, item_id) = (run.queue_id, run.item_id) LIMIT 1) AS r
    WHERE r.started_at IS NOT NULL
"""
_step = msgspec.json.Decoder(Step)


@dataclass(slots=True)
class History:
    runs: int
    average_seconds: float | None
    tally: StepTally = field(default_factory=StepTally)
    steps_unread: bool = False  # So its runs may use services that the plan knows nothing of.


def open_step(queue: OpenQueue, sealed: bytes, chain: bytes) -> Step:
    return _step.decode(queue.cipher.open(sealed, chain, b"step"))


async def read_histories(
    store: Store, caller: Caller, schedules: list[OpenSchedule], period: Period, effort: Effort
) -> dict[int, History]:
    by_id = {schedule.id: schedule for schedule in schedules}
    slots_each = max(SLOTS_READ // (len(by_id) or 1), 20)
    runs_each = min(max(RUNS_SAMPLED // (len(by_id) or 1), 1), MOST_SAMPLED_RUNS)
    rows = await store.db.fetch(_DURATIONS, list(by_id), datetime_of(period.history_start), slots_each + 1, runs_each)
    if cut := [by_id[row["id"]].name for row in rows if row["slots"] > slots_each]:
        effort.truncated.append(f"Durations come from only the latest {slots_each + 1:,} slots of {some_names(cut)}.")
    # Steps are part of an item.
    hidden = {schedule.id for schedule in schedules if not caller.can("items.view", [schedule.folder_id])}
    histories = {
        row["id"]: History(row["runs"], row["seconds"], steps_unread=row["runs"] > 0 and row["id"] in hidden)
        for row in rows
    }
    # Each schedule's latest run comes first, in case the reading is cut short.
    sample = sorted(
        (age, row["id"], by_id[row["id"]].queue_id, item_id)
        for row in rows
        if row["id"] not in hidden
        for age, item_id in enumerate(row["item_ids"] or ())
    )
    steps_left = STEPS_READ
    async for runs in effort.chunks(sample, 100):
        _, *columns = zip(*runs, strict=True)
        for row in await store.db.fetch(_STEPS, *columns, MOST_STEPS_OF_A_RUN + 1):
            await effort.give_way()
            history, is_whole = histories[row["schedule_id"]], len(row["steps"]) <= MOST_STEPS_OF_A_RUN
            history.steps_unread |= not is_whole
            if row["steps"] and (queue := await queue_by_id(store, by_id[row["schedule_id"]].queue_id)):
                steps = [open_step(queue, sealed, row["key"].bytes) for sealed in row["steps"]]
                if is_whole and not row["was_put_off"]:
                    seconds = (row["finished_at"] - row["started_at"]).total_seconds()
                    history.tally.add_run(row["started_at"].timestamp(), seconds, steps)
                else:  # Some are missing, or come from an earlier sitting than the one that was timed.
                    history.tally.add_unplaced(steps)
            if (steps_left := steps_left - len(row["steps"])) < 0:
                effort.truncated.append(f"Only the latest {STEPS_READ:,} steps were read.")
                for history in histories.values():
                    history.steps_unread |= history.runs > 0 and not history.tally.runs
                return histories
    return histories
