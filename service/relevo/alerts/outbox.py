"""The outbox. A delivery is marked sent only after its receiver took it, so it arrives at least once."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

import asyncpg
import msgspec

from relevo.alerts.addresses import Undelivered
from relevo.alerts.channels import SECRETS, DestinationDraft, recipients_for
from relevo.alerts.destinations import unsealed
from relevo.alerts.files import files_to_mail
from relevo.alerts.message import Message, one_line
from relevo.alerts.services import send_through_service
from relevo.alerts.watches import Watch
from relevo.alerts.webhooks import send_webhook
from relevo.base.database import Connection
from relevo.base.documents import encode
from relevo.base.logs import log, log_failure
from relevo.items.engine import Engine

ATTEMPTS = 100  # With these waits, about a day.
FIRST_WAIT_SECONDS = 5
LONGEST_WAIT_SECONDS = 900
ATTEMPT_SECONDS = 45
PRESUMED_DEAD = timedelta(seconds=ATTEMPT_SECONDS + 15)
LOOK_SECONDS = 1.0
LOG_DAYS = 30
PRUNE_STEP = 1_000

_SEALED = b"alert"
# The next delivery of each destination that this server is not already sending to.
_TAKE = """
    UPDATE deliveries SET next_attempt_at = now() + $2 WHERE id = ANY(ARRAY(
        SELECT id FROM deliveries WHERE next_attempt_at <= now() AND id = ANY(ARRAY(
            SELECT DISTINCT ON (destination_id) id FROM deliveries d
            WHERE status = 'pending' AND next_attempt_at <= now() AND destination_id <> ALL($1) AND NOT EXISTS (
                SELECT FROM deliveries WHERE thread = d.thread AND status = 'pending' AND id < d.id
            )
            ORDER BY destination_id, attempts, id
        )) FOR UPDATE SKIP LOCKED
    )) RETURNING id, destination_id
"""
_LOAD = """
    SELECT d.recipient, d.attempts, destinations.key, destinations.sealed, a.key AS alert_key, a.sealed AS message
    FROM deliveries d JOIN alerts a ON a.id = d.alert_id JOIN destinations ON destinations.id = d.destination_id
    WHERE d.id = $1
"""
_SENT = """
    UPDATE deliveries SET status = 'sent', attempts = attempts + 1, sent_at = now(), next_attempt_at = NULL,
        error = NULL
    WHERE id = $1
"""
_NOT_SENT = """
    UPDATE deliveries SET attempts = attempts + 1, attempts_left = attempts_left - 1, error = $2,
        status = CASE WHEN attempts_left > 1 THEN status ELSE 'failed' END,
        next_attempt_at = CASE WHEN attempts_left > 1 THEN now() + make_interval(secs => $3) END
    WHERE id = $1 AND status = 'pending'
