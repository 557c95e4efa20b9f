"""Tries every route with no token, with each role, without its permission, and from a foreign folder."""

import importlib
from pathlib import Path

import pytest

from relevo.access.accounts import insert_account
from relevo.access.authentication import new_token, store_token
from tests.access.people import folders
from tests.access.table import ADMIN, ANYONE, FOLDER, MEMBER, PUBLIC, Page, World, route_name

AREAS = {
    file.stem: importlib.import_module(f"tests.access.routes.{file.stem}").ROUTES
    for file in sorted((Path(__file__).parent / "routes").glob("*.py"))
}
GRANT = "INSERT INTO grants SELECT $1, r.id, f.id FROM roles r, folders f WHERE r.name = $2 AND f.path = $3"


def test_every_route_is_in_the_table(litestar_app):
    served = {
        route_name(method, route.path_format)
        for route in litestar_app.routes
        for handler in route.route_handlers
        for method in handler.http_methods - {"OPTIONS"}
    }
    listed = {route.name for routes in AREAS.values() for route in routes}
    assert sorted(served - listed) == [], "add these to a file in tests/access/routes/"
    assert sorted(listed - served) == []


async def send(world, token, route):
    method, path = (await world.fill(route.call)).split(" ", 1)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    if isinstance(route, Page):
        headers = {"Cookie": f"relevo_session={token}"} if token else {}
        if method != "GET":
            headers["Relevo-Csrf"] = world.service.engine.cipher.digest(f"csrf {token}".encode()).hex()
    json, content, form = [await world.fill(body) for body in (route.json, route.content, route.form)]
    url = world.service.url + route.prefix + path
    world.stranger.cookies.clear()
    return await world.stranger.request(method, url, headers=headers, json=json, content=content, data=form)


async def cast(service, routes):
    """Each caller's token and permissions in FOLDER, by name."""
    await folders(service.admin, FOLDER, "Elsewhere")
    roles = {role["name"]: set(role["permissions"]) for role in (await service.admin.ok("GET", "/roles"))["items"]}
    callers = {}
    async with service.db.transaction() as conn:
        for needed in {route.needs for route in routes} - {PUBLIC, ANYONE, MEMBER, ADMIN}:
            assert needed in roles["admin"]
            name, held = f"all but {needed}", roles["admin"] - {needed}
            roles[name] = held
            await conn.execute("INSERT INTO roles (name, name_key, permissions) VALUES ($1, $1, $2)", name, [*held])
        for who, role, folder in [*((role, role, FOLDER) for role in roles), ("foreigner", "admin", "Elsewhere")]:
            account_id, token = await insert_account(conn, "person", f"as {who}"), new_token()
            await store_token(conn, account_id, "test", token, None)
            await conn.execute(GRANT, account_id, role, folder)
            callers[who] = token, roles[role] | {MEMBER} if folder == FOLDER else set()
    return callers | {"service admin": (service.admin.token, {ADMIN})}


def is_allowed(route, who, held):
    return route.needs == ANYONE or route.needs in held or (who == "foreigner" and route.in_any_folder)


async def wrong_reply(world, route, who, token, held):
    allowed = is_allowed(route, who, held)
    world.caller = "admin" if who == "service admin" else f"as {who}"
    listed = await world.fill(route.lists)
    reply = await send(world, token, route)
    worked = reply.is_success and "relevo-problem" not in reply.headers
    if listed:
        is_right = (worked or reply.status_code == 403) and (str(listed) in reply.text) == allowed
    elif allowed:
        is_right = reply.status_code == route.ends_in if route.ends_in else worked
    else:
        is_right = reply.status_code == (404 if route.seen_with not in held and route.needs != ADMIN else 403)
    return None if is_right else reply


async def faults_of(world, route, callers):
    """Those to be refused go first, on fresh things. The rest share things, unless the call uses them up."""
    if route.needs == PUBLIC:
        callers = {"nobody": (None, {PUBLIC})}
    elif (reply := await send(world, None, route)).status_code != 401 and not (
        isinstance(route, Page) and reply.headers.get("location", "").startswith("/sign-in")
    ):
        yield "nobody", reply
    writes, used, uses_up = not route.call.startswith("GET"), False, False
    for who, (token, held) in sorted(callers.items(), key=lambda each: is_allowed(route, each[0], each[1][1])):
        if (who.startswith("all but ") and who != f"all but {route.needs}") or (
            who == "service admin" and route.needs != ADMIN
        ):
            continue
        reply = await wrong_reply(world, route, who, token, held)
        if reply and used and not uses_up and reply.status_code < 500:
            uses_up = True
            world.made.clear()
            reply = await wrong_reply(world, route, who, token, held)
        if reply:
            yield who, reply
        used = writes and is_allowed(route, who, held)
        world.made.pop("new_name", None)
        if uses_up:
            world.made.clear()
    if writes:
        world.made.clear()


@pytest.mark.parametrize("area", AREAS)
async def test_each_route_answers_only_those_who_may_use_it(service, area):
    world, callers = World(service), await cast(service, AREAS[area])
    faults = [
        f"{route.call} needs {route.needs}, and gave {who} {reply.status_code} {reply.text[:200]}"
        for route in AREAS[area]
        async for who, reply in faults_of(world, route, callers)
    ]
    assert not faults, "\n".join(faults)
