"""Rotates the master key. One row changes, so it happens whole or not at all, and running servers notice nothing."""

from relevo.access.audit import audit
from relevo.access.callers import Caller
from relevo.base.documents import Body
from relevo.base.errors import StartupError, invalid_field
from relevo.base.keys import decode_master_key, unwrap_service_key, wrap_service_key
from relevo.base.store import Store


class Rotation(Body):
    """Both are 32 bytes in Base64. The current key is asked for so that a stolen token cannot lock the owner out."""

    current_key: str
    new_key: str


async def rotate_master_key(store: Store, caller: Caller, rotation: Rotation) -> None:
    """Safe to repeat."""
    caller.require_admin()
    current, new = _key(rotation.current_key, "current_key"), _key(rotation.new_key, "new_key")
    if current == new:
        raise invalid_field("new_key", "is the same as `current_key`; make a new one.")
    async with store.db.transaction() as conn:
        wrapped = await conn.fetchval("SELECT wrapped_key FROM service FOR UPDATE")
        if unwrap_service_key(wrapped, [new]):
            return
        service_key = unwrap_service_key(wrapped, [current])
        if service_key is None:
            raise invalid_field("current_key", "is not this service's master key. Nothing was changed.")
        await conn.execute("UPDATE service SET wrapped_key = $1", wrap_service_key(service_key, new))
        await audit(conn, caller, "master_key.rotate", "service")


def _key(text: str, field: str) -> bytes:
    try:
        return decode_master_key(text)
    except StartupError:
        raise invalid_field(field, "must be 32 bytes in Base64, as `openssl rand -base64 32` prints.") from None
