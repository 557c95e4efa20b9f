"""Turns a filter into an SQL condition. What the caller wrote reaches the database only as bound parameters.

As in OData, a condition is true or false and never unknown: `ne` and `not` also select rows that have no value.
"""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from relevo.base.filters.fields import Field, Fields, find_field, stored_value
from relevo.base.filters.syntax import Node, Operation, Path, Value, bad_filter, parse

MAX_DEPTH = 32
MAX_CONDITIONS = 100
MAX_VALUES = 1_000

_SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_MIRRORED = {"eq": "eq", "ne": "ne", "gt": "lt", "ge": "le", "lt": "gt", "le": "ge"}
_PATTERNS = {"startswith()": "{}%", "contains()": "%{}%", "endswith()": "%{}"}
_CASES = {"tolower()": "lower", "toupper()": "upper"}
_CASTS = {"text": "::text", "instant": "::timestamptz", "boolean": "::boolean", "uuid": "::uuid", "enum": ""}


class Parameters(list[object]):
    """A query's arguments, gathered as its text is built."""

    def bind(self, value: object) -> str:
        self.append(value)
        return f"${len(self)}"


@dataclass(frozen=True)
class Clause:
    """One of the conditions that a filter joins with `and`, for a caller that chooses its query by them."""

    sql: str
    fields: frozenset[Field]
    operator: str | None = None  # These two are set when it only compares one field with values.
    values: Sequence[Any] = ()


def where(text: str | None, fields: Fields, parameters: Parameters) -> str:
    """A condition that is safe to join with AND; `true` when there is no filter."""
    return joined(clauses(text, fields, parameters))


def joined(parts: Iterable[Clause]) -> str:
    return " AND ".join(part.sql for part in parts) or "true"


def clauses(
    text: str | None, fields: Fields, parameters: Parameters, keep: Callable[[Clause], bool] = lambda _: True
) -> list[Clause]:
    if not text or text.isspace():
        return []
    tree, compiler = parse(text), _Compiler(fields, parameters)
    parts = tree.operands if isinstance(tree, Operation) and tree.name == "and" else [tree]
    kept = []
    for part in parts:
        bound = len(parameters)
        if keep(clause := compiler.condition(part, 1)):
            kept.append(clause)
        else:
            del parameters[bound:]
    return kept


def _negated(clause: Clause) -> Clause:
    return Clause(f"(({clause.sql}) IS NOT TRUE)", clause.fields)


