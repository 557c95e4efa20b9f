"""Robot accounts: a token and the robot role in some folders."""

from typing import Annotated

import msgspec

from relevo.access.accounts import Account, Grant, insert_account, read_account, rename_account
from relevo.access.audit import audit, differences
from relevo.access.authentication import new_token, store_token
from relevo.access.callers import Caller, Strategy
from relevo.access.changes import changing
from relevo.access.folders import DEFAULT_FOLDER, FolderPath
from relevo.access.grants import add_grants
from relevo.base.documents import Body, patched
from relevo.base.fields import Name
from relevo.base.store import Store

ROBOT_ROLE = "robot"


class RobotDraft(Body):
    name: Name
    folders: Annotated[list[FolderPath], msgspec.Meta(max_length=100)] = msgspec.field(
        default_factory=lambda: [DEFAULT_FOLDER]
    )
    strategy: Strategy | None = None


class NewRobot(Account, kw_only=True):
    token: str  # Shown this once.


async def create_robot(store: Store, caller: Caller, draft: RobotDraft) -> NewRobot:
    caller.require_admin()
    token = new_token()
    async with changing(store) as conn:
        account_id = await insert_account(conn, "robot", draft.name, draft.strategy)
        await add_grants(conn, caller, account_id, _grants(draft))
        await store_token(conn, account_id, "first", token, None)
        robot = await read_account(conn, draft.name)
        await audit(conn, caller, "robot.create", robot.name, folders=robot.folders)
    return NewRobot(**msgspec.structs.asdict(robot), token=token)


async def patch_robot(store: Store, caller: Caller, name: str, patch: bytes) -> Account:
    """`folders` are where it has the robot role; its other grants stay."""
    caller.require_admin()
    async with changing(store) as conn:
        robot = await read_account(conn, name, "robot")
        folders = [grant.folder for grant in robot.grants if grant.role == ROBOT_ROLE and grant.folder]
        current = RobotDraft(name=robot.name, folders=folders, strategy=robot.strategy)
        draft = patched(current, patch)
        if changes := differences(current, draft):
            await rename_account(conn, robot, draft.name)
            await conn.execute("UPDATE accounts SET strategy = $2 WHERE id = $1", robot.id, draft.strategy)
            await conn.execute(
                "DELETE FROM grants USING roles r "
                "WHERE account_id = $1 AND role_id = r.id AND r.name_key = $2 AND folder_id IS NOT NULL",
                robot.id,
                ROBOT_ROLE,
            )
            await add_grants(conn, caller, robot.id, _grants(draft))
            await audit(conn, caller, "robot.edit", robot.name, **changes)
        return await read_account(conn, draft.name)


def _grants(draft: RobotDraft) -> list[Grant]:
    return [Grant(role=ROBOT_ROLE, folder=path) for path in draft.folders]
