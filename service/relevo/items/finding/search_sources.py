"""The tables that a search can be driven from. No one join is fast for every filter.

Each source offers the same columns as `s`. In a status's own source, what cannot vary is a constant, so the planner
drops the sources that a filter rules out: `error/code eq '503'` never reads a waiting or successful item.
"""

from typing import get_args

from relevo.items.model import Status
from relevo.items.reading import STATUS

_UNSET = {
    "started_at": "NULL::timestamptz",
    "finished_at": "NULL::timestamptz",
    "account_id": "NULL::int",
    "until": "NULL::timestamptz",
    "stop_requested": "false",
    "no_return": "false",
    "output": "NULL::bytea",
    "analytics": "NULL::bytea",
    "error_kind": "NULL::error_kind",
    "error_code": "NULL::text",
    "error": "NULL::bytea",
    "cause": "NULL::bytea",
    "review_status": "'none'::review_status",
    "reviewer_id": "NULL::int",
    "outcome_unknown": "false",
    "resolution": "NULL::resolution",
}
_RUNNING = {name: f"l.{name}" for name in ("started_at", "account_id", "until", "no_return")} | {
    "stop_requested": "l.stop_code IS NOT NULL"
}
_SUCCEEDED = {name: f"r.{name}" for name in ("started_at", "finished_at", "account_id", "output", "analytics")}
_ENDED = {name: f"r.{name}" for name in _UNSET if name in _SUCCEEDED or name not in _RUNNING}
_ACCOUNTS = """
    LEFT JOIN accounts robot ON robot.id = s.account_id LEFT JOIN accounts reviewer ON reviewer.id = s.reviewer_id
"""


def _columns(status: str, *states: dict[str, str]) -> str:
    columns = [f"{status} AS status"]
    for name, unset in _UNSET.items():
        values = [state[name] for state in states if name in state]
        if len(states) > 1 or not values:
            values.append(unset)
        columns.append(f"coalesce({', '.join(values)}) AS {name}" if len(values) > 1 else f"{values[0]} AS {name}")
    return ", ".join(columns)


def from_items(queue_id: str, pinpointed: bool) -> str:
    """`= ANY` and an order that leads with the queue keep the planner from walking every queue's items by id."""

    def join(table: str, alias: str) -> str:
        of_item = f"({alias}.queue_id, {alias}.item_id) = ({queue_id}, i.id)"
        if pinpointed:  # Given a choice, a plan made while the table was small walks the queue's rows for each item.
            return f"LEFT JOIN LATERAL (SELECT * FROM {table} {alias} WHERE {of_item} OFFSET 0) AS {alias} ON true"
        return f"LEFT JOIN {table} {alias} ON {of_item}"

    return f"""
        FROM items i {join("leases", "l")} {join("results", "r")}
            CROSS JOIN LATERAL (SELECT i.queue_id, i.id AS item_id, {_columns(STATUS, _RUNNING, _ENDED)}) AS s
            {_ACCOUNTS}
        WHERE i.queue_id = ANY(ARRAY[{queue_id}])
    """


def from_each_status(queue_id: str) -> list[str]:
    return [_from_status(status, queue_id) for status in get_args(Status)]


def _from_status(status: Status, queue_id: str) -> str:
    table, state = {
        "new": ("waiting", {}),
        "in_progress": ("leases l", _RUNNING),
    }.get(status, (f"results r WHERE status = '{status}'", _SUCCEEDED if status == "successful" else _ENDED))
    return f"""
        FROM (SELECT queue_id, item_id, {_columns(f"'{status}'::item_status", state)} FROM {table}) AS s
            LEFT JOIN items i ON (i.queue_id, i.id) = ({queue_id}, s.item_id) {_ACCOUNTS}
        WHERE s.queue_id = {queue_id}
    """
