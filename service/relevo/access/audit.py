"""The record of who changed what, written in the transaction that makes the change."""

import msgspec

from relevo.access.callers import Caller
from relevo.base.database import Connection
from relevo.base.documents import encode


async def audit(conn: Connection, caller: Caller, action: str, target: str, /, **detail: object) -> None:
    """`action` reads like `queue.edit`. The log is not encrypted, so `detail` never holds item data or secrets."""
    await audit_as(conn, caller.account_id, action, target, detail)


async def audit_as(conn: Connection, account_id: int, action: str, target: str, detail: dict[str, object]) -> None:
    await conn.execute(
        "INSERT INTO audit (account_id, action, target, detail) VALUES ($1, $2, $3, $4)",
        account_id,
        action,
        target,
        encode(detail).decode(),
    )


def differences(old: msgspec.Struct, new: msgspec.Struct) -> dict[str, object]:
    """An edit's `detail`: each changed field, before and after."""
    before, after = msgspec.structs.asdict(old), msgspec.structs.asdict(new)
    changed = [name for name in after if encode(before[name]) != encode(after[name])]
    return {name: {"before": before[name], "after": after[name]} for name in changed}
