"""What the files in routes/ are written with. Each has a `ROUTES` list, and may add things with `@thing`."""

import itertools
import re
from dataclasses import dataclass
from typing import Any

PUBLIC, ANYONE, MEMBER, ADMIN = "no token", "any token", "any role in the folder", "an admin of the whole service"
FOLDER = "Classified"  # Where things are made. It is in their names too, so that a leak shows.
THINGS = {}

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass
class Route:
    """`{name}` in the call or the body stands for a thing. It is made anew when a call has used it up."""

    call: str  # Such as "GET /queues/{queue}".
    needs: str  # A permission in FOLDER, or PUBLIC, ANYONE, MEMBER or ADMIN.
    json: Any = None
    content: str | None = None
    form: dict | None = None
    lists: str | None = None  # For a list across folders: text that only those with the permission get.
    seen_with: str = MEMBER  # Those who lack this get 404 rather than 403.
    in_any_folder: bool = False  # The permission counts wherever it is held.
    prefix: str = "/api/v1"
    ends_in: int | None = None  # The status for those allowed, where it is not a success.

    @property
    def name(self):
        method, path = self.call.partition("?")[0].split()
        return route_name(method, self.prefix + path)


@dataclass
class Page(Route):
    """A route of the console, whose token travels in a cookie."""

    prefix: str = ""


def route_name(method, path):
    return f"{method} {_PLACEHOLDER.sub('{}', path)}"


def thing(make):
    assert THINGS.setdefault(make.__name__, make) is make, f"two things are named {make.__name__}"
    return make


class World:
    def __init__(self, service):
        self.service, self.admin, self.stranger = service, service.admin, service.client(None)
        self.made = {}
        self.caller = None  # The name of the account that is about to call.
        self._numbers = itertools.count()

    def new_name(self):
        return f"{FOLDER}{next(self._numbers)}"

    async def get(self, name):
        if name not in self.made or name.startswith("own_"):  # Those depend on the caller.
            self.made[name] = await THINGS[name](self)
        return self.made[name]

    async def fill(self, value):
        if isinstance(value, dict):
            return {key: await self.fill(each) for key, each in value.items()}
        if isinstance(value, list):
            return [await self.fill(each) for each in value]
        if not isinstance(value, str):
            return value
        if whole := _PLACEHOLDER.fullmatch(value):
            return await self.get(whole[1])
        for name in _PLACEHOLDER.findall(value):
            value = value.replace(f"{{{name}}}", str(await self.get(name)))
        return value


@thing
async def new_name(world):
    return world.new_name()


@thing
async def folder(world):
    return FOLDER


@thing
async def subfolder(world):
    return (await world.admin.ok("POST", "/folders", {"path": f"{FOLDER}/{world.new_name()}"}))["path"]


@thing
async def queue(world):
    return (await world.admin.queue(world.new_name(), folder=FOLDER))["name"]
