"""YAML, read by the type that each key takes.

YAML's own guesses turn `no` into false, `12:30` into 750 and `007` into 7. Here text stays as it was typed wherever
text is expected. In free-form JSON, where no type can decide, a doubtful value is refused.
"""

import difflib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
import yaml
from msgspec import Raw, inspect

from relevo.base.documents import encode
from relevo.base.errors import Invalid
from relevo.config.yaml_tree import (
    MAX_NESTING,
    MAX_VALUES,
    Mapping,
    Node,
    Scalar,
    Sequence,
    parse_yaml,
    refusal,
    too_big,
)

MAX_FILE_BYTES = 64 * 1024 * 1024

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$")
_DOUBTFUL = re.compile(r"(?i:yes|no|on|off|[-+]?([0-9][0-9_]*\.?[0-9]*|\.[0-9]+|\.inf|\.nan|0x[0-9a-f]+|0o[0-7]+))$")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_TEXTS = (inspect.StrType, inspect.DateType, inspect.TimeType, inspect.DateTimeType, inspect.UUIDType)
_ANY = inspect.AnyType()
_MISREAD = re.compile(rf"{_NUMBER.pattern}|{_DOUBTFUL.pattern}|(?i:true|false)$|[“‘„]|.*\xa0")


def read_yaml(text: bytes, shape: type) -> Any:
    """Plain values, ready to be converted to `shape`."""
    root = parse_yaml(text)
    if not isinstance(root, Mapping):
        raise Invalid("invalid_yaml", "The file must hold sections such as `queues:`; `relevo export` prints one.")
    return _Reader().value(root, _Expected(inspect.type_info(shape)), "", 0)


class _Expected:
    """What a place in the file takes. It is worked out once, however many values stand there."""

    def __init__(self, info: inspect.Type) -> None:
        self._options = _options(info)
        self.takes_text = self.takes(inspect.AnyType, *_TEXTS)
        self.takes_number = self.takes(inspect.AnyType, inspect.IntType, inspect.FloatType)
        self.takes_boolean = self.takes(inspect.AnyType, inspect.BoolType)

    def takes(self, *types: type) -> bool:
        return any(isinstance(option, types) for option in self._options)

    @cached_property
    def of_items(self) -> "_Expected":
        lists = (option for option in self._options if isinstance(option, inspect.CollectionType))
        return _Expected(next((option.item_type for option in lists), _ANY))

    @cached_property
    def of_values(self) -> "_Expected":
        return _Expected(next((each.value_type for each in self._options if isinstance(each, inspect.DictType)), _ANY))

    @cached_property
    def _structs(self) -> list[tuple[inspect.StructType, dict[str, "_Expected"]]]:
        return [
            (
                struct,
                {field.encode_name: _Expected(field.type) for field in struct.fields}
                | ({struct.tag_field: _Expected(_ANY)} if struct.tag_field else {}),
            )
            for struct in self._options
            if isinstance(struct, inspect.StructType)
        ]

    def fields(self, members: dict[str, Node]) -> dict[str, "_Expected"] | None:
        """The keys of the struct that this mapping stands for, if it is one."""
        for struct, fields in self._structs:
            tag = members.get(struct.tag_field or "")
            if len(self._structs) == 1 or (isinstance(tag, Scalar) and tag.text == struct.tag):
                return fields
        return None


