"""Turns news that is due into an alert in the outbox."""

from urllib.parse import quote
from uuid import uuid4

import asyncpg
import msgspec

from relevo.alerts.definition import KINDS, When
from relevo.alerts.details import add_details
from relevo.alerts.message import Event, Message
from relevo.alerts.news import PACE
from relevo.alerts.outbox import post, routes_of
from relevo.alerts.watches import Watch, rule_turn
from relevo.base.database import Connection
from relevo.items.engine import Engine

STEP = 20

_TAKE = """
    UPDATE alert_news news SET n = 0, events = '{}', due_at = NULL, paced_until = greatest(news.paced_until, now()) + $3
    FROM (SELECT * FROM alert_news WHERE (rule_id, kind) = ($1, $2) AND due_at <= now() FOR UPDATE SKIP LOCKED) AS due
    WHERE (news.rule_id, news.kind) = ($1, $2) RETURNING due.*
"""
_DUE = """
    SELECT rule_id, news.kind FROM alert_news news JOIN alert_rules r ON r.id = rule_id
    WHERE due_at <= now() AND enabled ORDER BY due_at LIMIT $1
"""


async def word_due_news(engine: Engine) -> bool:
    due = await engine.db.fetch(_DUE, STEP)
    if due:
        await engine.cache.refresh()
    worded = 0
    for rule_id, kind in due:
        async with rule_turn(engine, rule_id) as (conn, watch):
            if watch and (news := await conn.fetchrow(_TAKE, rule_id, kind, PACE)):
                message = await _word(engine, conn, watch, news)
                await post(engine, conn, message, await routes_of(conn, watch), watch.rule.recipients, watch)
                worded += 1
    return worded == STEP


async def _word(engine: Engine, conn: Connection, watch: Watch, news: asyncpg.Record) -> Message:
    kind: When = news["kind"]
    events = [msgspec.json.decode(text, type=Event) for text in news["events"]]
    await add_details(engine, conn, events, watch.rule.include)
    state = events[-1].state
    headline = "batch needs review" if any(event.exceptions for event in events) else watch.headline(kind)
    title = f"{watch.schedule or watch.queue}: {headline}"
    if state == "cleared":
        title = f"Cleared: {title}"
    elif state is None and news["n"] > 1:
        title += f" ({news['n']:,} times)"
    return Message(
        id=uuid4(),
        rule=watch.name,
        when=kind,
        state=state,
        topic=f"{watch.key}-{kind}" if KINDS[kind].source == "condition" else None,
        urgency=watch.rule.urgency,
        queue=watch.queue,
        schedule=watch.schedule,
        title=title,
        link=engine.settings.console_link(_page(watch, events)),
        count=news["n"],
        first_at=news["first_at"],
        events=events,
    )


def _page(watch: Watch, events: list[Event]) -> str:
    """The console's page for the one thing that happened, or else for what the rule watches."""
    match events:
        case [Event(item_id=int(item_id))]:
            return f"/items/{item_id}"
        case [Event(batch_id=int(batch_id))]:
            return f"/batches/{batch_id}"
    return f"/{'schedules' if watch.schedule else 'queues'}/{quote(watch.schedule or watch.queue, safe='')}"
