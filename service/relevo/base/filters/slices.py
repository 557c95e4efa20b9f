"""Lists that are sorted as the caller asks and paged by position, as OData's are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import asyncpg

from relevo.base.database import Database
from relevo.base.documents import encode
from relevo.base.errors import invalid_field
from relevo.base.fields import name_key
from relevo.base.filters.compiling import Parameters, where
from relevo.base.filters.fields import Field, Fields, Kind
from relevo.base.filters.lists import limited

T = TypeVar("T")

_TYPES = {"text": "text", "number": "numeric", "instant": "timestamptz", "boolean": "boolean", "uuid": "uuid"}


@dataclass(frozen=True)
class Slice:
    top: int
    skip: int = 0
    filter: str | None = None
    order: Sequence[tuple[str, bool]] = ()  # Each field's name, and whether it descends.
    counted: bool = False

    def sort(self, fields: Fields) -> list[tuple[Field, bool]]:
        sortable = {name: field for name, field in fields.items() if field.kind != "json" and not field.refusal}
        by_name = {name.lower(): field for name, field in sortable.items()}
        for name, _ in self.order:
            if name.lower() not in by_name:
                raise invalid_field("$orderby", f"cannot use `{name[:100]}`; use one of {', '.join(sortable)}.")
        return [(by_name[name.lower()], descends) for name, descends in self.order]


@dataclass
class Sliced(Generic[T]):
    entries: list[T]
    more: bool
    count: int | None  # Of all the matches, if it was asked for.


async def fetch_slice(
    db: Database, wanted: Slice, fields: Fields, query: str, *arguments: object, order: str
) -> Sliced[asyncpg.Record]:
    """`fields` and `order` name the query's output columns. `order` breaks ties, so it must be unique."""
    parameters = Parameters(arguments)
    matches = f"FROM ({query}) AS listed WHERE {where(wanted.filter, fields, parameters)}"
    sorting = "".join(f"{field.sql} {'DESC' if descends else 'ASC'}, " for field, descends in wanted.sort(fields))
    async with limited(db) as conn:
        rows = await conn.fetch(
            f"SELECT * {matches} ORDER BY {sorting}{order} LIMIT {wanted.top + 1:d} OFFSET {wanted.skip:d}", *parameters
        )
        count = await conn.fetchval(f"SELECT count(*) {matches}", *parameters) if wanted.counted else None
    return Sliced(rows[: wanted.top], len(rows) > wanted.top, count)


async def slice_entries(
    db: Database, wanted: Slice, kinds: Mapping[str, Kind], entries: Sequence[dict[str, Any]]
) -> Sliced[dict[str, Any]]:
    """For a short list that is already in memory. The database still decides, so a filter means one thing everywhere.

    `kinds` has the keys that may be filtered and sorted on. The case of text does not count.
    """
    fields = {
        name: Field(f"(entry ->> {place})::{_TYPES[kind]}", kind, fold=name_key)
        for place, (name, kind) in enumerate(kinds.items())
    }
    values = [
        [name_key(value) if isinstance(value := entry[name], str) else value for name in kinds] for entry in entries
    ]
    query = "SELECT * FROM json_array_elements($1::json) WITH ORDINALITY AS given (entry, place)"
    found = await fetch_slice(db, replace(wanted, counted=True), fields, query, encode(values).decode(), order="place")
    return Sliced([entries[row["place"] - 1] for row in found.entries], found.more, found.count)
