"""The admin tokens that exist without anyone signing in: the data folder's, and RELEVO_ADMIN_TOKEN."""

from relevo.access.authentication import hash_token, new_token, store_token
from relevo.base.database import Database
from relevo.base.settings import Settings, write_secret

_FIRST_ADMIN = """
    SELECT min(a.id) FROM accounts a JOIN grants g ON g.account_id = a.id JOIN roles r ON r.id = g.role_id
    WHERE a.removed_at IS NULL AND g.folder_id IS NULL AND r.built_in AND r.name = 'admin'
"""
_IS_LIVE = """
    SELECT EXISTS (
        SELECT FROM tokens t JOIN accounts a ON a.id = t.account_id
        WHERE hash = $1 AND revoked_at IS NULL AND removed_at IS NULL
    )
"""
ENVIRONMENT_TOKEN = "RELEVO_ADMIN_TOKEN"


async def ensure_admin_tokens(db: Database, settings: Settings) -> None:
    async with db.transaction() as conn:
        await conn.execute("SELECT FROM config_version FOR UPDATE")  # Servers that start together take turns.
        admin_id = await conn.fetchval(_FIRST_ADMIN)
        path = settings.admin_token_path
        if not (path.exists() and await conn.fetchval(_IS_LIVE, hash_token(path.read_text().strip()))):
            token = new_token()
            await store_token(conn, admin_id, "local", token, None)
            write_secret(path, token + "\n")
        # A new value replaces the old one. A revoked value stays revoked.
        if settings.admin_token and not await conn.fetchval(
            "SELECT true FROM tokens WHERE hash = $1", hash_token(settings.admin_token)
        ):
            await conn.execute("DELETE FROM tokens WHERE name = $1 AND revoked_at IS NULL", ENVIRONMENT_TOKEN)
            await store_token(conn, admin_id, ENVIRONMENT_TOKEN, settings.admin_token, None)
