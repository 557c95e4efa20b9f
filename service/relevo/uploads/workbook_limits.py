"""Keeps a workbook from taking far more time or memory than its size suggests."""

import io
import resource
import sys
import zipfile
from contextlib import suppress

from relevo.base.errors import TooLarge
from relevo.uploads.model import MAX_CELLS

MAX_UNPACK_RATIO = 100  # Real sheets unpack to 5 to 40 times their size.
MAX_UNPACKED_BYTES = 2 * 1024**3
HARMLESS_BYTES = 32 * 1024**2
MEMORY_BYTES = 1024**3
BYTES_PER_CELL = 140  # At the library's peak.

_CELL_ENDS = (b"</c>", b"</table:table-cell>")


def count_cells(content: bytes) -> int:
    """The filled cells of an xlsx or ods file. It is unpacked, since the sizes that it states need not be true."""
    room = min(max(HARMLESS_BYTES, MAX_UNPACK_RATIO * len(content)), MAX_UNPACKED_BYTES)
    archive, cells = zipfile.ZipFile(io.BytesIO(content)), 0
    for entry in archive.infolist():
        entry.file_size = sys.maxsize
        with archive.open(entry) as part:
            while block := part.read(1024**2):
                if (room := room - len(block)) < 0:
                    detail = f"The workbook unpacks to over {MAX_UNPACK_RATIO} times its size, or over 2 GiB"
                    raise TooLarge("too_large", f"{detail}; save the sheet as CSV.")
                if (cells := cells + sum(map(block.count, _CELL_ENDS))) > MAX_CELLS:
                    raise too_many_cells()
    return cells


def allow_memory_for(cells: int) -> None:
    """Caps this process. Only cells that are really there earn it more than the usual."""
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError):  # A stricter cap is in force.
        resource.setrlimit(resource.RLIMIT_DATA, (max(MEMORY_BYTES, cells * BYTES_PER_CELL), hard))


def too_many_cells() -> TooLarge:
    mend = "Clear any stray cell far from the table, or save the sheet as CSV."
    return TooLarge("too_large", f"The file spans over {MAX_CELLS:,} cells, or needs too much memory to read. {mend}")
