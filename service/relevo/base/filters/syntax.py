"""Turns a filter's text into a tree."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from relevo.base.errors import Problem

if TYPE_CHECKING:
    from lark import Lark

MAX_LENGTH = 16_000

_GRAMMAR = r"""
?start: any
?any: all (_OR all)*
?all: test (_AND test)*
?test: _NOT test -> negation | value | value OPERATOR value -> comparison
    | value _IN "(" value ("," value)* ")" -> membership
?value: "(" any ")" | NAME "(" value ("," value)* ")" -> call | NAME ("/" (KEY | QUOTED_KEY))* -> path
    | TEXT -> text | UUID -> uuid | INSTANT -> instant | NUMBER -> number | WORD -> word
_OR.2: /or\b/i
_AND.2: /and\b/i
_IN.2: /in\b/i
_NOT.2: /not\b/i
OPERATOR.2: /(eq|ne|gt|ge|lt|le)\b/i
WORD.2: /(true|false|null)\b/i
UUID.4: /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i
INSTANT.3: /[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[+-][0-9]{2}:[0-9]{2})?)?/
NUMBER: /-?[0-9]{1,100}(\.[0-9]{1,100})?(e[+-]?[0-9]{1,3})?[ldfm]?\b/i
TEXT.1: /([a-z][\w.]{0,200})?'([^']|'')*'/i
NAME: /[^\W\d][\w.]*/
KEY: /[^\s\/(),']+/
QUOTED_KEY: /'([^']|'')*'/
%ignore /\s+/
"""


@dataclass(frozen=True, slots=True)
class Value:
    kind: Literal["text", "uuid", "instant", "number", "boolean", "null"]
    text: str


@dataclass(frozen=True, slots=True)
class Path:
    steps: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Operation:
    name: str  # An operator or a function, in lower case.
    operands: tuple["Node", ...]


Node: TypeAlias = Value | Path | Operation


def bad_filter(mend: str, code: str = "invalid_filter") -> Problem:
    return Problem(code, f"`filter` {mend}", field="filter")


@lru_cache(32)  # A search reads its filter more than once.
def parse(text: str) -> Node:
    from lark import UnexpectedInput

    if len(text) > MAX_LENGTH:
        raise bad_filter(f"is over {MAX_LENGTH:,} characters; shorten it.")
    if "\0" in text:
        raise bad_filter("may not hold a NUL character; remove it.")
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedInput as error:
        at = error.pos_in_stream or 0
        ended = getattr(error, "token", None) == ""
        place = "ends too soon" if ended else f"cannot be read at character {at + 1}, `{text[at : at + 20]}`"
        raise bad_filter(
            f"{place}. Compare with eq, ne, gt, ge, lt, le or in, and put text in single quotes: "
            "name eq 'x' and id gt 7."
        ) from None
    node: Node = tree
    return node


def _unquote(token: str) -> str:
    """Drops the quotes, and the type name that OData clients put before an enum's value."""
    return token[token.index("'") + 1 : -1].replace("''", "'")


class _Nodes:
    """Lark calls the method named after each rule as it parses, so no nesting can exhaust the stack."""

    def any(self, parts: list[Node]) -> Node:
        return _chain("or", parts)

    def all(self, parts: list[Node]) -> Node:
        return _chain("and", parts)

    def negation(self, parts: list[Node]) -> Node:
        return Operation("not", tuple(parts))

    def comparison(self, parts: list[Any]) -> Node:
        return Operation(parts[1].lower(), (parts[0], parts[2]))

    def membership(self, parts: list[Node]) -> Node:
        return Operation("in", tuple(parts))

    def call(self, parts: list[Any]) -> Node:
        return Operation(f"{parts[0].lower()}()", tuple(parts[1:]))

    def path(self, steps: list[str]) -> Node:
        return Path(tuple(_unquote(step) if step[0] == "'" else str(step) for step in steps))

    def text(self, tokens: list[str]) -> Node:
        return Value("text", _unquote(tokens[0]))

    def uuid(self, tokens: list[str]) -> Node:
        return Value("uuid", str(tokens[0]))

    def instant(self, tokens: list[str]) -> Node:
        return Value("instant", str(tokens[0]))

    def number(self, tokens: list[str]) -> Node:
        return Value("number", tokens[0].lower().rstrip("ldfm"))

    def word(self, tokens: list[str]) -> Node:
        word = tokens[0].lower()
        return Value("null" if word == "null" else "boolean", word)


def _chain(name: str, parts: list[Node]) -> Node:
    """Query builders write `((a or b) or c)`, which is one level and not three."""
    operands: list[Node] = []
    for part in parts:
        operands += part.operands if isinstance(part, Operation) and part.name == name else [part]
    return Operation(name, tuple(operands))


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", transformer=_Nodes())