class _Reader:
    def __init__(self) -> None:
        self._values = self._letters = 0  # Counted with every alias written out.

    def value(self, node: Node, expected: _Expected, path: str, depth: int) -> Any:
        self._spend(node, depth)
        if isinstance(node, Scalar):
            return _scalar(node, expected, path)
        if isinstance(node, Sequence):
            inner = expected.of_items
            return [self.value(each, inner, f"{path}[{at}]", depth + 1) for at, each in enumerate(node.children)]
        members = self._members(node, path, depth)
        fields = expected.fields(members)
        found = {}
        for name, member in members.items():
            where = (f"{path}.{name}" if path else name)[:300]
            if fields is not None and name not in fields:
                near = difflib.get_close_matches(name[:100].lower(), fields, 1)
                mend = f"did you mean `{near[0]}`?" if near else f"use one of {', '.join(fields)}"
                raise refusal(member, f"`{where}` is not a known key; {mend}", field=where)
            found[name] = self.value(member, fields[name] if fields else expected.of_values, where, depth + 1)
        return found

    def _members(self, node: Node, path: str, depth: int) -> dict[str, Node]:
        if not isinstance(node, Mapping):
            raise refusal(node, "`<<` takes a mapping, or a list of them")
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, member in zip(node.children[::2], node.children[1::2], strict=True):
            self._spend(key, depth)
            if not isinstance(key, Scalar):
                raise refusal(key, "a key must be text; put a value that starts with `{` in quotes")
            if key.text == "<<" and not key.quoted:
                for source in member.children if isinstance(member, Sequence) else [member]:
                    self._spend(source, depth)
                    for name, inherited in self._members(source, path, depth + 1).items():
                        merged.setdefault(name, inherited)
            elif key.text in own:
                raise refusal(key, f"`{key.text[:100]}` is given twice in `{path or 'the file'}`")
            else:
                own[key.text] = member
        return merged | own if merged else own

    def _spend(self, node: Node, depth: int) -> None:
        self._values += 1
        self._letters += len(node.text) if isinstance(node, Scalar) else 0
        if depth > MAX_NESTING or self._values > MAX_VALUES:
            raise too_big(node)
        if self._letters > MAX_FILE_BYTES:
            raise too_big(node, "64 MiB")


def _options(expected: inspect.Type) -> list[inspect.Type]:
    if isinstance(expected, inspect.Metadata):
        return _options(expected.type)
    if isinstance(expected, inspect.UnionType):
        return [option for each in expected.types for option in _options(each)]
    if isinstance(expected, inspect.LiteralType):
        return [inspect.type_info(kind) for kind in {type(value) for value in expected.values}]
    return [_ANY if isinstance(expected, inspect.RawType) else expected]


def _scalar(node: Scalar, expected: _Expected, path: str) -> Any:
    text, takes = node.text, expected.takes
    if node.quoted and (expected.takes_text or text in _NULLS):
        return text
    if text[:1] + text[-1:] in ("“”", "‘’", "„“"):
        raise refusal(node, f"`{path}` is in curly quotes, which YAML keeps; use straight ones", field=path)
    if text in _NULLS:
        if takes(inspect.NoneType):
            return None
        if not text and takes(inspect.StrType):
            return ""
        return [] if takes(inspect.CollectionType) else {} if takes(inspect.DictType) else None
    if expected.takes_number and _NUMBER.match(text):
        return Raw(text.encode())
    if expected.takes_boolean:
        if text.lower() in (("true", "false") if expected.takes_text else _BOOLEANS):
            return _BOOLEANS[text.lower()]
        if expected.takes_text and _DOUBTFUL.match(text):
            mend = "put it in quotes, or write true, false or a plain number"
            raise refusal(node, f"`{path}`: `{text[:100]}` may or may not be text; {mend}", field=path)
    return text


def write_yaml(value: object) -> str:
    def events() -> Iterator[yaml.Event]:
        yield from (yaml.StreamStartEvent(), yaml.DocumentStartEvent())
        yield from _events(msgspec.json.Decoder(float_hook=Raw).decode(encode(value)))
        yield from (yaml.DocumentEndEvent(), yaml.StreamEndEvent())

    text: str = yaml.emit(events(), Dumper=yaml.CSafeDumper, allow_unicode=True, width=120)
    return text


def _events(value: object) -> Iterator[yaml.Event]:
    """A stream needs no tree. Numbers keep their text, so that 1.10 is written as 1.10."""
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key, member in value.items():
            yield _text(key)
            yield from _events(member)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for each in value:
            yield from _events(each)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, str):
        yield _text(value)
    else:
        yield yaml.ScalarEvent(None, None, (True, False), encode(value).decode())


def _text(text: str) -> yaml.ScalarEvent:
    """Quoted if `read_yaml`, or any other reader, would not take it for text."""
    guesses = yaml.SafeLoader.yaml_implicit_resolvers.get(text[:1], ())
    is_plain = not (_MISREAD.match(text) or any(pattern.match(text) for _, pattern in guesses))
    # Outside double quotes, U+0085 would be read back as a space.
    return yaml.ScalarEvent(None, None, (is_plain, True), text, style='"' if "\x85" in text else None)
