"""The rows of a bulk add or an upload on their way in, and the report on them."""

import zlib
from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from relevo.base.errors import Problem
from relevo.items.drafts import ItemDraft, NewItem, prepare
from relevo.queues.catalog import OpenQueue

T = TypeVar("T")

Mode = Literal["all_or_nothing", "independent", "stop_on_first_failure"]
OnDuplicate = Literal["reject", "skip"]
Row = tuple[int, list[str]]  # The number that the user sees, and the cells. A bulk add's rows have none.

CHUNK_ROWS = 1_000  # Handling a chunk holds up this server's other requests for a few milliseconds.


class RowProblem(Struct, omit_defaults=True):
    row: int
    code: str
    detail: str
    item_id: int | None = None
    skipped: bool = False


class BatchReport(Struct):
    batch_id: int | None = None  # Null when nothing was stored.
    added: int = 0
    skipped: int = 0
    rejected: int = 0
    # The same rows by what was found in them, whatever the mode then did.
    ready: int = 0
    invalid: int = 0
    repeated: int = 0  # An earlier row has the reference.
    already_in_queue: int = 0
    problems: list[RowProblem] = msgspec.field(default_factory=list)

    @property
    def refused(self) -> bool:
        return self.rejected > 0 and self.batch_id is None


class Chunk(Struct, tag=True):
    items: list[NewItem]
    problems: list[RowProblem]
    rows: bytes  # A packed list of Row.


def prepare_chunk(queue: OpenQueue, rows: Iterable[Row], draft: Callable[[Row], ItemDraft]) -> Chunk:
    items, problems, seen = [], [], []
    for row in rows:
        seen.append(row)
        try:
            items.append(prepare(queue, draft(row), row[0]))
        except Problem as problem:
            problems.append(RowProblem(row[0], problem.code, problem.detail))
    return Chunk(items, problems, pack(seen))


def pack(value: object) -> bytes:
    """A subclass of str stands for a workbook's number, and is kept as one."""
    return zlib.compress(msgspec.msgpack.encode(value, enc_hook=float), 1)


def unpack(packed: bytes, shape: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=shape)


def batch_owner(batch_id: int) -> bytes:
    """What a batch's sealed values are bound to."""
    return b"batch %d " % batch_id
