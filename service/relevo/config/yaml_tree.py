"""Parses YAML into a tree of text, within limits. PyYAML's own tree is several times larger, and recurses in C."""

from typing import Any

import msgspec
import yaml

from relevo.base.documents import MAX_DEPTH
from relevo.base.errors import Invalid

MAX_VALUES = 2_500_000  # Room for as many properties as one queue may have.
MAX_NESTING = MAX_DEPTH + 8


class Node(msgspec.Struct, gc=False):
    line: int  # From 0.


class Scalar(Node):
    text: str
    quoted: bool


class Sequence(Node, gc=True):
    children: list[Node]


class Mapping(Node, gc=True):
    children: list[Node]  # Keys and values, in turns.


def parse_yaml(text: bytes) -> Node | None:
    try:
        return _tree(yaml.parse(text, yaml.CBaseLoader))
    except yaml.MarkedYAMLError as error:
        reason = f"{error.problem} {error.context or ''}"
        if "cannot start any token" in reason:
            reason = "indent with spaces, not tabs; remove any ``` fence; and quote text that starts with @, % or `"
        raise refusal(error.problem_mark, f"this is not valid YAML: {reason}") from None
    except yaml.YAMLError as error:
        reason = str(error).splitlines()[0]
        raise Invalid("invalid_yaml", f"The file is not UTF-8 text ({reason}); save it as UTF-8.") from None


def _tree(events: Any) -> Node | None:
    documents: list[Node] = []
    anchors: dict[str, Node] = {}
    unfinished, count = [documents], 0
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            unfinished.pop()
        elif isinstance(event, yaml.DocumentStartEvent) and documents:
            raise refusal(event.start_mark, "a second document starts here; remove the `---` or use two files")
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise refusal(event.start_mark, "this alias has no `&` anchor above it; put text in quotes")
            unfinished[-1].append(anchors[event.anchor])
            count += 1
        elif isinstance(event, yaml.NodeEvent):
            unfinished[-1].append(node := _node(event))
            count += 1
            if event.anchor and anchors.setdefault(event.anchor, node) is not node:
                raise refusal(node, "an anchor above has the same name; rename one")
            if isinstance(node, Sequence | Mapping):
                unfinished.append(node.children)
        if count > MAX_VALUES or len(unfinished) > MAX_NESTING + 1:
            raise too_big(event.start_mark)
    return documents[0] if documents else None


def _node(event: Any) -> Node:
    mark = event.start_mark
    if event.tag:
        raise refusal(mark, "YAML's `!` tags are not read; put text in quotes")
    if not isinstance(event, yaml.ScalarEvent):
        return (Mapping if isinstance(event, yaml.MappingStartEvent) else Sequence)(mark.line, [])
    if not event.style and "\xa0" in event.value:
        raise refusal(mark, "it has a no-break space; type a plain one, or put the value in quotes")
    return Scalar(mark.line, event.value, bool(event.style))


def refusal(place: Any, reason: str, **extra: str) -> Invalid:
    sentence = reason.strip() + ("" if reason.endswith("?") else ".")
    return Invalid("invalid_yaml", f"Line {place.line + 1}: {sentence}", line=place.line + 1, **extra)


def too_big(place: Any, limits: str = f"{MAX_VALUES:,} values or {MAX_NESTING} levels") -> Invalid:
    return refusal(place, f"with its aliases written out, the file has over {limits}; split it")
