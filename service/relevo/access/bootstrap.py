"""The admin tokens that exist without anyone signing in: the data folder's, and RELEVO_ADMIN_TOKEN."""

from relevo.access.authentication import hash_token, new_token, store_token
from relevo.base.database import Database
from relevo.base.settings import Settings, write_secret

_IS_LIVE = "SELECT revoked_at IS NULL FROM tokens WHERE hash = $1"  # Null for a token never seen.


async def ensure_admin_tokens(db: Database, settings: Settings) -> None:
    async with db.transaction() as conn:
        await conn.execute("SELECT FROM config_version FOR UPDATE")  # Servers that start together take turns.
        admin_id = await conn.fetchval("SELECT min(id) FROM admins")
        path = settings.admin_token_path
        if not (path.exists() and await conn.fetchval(_IS_LIVE, hash_token(path.read_text().strip()))):
            token = new_token()
            await store_token(conn, admin_id, "local", token, None, "local")
            write_secret(path, token + "\n")
        # A new value replaces the old one. A revoked value stays revoked.
        if settings.admin_token and await conn.fetchval(_IS_LIVE, hash_token(settings.admin_token)) is None:
            await conn.execute("DELETE FROM tokens WHERE kind = 'environment' AND revoked_at IS NULL")
            await store_token(conn, admin_id, "RELEVO_ADMIN_TOKEN", settings.admin_token, None, "environment")
