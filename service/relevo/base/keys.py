"""Encryption at rest, with AES-256-GCM.

The master key, which never enters the database, wraps one service key. That wraps a key per queue. So changing
the master key rewrites a single row, and servers that are running are not disturbed.
"""

import base64
import binascii
import hmac
import os
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from relevo.base.database import Database
from relevo.base.errors import StartupError
from relevo.base.settings import Settings, write_secret

KEY_BYTES = 32
NONCE_BYTES = 12
SERVICE_KEY = b"service key"


class Cipher:
    """Seals values, each bound to an `owner` (a chain's key, say) and a `field`, so that none can be moved."""

    def __init__(self, key: bytes) -> None:
        self._aead = AESGCM(key)
        self._digest_key = hmac.digest(key, b"digest", "sha256")

    def seal(self, plain: bytes, owner: bytes, field: bytes) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, plain, owner + field)

    def open(self, sealed: bytes, owner: bytes, field: bytes) -> bytes:
        return self._aead.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], owner + field)

    def digest(self, value: bytes) -> bytes:
        """A keyed hash: equal values can be matched, and guesses cannot be checked from a dump."""
        return hmac.digest(self._digest_key, value, "sha256")


class PlainCipher(Cipher):
    """For a queue that is not encrypted: values are stored as they are."""

    def seal(self, plain: bytes, owner: bytes, field: bytes) -> bytes:
        return plain

    def open(self, sealed: bytes, owner: bytes, field: bytes) -> bytes:
        return sealed


def new_key() -> bytes:
    return os.urandom(KEY_BYTES)


def decode_master_key(text: str) -> bytes:
    try:
        key = base64.b64decode(text.strip(), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) != KEY_BYTES:
        raise StartupError("The master key must be 32 bytes in Base64, as `openssl rand -base64 32` prints.")
    return key


def encode_master_key(key: bytes) -> str:
    return base64.b64encode(key).decode()


def read_key_file(path: Path) -> bytes | None:
    try:
        return decode_master_key(path.read_text(errors="replace"))
    except FileNotFoundError:
        return None


def next_key_path(settings: Settings) -> Path:
    """Where a rotation keeps the new key until the database has taken it."""
    return settings.master_key_path.with_name(settings.master_key_path.name + ".next")


def master_keys(settings: Settings) -> list[bytes]:
    """The master key, after the new one of an unfinished rotation. Read in this order, a rename hides neither."""
    if settings.master_key:
        return [decode_master_key(settings.master_key)]
    return [key for path in (next_key_path(settings), settings.master_key_path) if (key := read_key_file(path))]


def wrap_service_key(service_key: bytes, master_key: bytes) -> bytes:
    return Cipher(master_key).seal(service_key, b"", SERVICE_KEY)


def unwrap_service_key(wrapped: bytes, keys: list[bytes]) -> bytes | None:
    for key in keys:
        with suppress(InvalidTag):
            return Cipher(key).open(wrapped, b"", SERVICE_KEY)
    return None


async def unlock_service_key(db: Database, settings: Settings) -> Cipher:
    """Open the database's service key; on the first start, make it, and the master key if there is none."""
    async with db.transaction() as conn:
        wrapped = await conn.fetchval("SELECT wrapped_key FROM service FOR UPDATE")
        keys = master_keys(settings)
        if wrapped is None:
            if not keys:
                keys = [new_key()]
                write_secret(settings.master_key_path, encode_master_key(keys[0]) + "\n")
            wrapped = wrap_service_key(new_key(), keys[-1])
            await conn.execute("UPDATE service SET wrapped_key = $1", wrapped)
    mend = f"Set RELEVO_MASTER_KEY or RELEVO_MASTER_KEY_FILE to its key, or put that back in {settings.master_key_path}"
    if not keys:
        raise StartupError(f"This database was set up with a master key, and none was found. {mend}")
    if service_key := unwrap_service_key(wrapped, keys):
        return Cipher(service_key)
    raise StartupError(
        f"The master key is not the one that this database was set up with, or was last rotated to. {mend}"
    )
