"""Schedules whose slots lie far ahead, and a clock that tests move by hand."""

from datetime import UTC, datetime, timedelta

from relevo.schedules.firing import fire_due
from tests.support.service import eventually

MONDAY = datetime(2052, 1, 1, tzinfo=UTC)


def at(hours=0, minutes=0, seconds=0, days=0):
    return MONDAY + timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def stamp(instant):
    return f"{instant:%Y-%m-%dT%H:%M:%SZ}"


def cron(expression="0 * * * *", start=None, **more):
    return {"kind": "cron", "expression": expression, "timezone": "UTC", "start": stamp(start or at(1)), **more}


async def schedule(api, name="s", **options):
    starts = {} if options.keys() & {"after", "backlog"} else {"timing": cron()}
    return await api.ok("POST", "/schedules", {"name": name, "queue": "q", **starts, **options})


async def fire(service, instant):
    """Fires all that is due by then."""
    while await service.db.fetchval("SELECT EXISTS (SELECT FROM schedules WHERE wake_at <= $1)", instant):
        await fire_due(service.engine, instant)


async def runs(api, name="s", **query):
    """Oldest first."""
    return (await api.ok("GET", "/runs", params={"schedule": name, "limit": 1000, **query}))["items"][::-1]


async def states_become(api, *expected, name="s"):
    seen = []

    async def reached():
        seen[:] = await runs(api, name)
        return tuple(run["state"] for run in seen) == expected

    try:
        await eventually(reached, 10)
    except AssertionError:
        raise AssertionError(f"{[(run['state'], run['reason']) for run in seen]} is not {expected}") from None
    return seen


async def claim_all(api, *queues):
    return (await api.ask(*queues, limit=1000))["items"]
