"""Routes for robots' accounts."""

from litestar import post
from litestar.params import JSONBody

from relevo.access import robots
from relevo.access.robots import NewRobot, RobotDraft
from relevo.api.door import ApiCall


@post("/robots")
async def create_robot(call: ApiCall, data: JSONBody[RobotDraft]) -> NewRobot:
    """Create a robot's account. Its token is shown this once."""
    return await robots.create_robot(call.engine, call.caller, data)


ROUTES = [create_robot]
