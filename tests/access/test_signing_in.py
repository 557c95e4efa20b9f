import asyncio

import pytest

from relevo.access.sessions import sign_in
from relevo.access.setup_links import first_start_link
from relevo.access.throttle import Throttled
from relevo.base.errors import Problem, Unauthenticated
from tests.support.commands import relevo

PASSWORD = "caña de azúcar"


@pytest.fixture
async def anyone(service):
    """A client with no token, on a service whose admin has a password."""
    client = service.client(None)
    await client.ok("POST", "/setup", {"token": (await first_start_link(service.db)).token, "password": PASSWORD})
    return client


async def session(service, name="admin", password=PASSWORD):
    reply = await service.client(None).ok("POST", "/sessions", {"name": name, "password": password})
    return service.client(reply["token"])


async def test_an_invitation_works_once_and_a_session_ends(service, anyone):
    assert await first_start_link(service.db) is None
    link = await relevo(service, "people", "invite", "Ana", "--role", "viewer")
    setup = {"token": link.strip().rpartition("/setup?token=")[2], "password": PASSWORD}
    assert (await anyone.refused(422, "POST", "/setup", setup | {"password": "short"}))["field"] == "password"
    replies = await asyncio.gather(*(anyone.post("/setup", json=setup) for _ in range(3)))
    assert sorted(reply.status_code for reply in replies) == [201, 404, 404]

    ana, other = await session(service, "ANA", "can\u0303a de azu\u0301car"), await session(service, "ana")
    me = await ana.ok("GET", "/me")
    assert (me["name"], me["is_admin"], "items.view" in me["permissions"]["Shared"]) == ("Ana", False, True)
    await ana.ok("DELETE", "/sessions/current")
    await ana.refused(401, "GET", "/me")
    await other.ok("GET", "/me")
    await service.db.execute("UPDATE tokens SET expires_at = now() WHERE kind = 'session'")
    await other.refused(401, "GET", "/me")

    stale = await relevo(service, "people", "setup-link", "ana", "--json")
    await service.db.execute("UPDATE setup_links SET expires_at = now()")
    await anyone.refused(404, "POST", "/setup", {"token": stale["token"], "password": PASSWORD})
    stored = await service.db.fetchval("SELECT password_hash FROM accounts WHERE name = 'Ana'")
    assert stored.startswith("$argon2id$")


async def test_a_wrong_name_and_a_wrong_password_look_alike(service, anyone):
    await service.robot()
    refusals = [
        await anyone.refused(401, "POST", "/sessions", {"name": name, "password": "x"})
        for name in ("admin", "nobody", "robot")
    ]
    assert refusals[0] == refusals[1] == refusals[2]
    await anyone.refused(422, "POST", "/sessions", {"name": "a\0", "password": "\0"})


async def test_a_new_password_ends_the_old_sessions(service, anyone):
    first, second = await session(service), await session(service)
    change = {"current_password": PASSWORD, "new_password": "a second password"}
    await first.refused(422, "PUT", "/me/password", change | {"current_password": "wrong"})
    renewed = service.client((await first.ok("PUT", "/me/password", change))["token"])
    await second.refused(401, "GET", "/me")
    await renewed.ok("GET", "/me")

    await relevo(service, "reset-admin-password", input="a third password\na third password\n")
    await renewed.refused(401, "GET", "/me")
    await anyone.refused(401, "POST", "/sessions", {"name": "admin", "password": "a second password"})
    await session(service, password="a third password")


async def test_wrong_passwords_are_throttled_even_in_parallel_and_for_a_minute_at_most(service, anyone):
    wrong = {"name": "admin", "password": "wrong"}
    replies = await asyncio.gather(*(anyone.post("/sessions", json=wrong) for _ in range(12)))
    assert sorted(reply.status_code for reply in replies) == [401] * 5 + [429] * 7
    assert 0 < (await anyone.refused(429, "POST", "/sessions", wrong | {"password": PASSWORD}))["retry_after"] <= 60
    assert await sign_in(service.engine, "admin", PASSWORD, "192.0.2.7")
    await service.db.execute("UPDATE sign_in_buckets SET empty_at = empty_at - interval '60 seconds'")
    await asyncio.gather(*(session(service) for _ in range(7)))  # Right passwords do not count, even at once.


async def test_wrong_passwords_from_many_places_do_not_shut_out_a_known_one(service, anyone):
    await sign_in(service.engine, "admin", PASSWORD, "2001:db8::1")
    seen = set()
    for host in range(30):
        with pytest.raises(Problem) as refusal:
            await sign_in(service.engine, "admin", "wrong", f"192.0.2.{host}")
        seen.add(refusal.type)
    assert seen == {Unauthenticated, Throttled}
    assert await sign_in(service.engine, "admin", PASSWORD, "2001:db8::2")


async def test_a_clock_that_is_set_back_shuts_nobody_out(service, anyone):
    await anyone.refused(401, "POST", "/sessions", {"name": "admin", "password": "wrong"})
    await service.db.execute("UPDATE sign_in_buckets SET empty_at = empty_at + interval '2 hours'")
    await session(service)
