"""Turns a search for items into SQL. Permissions are listing.py's concern."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from relevo.base.database import Connection
from relevo.base.errors import Problem
from relevo.base.fields import MAX_ID
from relevo.base.filters import Clause, Field, Fields, Parameters, clauses, joined
from relevo.items.finding.search_fields import ITEM_FIELDS, QUEUE_FIELDS, SEALED_FIELDS, STATE_FIELDS, names_of
from relevo.items.finding.search_sources import from_each_status, from_items

# Fields whose values pick out a few items through an index, and the condition that shows the planner which.
_PINPOINTS = {
    "id": None,
    "key": None,
    "reference": None,
    "unique_key": "(i.key = ANY({0}::uuid[]) OR i.predecessor_id IS NOT NULL AND i.unique_key = ANY({0}::uuid[]))",
    "ancestor_id": "i.predecessor_id = ANY({}::bigint[])",
    "manual_ancestor_id": "i.predecessor_id = ANY({}::bigint[])",
}
# A lone queue is named by value, so that its own statistics are used, only if they count it as large. One that they
# miss would be taken for empty, and then walked whole for each of its items.
_WELL_KNOWN = """
    SELECT count(*) = 2 FROM pg_stats, unnest(most_common_vals::text::int[], most_common_freqs) AS queue (id, share)
    WHERE schemaname = current_schema() AND tablename IN ('items', 'results') AND attname = 'queue_id'
        AND queue.id = $1 AND queue.share >= 0.1
"""
Sort = Sequence[tuple[Field, bool]]  # Each field, and whether it descends.


@dataclass(frozen=True)
class Search:
    """The items of these queues that match every one of the filters."""

    queue_ids: Sequence[int]
    filters: Sequence[str | None] = ()
    fields: Fields = field(default_factory=lambda: ITEM_FIELDS)

    def clauses(self, parameters: Parameters, keep: Callable[[Clause], bool] = lambda _: True) -> list[Clause]:
        return [clause for text in self.filters for clause in clauses(text, self.fields, parameters, keep)]


@dataclass
class Query:
    """A search made ready to run once. `parameters` are the arguments of the SQL that `select` gives."""

    parameters: Parameters
    queue_ids: str
    sources: list[str]

    def select(self, columns: str, each: str = "") -> str:
        """`columns` of the matches, in no order. `each` orders and limits what one queue and source may give."""
        parts = " UNION ALL ".join(f"(SELECT {columns} {source} {each})" for source in self.sources)
        return f"SELECT found.* FROM queues q, LATERAL ({parts}) AS found WHERE q.id = ANY({self.queue_ids})"


async def prepare_query(
    conn: Connection, search: Search, low: int = 0, high: int = MAX_ID, among: Sequence[int] | None = None
) -> Query:
    """For the matches with ids from `low` to `high`, or among the given ones."""
    parameters = Parameters()
    parts = search.clauses(parameters)
    queue_ids = await _queues_to_read(conn, search, parts)
    conditions = [joined(parts)]
    pinpointed = among is not None
    if among is not None:
        conditions.append(f"i.id = ANY({parameters.bind(among)}::bigint[])")
    for part in (part for part in parts if part.operator):
        (name,) = names_of(part.fields)
        values = [value for value in part.values if not isinstance(value, Decimal)]  # No id is one.
        if name in _PINPOINTS and part.operator == "eq":
            pinpointed = True
            if hint := _PINPOINTS[name]:
                conditions.append(hint.format(parameters.bind(values)))
        elif among is None and (ids := await _id_range(conn, queue_ids, name, part.operator or "", values)):
            low, high = max(low, ids[0]), min(high, ids[1])
    conditions.append(f"s.item_id BETWEEN {parameters.bind(low)}::bigint AND {parameters.bind(high)}::bigint")

    by_value = len(queue_ids) == 1 and not pinpointed and await conn.fetchval(_WELL_KNOWN, queue_ids[0])
    queue_id = f"{parameters.bind(queue_ids[0])}::int" if by_value else "q.id"
    by_state = not pinpointed and any(part.fields and names_of(part.fields) <= STATE_FIELDS.keys() for part in parts)
    sources = from_each_status(queue_id) if by_state else [from_items(queue_id, pinpointed)]
    condition = " AND ".join(conditions)
    return Query(parameters, f"{parameters.bind(queue_ids)}::int[]", [f"{sql} AND {condition}" for sql in sources])


async def _queues_to_read(conn: Connection, search: Search, parts: list[Clause]) -> list[int]:
    parameters = Parameters([search.queue_ids])
    on_queues = search.clauses(parameters, lambda part: names_of(part.fields) <= QUEUE_FIELDS.keys())
    queues = await conn.fetch(
        f"SELECT id, name, encrypted FROM queues q WHERE id = ANY($1) AND deleted_at IS NULL AND {joined(on_queues)}",
        *parameters,
    )
    sealed = [name for part in parts for name in names_of(part.fields) if name in SEALED_FIELDS]
    for queue in queues:
        if sealed and queue["encrypted"]:
            others = ", or leave such queues out with `encrypted eq false`" if len(queues) > 1 else ""
            raise Problem(
                "field_not_searchable",
                f"`filter` cannot use `{sealed[0]}`: queue `{queue['name']}` is encrypted, so the database cannot read "
                f"it. Search by reference, group, analytics or error/code{others}.",
                field="filter",
            )
    return [queue["id"] for queue in queues]


async def _id_range(
    conn: Connection, queue_ids: list[int], name: str, operator: str, values: Sequence[Any]
) -> tuple[int, int] | None:
    """Ids outside this range cannot match the comparison."""
    if name == "batch_id" and operator == "eq":
        (row,) = await conn.fetch("SELECT * FROM ids_of_batches($1)", values)
    elif name in ("created_at", "started_at", "finished_at", "due_at", "risk_at"):
        since = min(values) if operator in ("eq", "gt", "ge") else None
        until = max(values) if operator in ("eq", "lt", "le") else None
        if name == "created_at":
            (row,) = await conn.fetch("SELECT * FROM ids_created($1, $2)", since, until)
        else:
            ids_of = "ids_due" if name in ("due_at", "risk_at") else "ids_worked"
            (row,) = await conn.fetch(f"SELECT * FROM {ids_of}($1, $2, $3)", since, until, queue_ids)
    else:
        return None
    return row["low"], row["high"]


async def find_ids(
    conn: Connection, query: Query, limit: int, *, newest_first: bool = True, sort: Sort = (), skip: int = 0
) -> list[int]:
    """Ordered by `sort` and then by id. Only the order by id alone is served by indexes."""
    keys = [(f"({by.sql})", descends != _runs_backwards(by)) for by, descends in sort] + [("s.item_id", newest_first)]
    columns = ", ".join(f"{sql} AS key_{place}" for place, (sql, _) in enumerate(keys))
    order = ", ".join(f"key_{place} {'DESC' if descends else 'ASC'}" for place, (_, descends) in enumerate(keys))
    bind = query.parameters.bind
    each = f"ORDER BY s.queue_id {'DESC' if newest_first else 'ASC'}, {order} LIMIT {bind(limit + skip)}"
    rows = await conn.fetch(
        f"{query.select(columns, each)} ORDER BY {order} LIMIT {bind(limit)} OFFSET {bind(skip)}", *query.parameters
    )
    return [row[-1] for row in rows]


def _runs_backwards(by: Field) -> bool:
    """The highest priority is stored as the lowest number."""
    return by.sql == ITEM_FIELDS["priority"].sql
