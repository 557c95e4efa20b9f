"""Ends the two waits that nothing else would end.

A database that hangs rather than refuses would hold every connection for ever. A server process that is paused
in a transaction would hold its locks for ever. A limit on statements or idle transactions could not tell either from
a large upload, so each process gives a sign of life, on a connection of its own. When the database does not answer
it, the process drops its connections. When a process gives none, the others end its transactions.
"""

import asyncio

from relevo.base.link import SERVER, Link
from relevo.base.logs import log

TICK_SECONDS = 1.0
SILENT_TICKS = 10

# Only sessions that wait for their client are ended: one that waits for a standby must not be exposed.
_SIGN_OF_LIFE = """
    WITH seen AS (
        INSERT INTO servers VALUES ($1, now()) ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at
    )
    SELECT application_name, pg_terminate_backend(pid)
    FROM pg_stat_activity, (SELECT now() - make_interval(secs => $3)) AS silence (since)
    WHERE datname = current_database() AND usename = current_user
        AND starts_with(application_name, $2) AND application_name <> $1
        AND xact_start < since AND wait_event_type = 'Client'
        AND NOT EXISTS (SELECT FROM servers WHERE name = application_name AND seen_at > since)
"""
_FORGET = """
    DELETE FROM servers WHERE name IN (
        SELECT name FROM servers WHERE seen_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED
    )
"""


async def watch_database(link: Link) -> None:
    """Returns only by raising."""
    conn = await link.connect()

    async def give_sign(first: bool) -> None:
        if first:
            await conn.execute(_FORGET)
        for name, _ in await conn.fetch(_SIGN_OF_LIFE, link.name, SERVER, TICK_SECONDS * SILENT_TICKS):
            log.warning("ended a transaction of a server that has stopped answering", server=name)

    sign = asyncio.create_task(give_sign(first=True))
    try:
        while True:
            if not await _finishes(sign):
                log.warning("the database has stopped answering; dropping its connections")
                link.drop_connections()
            await sign
            await asyncio.sleep(TICK_SECONDS)
            sign = asyncio.create_task(give_sign(first=False))
    finally:
        conn.terminate()
        await asyncio.gather(sign, return_exceptions=True)


async def _finishes(task: asyncio.Task[None]) -> bool:
    """Counted in ticks, so that a pause of this process is not taken for one of the database."""
    for _ in range(SILENT_TICKS):
        if (await asyncio.wait([task], timeout=TICK_SECONDS))[0]:
            return True
    return False
