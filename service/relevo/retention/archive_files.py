"""An archive file: gzip, of a header line and then one JSON record a line.

For an encrypted queue each line after the header is instead a block of records, compressed, sealed and in Base64.
The header carries the queue's key and the service key, both wrapped, so the file and the master key are enough.
"""

import base64
import gzip
import os
import zlib
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Literal
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidTag

from relevo.base.documents import encode
from relevo.base.errors import Conflict
from relevo.base.keys import Cipher
from relevo.queues.catalog import QUEUE_KEY

SUFFIX = ".jsonl.gz"


class Keys(msgspec.Struct):
    service: bytes  # Wrapped by the master key of the day.
    queue: bytes  # Wrapped by the service key.


class Header(msgspec.Struct):
    format: Literal["relevo archive 1"]
    key: UUID
    queue: str
    queue_key: UUID
    keys: Keys | None  # Of an encrypted queue.


class ArchiveWriter:
    """Its methods block. The file gets its name only when it is whole and on disk."""

    def __init__(self, path: Path, header: Header, cipher: Cipher) -> None:
        self._path, self._header, self._cipher = path, header, cipher
        self._draft = path.with_suffix(".part")
        self._blocks = 0
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        for left_over in path.parent.glob("*.part"):  # A queue has one writer at a time.
            left_over.unlink()
        self._file = os.fdopen(os.open(self._draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        self._gzip = gzip.GzipFile("", "wb", 1 if header.keys else 6, self._file)
        self._gzip.write(encode(header) + b"\n")

    def write(self, records: list[bytes]) -> None:
        # A line break in JSON is always white space between values.
        block = b"".join(record.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n" for record in records)
        if self._header.keys:
            sealed = self._cipher.seal(zlib.compress(block), self._header.key.bytes, _block_field(self._blocks))
            block = base64.b64encode(sealed) + b"\n"
        self._gzip.write(block)
        self._blocks += 1

    def finish(self) -> int:
        """Gives the file's size."""
        self._gzip.close()
        self._file.flush()
        os.fsync(self._file.fileno())
        self._draft.replace(self._path)
        for folder in self._path.parents[:3]:  # The folders may be new too.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return self._file.tell()

    def close(self) -> None:
        self._draft.unlink(missing_ok=True)
        with self._file:
            self._gzip.close()


def _block_field(number: int) -> bytes:
    return b"archive block %d" % number


def read_records(path: Path, service_cipher: Callable[[bytes], Cipher]) -> Generator[bytes, None, None]:
    """Each record's line. `service_cipher` is given the wrapped service key, if the file is encrypted."""
    try:
        with gzip.open(path) as lines:
            header = msgspec.json.decode(lines.readline(), type=Header)
            if header.keys is None:
                yield from lines
                return
            service = service_cipher(header.keys.service)
            cipher = Cipher(service.open(header.keys.queue, header.queue_key.bytes, QUEUE_KEY))
            for number, line in enumerate(lines):
                block = cipher.open(base64.b64decode(line), header.key.bytes, _block_field(number))
                yield from zlib.decompress(block).splitlines(keepends=True)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, msgspec.DecodeError, InvalidTag):
        raise Conflict("archive_unreadable", f"{path.name} is damaged, or is not one of Relevo's archives.") from None
