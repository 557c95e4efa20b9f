"""A process of its own that reads one file under a memory cap. It takes a Job, and writes messages until it ends."""

import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct

from relevo.base.errors import Invalid, Problem
from relevo.base.keys import Cipher, PlainCipher
from relevo.items.adding.batch_rows import Chunk
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import QueueSettings
from relevo.queues.user_schemas import DocumentSchema
from relevo.uploads.model import Detected, UploadOptions
from relevo.uploads.spool import Spooled
from relevo.uploads.table import read_table
from relevo.uploads.workbook_limits import allow_memory_for, too_many_cells
from relevo.uploads.workbook_rows import unreadable_workbook

LENGTH_BYTES = 4
MAX_CPU_SECONDS = 900


class Job(Struct):
    file: Spooled
    options: UploadOptions
    queue_id: int
    queue_key: UUID
    queue_name: str
    created_at: datetime
    settings: bytes  # As JSON, which keeps a schema's numbers exact.
    secret: bytes

    def queue(self) -> OpenQueue:
        settings = msgspec.json.decode(self.settings, type=QueueSettings)
        return OpenQueue(
            id=self.queue_id,
            key=self.queue_key,
            name=self.queue_name,
            created_at=self.created_at,
            settings=settings,
            folders={},
            cipher=(Cipher if settings.encrypted else PlainCipher)(self.secret),
            schemas={} if settings.schemas.data is None else {"data": DocumentSchema(settings.schemas.data, "data")},
        )


class Refusal(Struct, tag=True):
    status: int
    code: str
    detail: str
    extra: dict[str, Any]

    def problem(self) -> Problem:
        kind = Invalid if self.status == Invalid.status else Problem  # Callers catch it, to ask its question.
        problem = kind(self.code, self.detail, **self.extra)
        problem.status = self.status
        return problem


class Described(Struct, tag=True):
    detected: Detected


Message = Described | Chunk | Refusal


def _messages(job: Job) -> Iterator[Message]:
    try:
        for part in read_table(job.file, job.queue(), job.options):
            yield part if isinstance(part, Chunk) else Described(part)
        return
    except Problem as refusal:
        problem = refusal
    except MemoryError:
        problem = too_many_cells()
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # How the workbook library fails on some damaged files.
            raise
        problem = unreadable_workbook()
    yield Refusal(problem.status, problem.code, problem.detail, problem.extra)


def main() -> None:
    allow_memory_for(cells=0)
    limits = {resource.RLIMIT_CPU: MAX_CPU_SECONDS, resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with suppress(ValueError):  # A stricter one is already in force.
            resource.setrlimit(kind, (limit, limit))
    for message in _messages(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job)):
        packed = msgspec.msgpack.encode(message)
        sys.stdout.buffer.write(len(packed).to_bytes(LENGTH_BYTES) + packed)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