class _Compiler:
    def __init__(self, fields: Fields, parameters: Parameters) -> None:
        self._fields, self._bind = fields, parameters.bind
        self._conditions = self._values = 0

    def condition(self, node: Node, depth: int) -> Clause:
        if depth > MAX_DEPTH:
            raise bad_filter(f"is nested more than {MAX_DEPTH} levels deep; flatten it.")
        match node:
            case Operation("and" | "or" as name, operands):
                parts = [self.condition(part, depth + 1) for part in operands]
                sql = f" {name.upper()} ".join(part.sql for part in parts)
                return Clause(f"({sql})", frozenset().union(*(part.fields for part in parts)))
            case Operation("not", (inner,)):
                return _negated(self.condition(inner, depth + 1))
            case Operation("eq" | "ne" as name, (Operation(call) as inner, Value("boolean", truth))) if (
                call not in _CASES
            ):
                clause = self.condition(inner, depth + 1)
                return clause if (name == "eq") == (truth == "true") else _negated(clause)
        self._conditions += 1
        if self._conditions > MAX_CONDITIONS:
            raise bad_filter(f"has more than {MAX_CONDITIONS} conditions; list values with `in`.")
        return self._single(node)

    def _single(self, node: Node) -> Clause:
        match node:
            case Value("boolean", truth):
                return Clause(truth, frozenset())
            case Path() if find_field(self._fields, node)[0].kind in ("boolean", "json"):
                return self._compare("eq", node, [Value("boolean", "true")])
            case Operation(name, (Value() as value, Path() | Operation() as subject)) if name in _MIRRORED:
                return self._compare(_MIRRORED[name], subject, [value])
            case Operation(name, (subject, *values)) if name == "in" or name in _MIRRORED:
                return self._compare("eq" if name == "in" else name, subject, values)
            case Operation(name, (subject, value)) if name in _PATTERNS:
                return self._compare(name, subject, [value])
            case Operation(name) if name not in _CASES:
                raise bad_filter(f"cannot call `{name[:100]}` so; use startswith, contains or endswith(field, 'text').")
        raise bad_filter("has a field or a value where a condition should be; compare the two, as in id eq 7.")

    def _compare(self, name: str, subject: Node, operands: Sequence[Node]) -> Clause:
        if name == "ne":
            return _negated(self._compare("eq", subject, operands))
        case = None
        if isinstance(subject, Operation) and subject.name in _CASES and len(subject.operands) == 1:
            case, subject = _CASES[subject.name], subject.operands[0]
        values = [operand for operand in operands if isinstance(operand, Value)]
        if not isinstance(subject, Path) or len(values) < len(operands):
            raise bad_filter("must compare a field with a value. Text needs single quotes, as in name eq 'x'.")
        self._values += len(values)
        if self._values > MAX_VALUES:
            raise bad_filter(f"has more than {MAX_VALUES:,} values; split it.")
        field, keys = find_field(self._fields, subject)
        written = "/".join(subject.steps)[:100]
        if (case or name in _PATTERNS) and field.kind not in ("text", "json"):
            raise bad_filter(f"uses a text function on `{written}`, which is not text; use eq.")
        target = field
        if field.kind == "json":
            target = Field(f"json_text({field.sql}, {self._bind(keys)}::text[])", "text")
        if case:  # The "C" collation knows the cases of ASCII letters only.
            target = replace(target, sql=f'{case}(({target.sql}) COLLATE "default")', fold=None)

        by_kind: dict[str, list[Value]] = {}
        for value in values:
            by_kind.setdefault(value.kind, []).append(value)
        tests: list[str] = []
        stored: list[Any] = []
        for kind, alike in by_kind.items():
            if kind == "null":
                if name != "eq":
                    raise bad_filter(f"can compare `{written}` with null only by eq or ne.")
                tests.append(f"({target.sql}) IS NULL")
                continue
            typed = _typed(target, kind) if field.kind == "json" and name not in _PATTERNS else target
            stored = [stored_value(typed, written, value) for value in alike]
            tests.append(self._test(name, typed, stored))
        clause = Clause(f"({' OR '.join(tests)})", frozenset([field]))
        is_plain = target is field and len(tests) == 1 and stored
        return replace(clause, operator=name, values=stored) if is_plain else clause

    def _test(self, name: str, field: Field, values: list[Any]) -> str:
        if name in _PATTERNS:
            pattern = _PATTERNS[name].format(re.sub(r"[\\%_]", r"\\\g<0>", values[0]))
            return f"({field.sql}) LIKE {self._bind(pattern)}::text"
        if field.choices and name in _SIGNS:
            order = list(dict.fromkeys(field.choices.values()))
            holds, pivot = getattr(operator, name), order.index(values[0])
            name, values = "eq", [choice for place, choice in enumerate(order) if holds(place, pivot)]
        # A whole number stays a bigint, or the column's index would not be used.
        bound = [
            self._bind(value) + _CASTS.get(field.kind, "::numeric" if isinstance(value, Decimal) else "::bigint")
            for value in values
        ]
        if name in _SIGNS:
            return f"({field.sql}) {_SIGNS[name]} {bound[0]}"
        return f"({field.sql}) IN ({', '.join(bound)})" if bound else "false"


def _typed(text: Field, kind: str) -> Field:
    """Inside JSON, the value that is written decides how the two are compared."""
    if kind == "number":
        return Field(f"number_or_null({text.sql})", "number")
    if kind == "instant":
        return Field(f"instant_or_null({text.sql})", "instant")
    return Field(f"lower({text.sql})", "text") if kind == "boolean" else text
