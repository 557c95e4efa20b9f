"""Named tokens. People manage their own; an admin manages anyone's."""

from datetime import UTC, datetime

import msgspec

from relevo.access.accounts import Account, read_account
from relevo.access.audit import audit
from relevo.access.authentication import TokenKind, new_token, store_token
from relevo.access.callers import Caller
from relevo.access.changes import changing
from relevo.base.database import Connection, Database
from relevo.base.documents import Body
from relevo.base.errors import NotFound, invalid_field
from relevo.base.fields import Instant, Name, check_text, in_utc, name_key
from relevo.base.filters import Field, fetch_page
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store

_TOKENS = "SELECT id, kind, name, created_at, expires_at, revoked_at FROM tokens"
_FIELDS = {
    "id": Field("id", "number"),
    "kind": Field("kind::text", "text"),
    "name": Field("name", "text"),
    **{name: Field(name, "instant") for name in ("created_at", "expires_at", "revoked_at")},
}


class TokenDraft(Body):
    name: Name
    expires_at: Instant | None = None


class Token(msgspec.Struct):
    id: int
    kind: TokenKind
    name: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class NewToken(Token):
    token: str  # Shown this once.


async def list_tokens(store: Store, caller: Caller, account_name: str, page: PageRequest) -> Page[Token]:
    account = await _managed(store.db, caller, account_name)
    query = f"{_TOKENS} WHERE account_id = $1"
    return await fetch_page(
        store.db, page, _FIELDS, query, account.id, order={"id": int}, to_entry=lambda row: Token(*row)
    )


async def create_token(store: Store, caller: Caller, account_name: str, draft: TokenDraft) -> NewToken:
    async with changing(store) as conn:
        account = await _managed(conn, caller, account_name)
        check_text(draft.name, "name")
        expires_at = in_utc(draft.expires_at, "expires_at")
        if expires_at and expires_at <= datetime.now(UTC):
            raise invalid_field("expires_at", "must be in the future.")
        limit = caller.expires_at if account.id == caller.account_id and not caller.in_session else None
        if limit and (expires_at is None or expires_at > limit):
            raise invalid_field("expires_at", f"may be no later than that of the token in use, {limit.isoformat()}.")
        token = new_token()
        row = await conn.fetchrow(
            f"{_TOKENS} WHERE id = $1", await store_token(conn, account.id, draft.name, token, expires_at)
        )
        assert row
        await audit(conn, caller, "token.create", account.name, id=row["id"], name=draft.name, expires_at=expires_at)
    return NewToken(**row, token=token)


async def revoke_token(store: Store, caller: Caller, account_name: str, token_id: int) -> None:
    async with changing(store) as conn:
        account = await _managed(conn, caller, account_name)
        row = await conn.fetchrow(f"{_TOKENS} WHERE account_id = $1 AND id = $2::numeric", account.id, token_id)
        if row is None:
            raise NotFound("token_not_found", f"{account.name} has no token {token_id}.")
        if row["revoked_at"] is None:
            await conn.execute("UPDATE tokens SET revoked_at = now() WHERE id = $1", token_id)
            await audit(conn, caller, "token.revoke", account.name, id=token_id, name=row["name"])


async def _managed(source: Connection | Database, caller: Caller, name: str) -> Account:
    """A robot may not renew its own token, or revoking a leaked one would not be enough."""
    if caller.kind == "robot" or name_key(name) != name_key(caller.name):
        caller.require_admin()
    return await read_account(source, name)