"""


async def routes_of(conn: Connection, watch: Watch) -> list[asyncpg.Record]:
    return await conn.fetch(
        "SELECT d.* FROM alert_routes JOIN destinations d ON d.id = destination_id "
        "WHERE rule_id = $1 ORDER BY position",
        watch.id,
    )


async def post(
    engine: Engine,
    conn: Connection,
    message: Message,
    destinations: Sequence[asyncpg.Record],
    recipients: list[str],
    watch: Watch | None,
) -> list[int]:
    """One delivery for each destination and recipient, so that one refusal repeats nobody else's message.

    A test has one attempt, which is left to the caller.
    """
    alert_id = await conn.fetchval(
        "INSERT INTO alerts (key, queue_id, folder_id, rule, title, sealed) VALUES ($1, $2, $3, $4, $5, $6) "
        "RETURNING id",
        *(message.id, watch and watch.queue_id, watch and watch.folder_id, message.rule, message.title),
        engine.cipher.seal(encode(message), message.id.bytes, _SEALED),
    )
    rows = [
        (row["id"], row["name"], recipient, message.topic and f"{message.topic} {row['id']} {recipient}")
        for row in destinations
        for recipient in recipients_for(row["channel"], recipients)
    ]
    posted = await conn.fetch(
        "INSERT INTO deliveries (destination_id, destination, recipient, thread, alert_id, attempts_left, "
        "next_attempt_at) SELECT *, $5::bigint, $6::int, now() + $7::interval "
        "FROM unnest($1::int[], $2::text[], $3::text[], $4::text[]) RETURNING id",
        *zip(*rows, strict=True),
        alert_id,
        *((1, PRESUMED_DEAD) if message.when == "test" else (ATTEMPTS, timedelta())),
    )
    return [row["id"] for row in posted]


async def deliver_forever(engine: Engine) -> None:
    """Each destination gets one delivery at a time and waits for no other, so a slow one delays only itself."""
    sending: dict[int, asyncio.Task[None]] = {}
    try:
        while True:
            sending |= await deliver_due(engine, [*sending])
            if sending:
                await asyncio.wait(sending.values(), timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(LOOK_SECONDS)
            for destination_id in [each for each, task in sending.items() if task.done()]:
                sending.pop(destination_id).result()
    finally:
        for task in sending.values():
            task.cancel()


async def deliver_due(engine: Engine, busy_destinations: list[int]) -> dict[int, asyncio.Task[None]]:
    """The attempts that it started, by destination."""
    taken = await engine.db.fetch(_TAKE, busy_destinations, PRESUMED_DEAD)
    return {row["destination_id"]: asyncio.create_task(attempt(engine, row["id"])) for row in taken}


async def attempt(engine: Engine, delivery_id: int) -> None:
    """No connection to the database is held while the receiver takes its time."""
    row = await engine.db.fetchrow(_LOAD, delivery_id)
    if row is None:
        return
    destination = unsealed(engine, row)
    message = msgspec.json.decode(engine.cipher.open(row["message"], row["alert_key"].bytes, _SEALED), type=Message)
    if error := await _send(engine, destination, row["recipient"], message):
        log.warning("alert not delivered", delivery_id=delivery_id, destination=destination.name)
        wait = min(FIRST_WAIT_SECONDS * 2 ** row["attempts"], LONGEST_WAIT_SECONDS)
        await engine.db.execute(_NOT_SENT, delivery_id, error, wait)
    else:
        await engine.db.execute(_SENT, delivery_id)


async def _send(engine: Engine, destination: DestinationDraft, recipient: str | None, message: Message) -> str | None:
    """Why it was not delivered, if it was not."""
    try:
        async with asyncio.timeout(ATTEMPT_SECONDS):
            if destination.channel == "webhook":
                await send_webhook(destination, message)
            else:
                files = await files_to_mail(engine, message) if destination.channel == "email" else []
                await send_through_service(destination, recipient, message, files)
    except Undelivered as refusal:
        reason = str(refusal)
        for secret in filter(None, (getattr(destination, field) for field in SECRETS)):
            reason = reason.replace(secret, "***")
        return one_line(reason)[:500]
    except TimeoutError:
        return f"The receiver did not answer within {ATTEMPT_SECONDS} seconds."
    except Exception as error:
        log_failure("could not send an alert", error, destination=destination.name)
        return f"Sending failed ({type(error).__name__}); the service's log has more."
    return None


async def prune_log(engine: Engine) -> bool:
    removed = await engine.db.execute(
        "DELETE FROM alerts WHERE id = ANY(ARRAY(SELECT id FROM alerts a "
        "WHERE created_at < now() - make_interval(days => $1) "
        "AND NOT EXISTS (SELECT FROM deliveries WHERE alert_id = a.id AND status = 'pending') "
        "LIMIT $2 FOR UPDATE SKIP LOCKED))",
        LOG_DAYS,
        PRUNE_STEP,
    )
    return removed == f"DELETE {PRUNE_STEP}"
