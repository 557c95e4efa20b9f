"""Holds a file while it is worked on. It has no name on disk, and is encrypted with a key that is never stored."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from msgspec import Struct

from relevo.base.keys import new_key

_AES_BLOCK = 16


class Spooled(Struct):
    descriptor: int
    key: bytes
    size: int = 0

    def append(self, data: bytes) -> None:
        with open(self.descriptor, "ab", closefd=False) as file:
            file.write(self.masked(data, self.size))
        self.size += len(data)

    def reader(self) -> io.BufferedReader:
        """From the start, and apart from any other reader."""
        return io.BufferedReader(_Reader(self), 64 * 1024)

    def masked(self, data: bytes, offset: int) -> bytes:
        """Counter mode both encrypts and decrypts, at any offset."""
        block, lead = divmod(offset, _AES_BLOCK)
        stream = Cipher(algorithms.AES(self.key), modes.CTR(block.to_bytes(_AES_BLOCK))).encryptor()
        stream.update(bytes(lead))
        return stream.update(data)


class _Reader(io.RawIOBase):
    def __init__(self, file: Spooled) -> None:
        self._file, self._offset = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = os.pread(self._file.descriptor, len(buffer), self._offset)
        buffer[: len(data)] = self._file.masked(data, self._offset)
        self._offset += len(data)
        return len(data)


@contextmanager
def spooled() -> Iterator[Spooled]:
    with tempfile.TemporaryFile() as file:
        yield Spooled(file.fileno(), new_key())
