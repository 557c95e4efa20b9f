"""Robot accounts: a token and the robot role in some folders."""

from typing import Annotated

import msgspec

from relevo.access.audit import audit
from relevo.access.authentication import new_token, store_token
from relevo.access.callers import Caller, Strategy
from relevo.access.folders import DEFAULT_FOLDER, FolderPath, find_folder
from relevo.base.documents import Body
from relevo.base.errors import Conflict
from relevo.base.fields import Name, check_name, name_key
from relevo.base.store import Store


class RobotDraft(Body):
    name: Name
    folders: Annotated[list[FolderPath], msgspec.Meta(min_length=1, max_length=100)] = msgspec.field(
        default_factory=lambda: [DEFAULT_FOLDER]
    )
    strategy: Strategy | None = None


class NewRobot(msgspec.Struct):
    name: str
    folders: list[str]
    strategy: Strategy | None
    token: str  # Shown this once.


async def create_robot(store: Store, caller: Caller, draft: RobotDraft) -> NewRobot:
    caller.require_admin()
    check_name(draft.name)
    folders = [await find_folder(store, caller, path) for path in draft.folders]
    token = new_token()
    async with store.db.transaction() as conn:
        account_id = await conn.fetchval(
            "INSERT INTO accounts (kind, name, name_key, strategy) VALUES ('robot', $1, $2, $3) "
            "ON CONFLICT DO NOTHING RETURNING id",
            draft.name,
            name_key(draft.name),
            draft.strategy,
        )
        if account_id is None:
            raise Conflict("name_taken", f"An account named `{draft.name}` already exists; choose another name.")
        await conn.execute(
            "INSERT INTO grants SELECT $1, id, unnest($2::int[]) FROM roles WHERE name_key = 'robot' "
            "ON CONFLICT DO NOTHING",
            account_id,
            [folder.id for folder in folders],
        )
        await store_token(conn, account_id, "first", token, None)
        paths = [folder.path for folder in folders]
        await audit(conn, caller, "robot.create", draft.name, folders=paths)
    return NewRobot(draft.name, paths, draft.strategy, token)
