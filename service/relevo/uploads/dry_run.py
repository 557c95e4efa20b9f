"""Works out what an upload would do. It takes no ids, and no locks that others could wait for."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import Raw

from relevo.base.database import Connection
from relevo.base.store import Store
from relevo.items.adding.batch_sifting import Owner, Sifter
from relevo.items.drafts import NewItem
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import PRIORITIES
from relevo.uploads.model import PREVIEW_ROWS, PreviewRow, UploadOptions, UploadReport

# A file's references may be too many to hold in memory.
_SEEN = 'CREATE TEMPORARY TABLE seen (reference text COLLATE "C" PRIMARY KEY, file_row int NOT NULL) ON COMMIT DROP'
_OWNERS = """
    SELECT * FROM (
        SELECT wanted, (SELECT item_id FROM item_references WHERE queue_id = $1 AND reference = wanted),
            (SELECT file_row FROM seen WHERE reference = wanted)
        FROM unnest($2::text[]) AS wanted OFFSET 0
    ) AS found WHERE item_id IS NOT NULL OR file_row IS NOT NULL
"""


class DryRun(Sifter):
    def __init__(self, conn: Connection, queue: OpenQueue, report: UploadReport, options: UploadOptions) -> None:
        super().__init__(queue, report, options.mode, options.on_duplicate)
        self._conn, self._preview = conn, report.preview

    async def owners(self, references: list[str]) -> dict[str, Owner]:
        rows = await self._conn.fetch(_OWNERS, self.queue.id, references)
        return {reference: Owner(item_id, row) for reference, item_id, row in rows}

    async def accept(self, items: list[NewItem]) -> list[NewItem]:
        fresh, duplicates = items, list[NewItem]()
        if self.queue.settings.unique_references:
            fresh, taken = [], set(await self.owners([item.reference or "" for item in items]))
            for item in items:
                (duplicates if item.reference in taken else fresh).append(item)
                taken.add(item.reference or "")
            await self._conn.execute(
                "INSERT INTO seen SELECT * FROM unnest($1::text[], $2::int[])",
                [item.reference for item in fresh],
                [item.batch_row for item in fresh],
            )
        self._preview += map(self._shown, fresh[: PREVIEW_ROWS - len(self._preview)])
        return duplicates

    def _shown(self, item: NewItem) -> PreviewRow:
        data = Raw(self.queue.cipher.open(item.data, item.key.bytes, b"data"))
        priority = PRIORITIES[item.priority]
        return PreviewRow(
            item.batch_row or 0, item.reference, priority, item.group_name, item.defer_until, item.due_at, data
        )


@asynccontextmanager
async def dry_run(
    store: Store, queue: OpenQueue, report: UploadReport, options: UploadOptions
) -> AsyncIterator[DryRun]:
    async with store.db.transaction() as conn:
        if queue.settings.unique_references:
            await conn.execute(f"{_SEEN}; SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
        yield DryRun(conn, queue, report, options)
