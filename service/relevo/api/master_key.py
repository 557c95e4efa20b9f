"""The route that rotates the master key."""

from litestar import put
from litestar.params import JSONBody

from relevo.access import master_key
from relevo.access.master_key import Rotation
from relevo.api.door import ApiCall


@put("/master-key", status_code=204)
async def rotate_master_key(call: ApiCall, data: JSONBody[Rotation]) -> None:
    """Store the new key safely first. Running servers carry on; every server needs it at its next start."""
    await master_key.rotate_master_key(call.engine, call.caller, data)


ROUTES = [rotate_master_key]
