"""Routes for configuration as code."""

from typing import Any

from litestar import Request, get, post
from litestar.params import FromQuery

from relevo.api.door import ApiCall
from relevo.config import applying
from relevo.config.applying import Applied
from relevo.config.yaml_text import MAX_FILE_BYTES


@get("/configuration", media_type="application/yaml")
async def export_configuration(call: ApiCall, properties: FromQuery[bool] = True) -> str:
    """The folders, roles, queues and other objects that the caller sees, as a YAML file."""
    return await applying.export_configuration(call.engine, call.caller, properties)


@post("/configuration", status_code=200, request_max_body_size=MAX_FILE_BYTES)
async def apply_configuration(
    call: ApiCall, request: Request[Any, Any, Any], dry_run: FromQuery[bool] = False
) -> Applied:
    """Create and update what the YAML file in the body describes: all of it or none. Nothing is deleted."""
    return await applying.apply_configuration(call.engine, call.caller, await request.body(), dry_run)


ROUTES = [export_configuration, apply_configuration]
