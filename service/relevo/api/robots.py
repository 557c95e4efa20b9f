"""Routes for robots' accounts."""

from typing import Any

from litestar import delete, get, patch, post
from litestar.params import FromPath, JSONBody

from relevo.access import accounts, robots
from relevo.access.accounts import Account
from relevo.access.robots import NewRobot, RobotDraft
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page


@post("/robots")
async def create_robot(call: ApiCall, data: JSONBody[RobotDraft]) -> NewRobot:
    """Create a robot's account. Its token is shown this once."""
    return await robots.create_robot(call.engine, call.caller, data)


@get("/robots")
async def list_robots(call: ApiCall, page: Paging) -> Page[Account]:
    return await accounts.list_accounts(call.engine, call.caller, "robot", page)


@get("/robots/{name:str}")
async def get_robot(call: ApiCall, name: FromPath[str]) -> Account:
    return await accounts.get_account(call.engine, call.caller, "robot", name)


@patch("/robots/{name:str}")
async def edit_robot(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Any]]) -> Account:
    """Edit `name`, `strategy`, or the `folders` where it has the robot role, with a JSON Merge Patch."""
    return await robots.patch_robot(call.engine, call.caller, name, call.body or b"{}")


@delete("/robots/{name:str}")
async def remove_robot(call: ApiCall, name: FromPath[str]) -> None:
    """Remove a robot's account. Its tokens stop working."""
    await accounts.remove_account(call.engine, call.caller, "robot", name)


ROUTES = [create_robot, list_robots, get_robot, edit_robot, remove_robot]
