"""Which folder a request works in."""

import base64
import posixpath
from collections.abc import Mapping
from uuid import UUID

from relevo.access.callers import Caller
from relevo.access.folder_index import folder_by
from relevo.access.folders import Folder
from relevo.base.errors import NotFound, Problem
from relevo.base.store import Store

_ID, _KEY = b"x-uipath-organizationunitid", b"x-uipath-folderkey"
_PATH, _ENCODED_PATH = b"x-uipath-folderpath", b"x-uipath-folderpath-encoded"


async def folder_of(store: Store, caller: Caller, headers: Mapping[bytes, bytes]) -> Folder | None:
    """A path wins over a key or an id, which a client may send by default. It may be relative to them."""
    try:
        if encoded := headers.get(_ENCODED_PATH):
            path = base64.b64decode(encoded, validate=True).decode("utf-16-le")
        else:
            path = headers.get(_PATH, b"").decode()
        if path.partition("/")[0] in (".", "..") and (current := await _by_number(store, caller, headers)):
            path = posixpath.normpath(f"{current.path}/{path}")
        return await (folder_by(store, caller, path.strip("/")) if path else _by_number(store, caller, headers))
    except NotFound as problem:
        raise Problem("invalid_folder", f"{problem.detail} `odata/Folders` lists them.") from None
    except ValueError:
        raise Problem(
            "invalid_folder",
            "A folder header must hold a number, a UUID, a path in UTF-8, or one in UTF-16LE as Base64.",
        ) from None


async def _by_number(store: Store, caller: Caller, headers: Mapping[bytes, bytes]) -> Folder | None:
    if key := headers.get(_KEY):
        return await folder_by(store, caller, UUID(key.decode()))
    if number := headers.get(_ID):
        return await folder_by(store, caller, int(number))
    return None
