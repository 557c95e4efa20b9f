"""Decides what becomes of each row of a batch, by its mode. Storing and previewing share these rules."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from relevo.items.adding.batch_rows import BatchReport, Chunk, Mode, OnDuplicate, RowProblem
from relevo.items.drafts import NewItem, duplicate_reference
from relevo.queues.catalog import OpenQueue

MAX_PROBLEMS = 1_000


class Owner(NamedTuple):
    item_id: int | None
    row: int | None  # Set when the owner is a row of this batch.


class Sifter(ABC):
    def __init__(self, queue: OpenQueue, report: BatchReport, mode: Mode, on_duplicate: OnDuplicate) -> None:
        self.queue, self.report, self._mode, self._skips = queue, report, mode, on_duplicate == "skip"

    @abstractmethod
    async def owners(self, references: list[str]) -> dict[str, Owner]:
        """Who has these references, in the queue or among the rows accepted so far."""

    @abstractmethod
    async def accept(self, items: list[NewItem]) -> list[NewItem]:
        """Takes the items whose references are free, and gives back the rest."""

    @property
    def stores_nothing(self) -> bool:
        return self.report.rejected > 0 and (self._mode == "all_or_nothing" or not self.report.ready)

    async def sift(self, chunk: Chunk) -> list[RowProblem]:
        """Counts a chunk into the report, and gives all its problems."""
        items, invalid, report = chunk.items, chunk.problems, self.report
        if self._mode == "stop_on_first_failure":
            items, invalid = ([], []) if report.rejected else await self._up_to_first_failure(items, invalid)
        duplicates = await self.accept(items) if items else []
        owners = await self.owners([item.reference or "" for item in duplicates]) if duplicates else {}
        problems = invalid + [self._duplicate(item, owners.get(item.reference or "")) for item in duplicates]
        problems.sort(key=lambda problem: problem.row)
        skipped = len(duplicates) if self._skips else 0
        report.ready += len(items) - len(duplicates)
        report.invalid += len(invalid)
        report.skipped += skipped
        report.rejected += len(problems) - skipped
        report.added = 0 if self.stores_nothing else report.ready
        report.problems += problems[: MAX_PROBLEMS - len(report.problems)]
        return problems

    async def _up_to_first_failure(
        self, items: list[NewItem], invalid: list[RowProblem]
    ) -> tuple[list[NewItem], list[RowProblem]]:
        if invalid:
            items = [item for item in items if (item.batch_row or 0) < invalid[0].row]
        if self.queue.settings.unique_references and not self._skips:
            references = [item.reference or "" for item in items]
            taken = set(await self.owners(references))
            for place, reference in enumerate(references, 1):
                if reference in taken:
                    return items[:place], []
                taken.add(reference)
        return items, invalid[:1]

    def _duplicate(self, item: NewItem, owner: Owner | None) -> RowProblem:
        item_id, row = owner or (None, None)
        if row:
            self.report.repeated += 1
            if self._mode == "all_or_nothing":
                item_id = None  # That item may yet be rolled back.
            detail = f"The reference `{item.reference}` is also in row {row}"
            detail += f", which is item {item_id}." if item_id else "."
        else:
            self.report.already_in_queue += 1
            detail = duplicate_reference(item.reference, item_id or 0).detail
        return RowProblem(item.batch_row or 0, "duplicate_reference", detail, item_id, self._skips)
