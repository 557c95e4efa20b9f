"""YAML, read by the type that each key takes.

YAML's own guesses turn `no` into false, `12:30` into 750 and `007` into 7. Here text stays as it was typed wherever
text is expected. In free-form JSON, where no type can decide, a doubtful value is refused.
"""

import difflib
import re
from typing import Any

import msgspec
import yaml
from msgspec import Raw, inspect

from relevo.base.documents import MAX_DEPTH, encode
from relevo.base.errors import Invalid

MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_VALUES = 500_000
MAX_NESTING = MAX_DEPTH + 8

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$")
_DOUBTFUL = re.compile(r"(?i:yes|no|on|off|[-+]?([0-9][0-9_]*\.?[0-9]*|\.[0-9]+|\.inf|\.nan|0x[0-9a-f]+|0o[0-7]+))$")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_TEXTS = (inspect.StrType, inspect.DateType, inspect.TimeType, inspect.DateTimeType, inspect.UUIDType)
_FREE = inspect.AnyType()


def read_yaml(text: bytes, shape: type) -> Any:
    """Plain values, ready to be converted to `shape`."""
    try:
        _check_outline(text)
        root = yaml.compose(text, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        reason = f"{error.problem} {error.context or ''}"
        if "cannot start any token" in reason:
            reason = "indent with spaces, not tabs; remove any ``` fence; and quote text that starts with @, % or `"
        raise _refusal(error.problem_mark, f"this is not valid YAML: {reason}") from None
    except yaml.YAMLError as error:
        reason = str(error).splitlines()[0]
        raise Invalid("invalid_yaml", f"The file is not UTF-8 text ({reason}); save it as UTF-8.") from None
    if not isinstance(root, yaml.MappingNode):
        raise Invalid("invalid_yaml", "The file must hold sections such as `queues:`; `relevo export` prints one.")
    return _Reader().value(root, inspect.type_info(shape), "", 0)


def _check_outline(text: bytes) -> None:
    """Before the tree is built, since building it recurses in C."""
    depth = documents = 0
    for count, event in enumerate(yaml.parse(text, yaml.CBaseLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        documents += isinstance(event, yaml.DocumentStartEvent)
        if depth > MAX_NESTING or count > MAX_VALUES:
            raise _too_big(event.start_mark)
        if documents > 1:
            raise _refusal(event.start_mark, "a second document starts here; remove the `---` or use two files")
        if getattr(event, "tag", None):
            raise _refusal(event.start_mark, "YAML's `!` tags are not read; put text in quotes")
        if isinstance(event, yaml.ScalarEvent) and not event.style and "\xa0" in event.value:
            raise _refusal(event.start_mark, "it has a no-break space; type a plain one, or put the value in quotes")


class _Reader:
    def __init__(self) -> None:
        self._values = self._letters = 0  # Counted with every alias written out.

    def value(self, node: yaml.Node, expected: inspect.Type, path: str, depth: int) -> Any:
        self._spend(node, depth)
        options = _options(expected)
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node, options, path)
        if isinstance(node, yaml.SequenceNode):
            inner = next((option.item_type for option in options if isinstance(option, inspect.CollectionType)), _FREE)
            return [self.value(each, inner, f"{path}[{at}]", depth + 1) for at, each in enumerate(node.value)]
        members = self._members(node, path, depth)
        fields = _fields(options, members)
        inner = next((option.value_type for option in options if isinstance(option, inspect.DictType)), _FREE)
        found = {}
        for name, member in members.items():
            where = f"{path}.{name}" if path else name
            if fields is not None and name not in fields:
                near = difflib.get_close_matches(name[:100].lower(), fields, 1)
                mend = f"did you mean `{near[0]}`?" if near else f"use one of {', '.join(fields)}"
                raise _refusal(member.start_mark, f"`{where[:300]}` is not a known key; {mend}", field=where[:300])
            found[name] = self.value(member, fields[name] if fields else inner, where[:300], depth + 1)
        return found

    def _members(self, node: yaml.Node, path: str, depth: int) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise _refusal(node.start_mark, "`<<` takes a mapping, or a list of them")
        own: dict[str, yaml.Node] = {}
        merged: dict[str, yaml.Node] = {}
        for key, member in node.value:
            self._spend(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal(key.start_mark, "a key must be text; put a value that starts with `{` in quotes")
            if key.value == "<<" and not key.style:
                for source in member.value if isinstance(member, yaml.SequenceNode) else [member]:
                    self._spend(source, depth)
                    for name, inherited in self._members(source, path, depth + 1).items():
                        merged.setdefault(name, inherited)
            elif key.value in own:
                raise _refusal(key.start_mark, f"`{key.value[:100]}` is given twice in `{path or 'the file'}`")
            else:
                own[key.value] = member
        return merged | own

    def _spend(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        self._letters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if depth > MAX_NESTING or self._values > MAX_VALUES or self._letters > MAX_FILE_BYTES:
            raise _too_big(node.start_mark)


def _options(expected: inspect.Type) -> list[inspect.Type]:
    if isinstance(expected, inspect.Metadata):
        return _options(expected.type)
    if isinstance(expected, inspect.UnionType):
        return [option for each in expected.types for option in _options(each)]
    if isinstance(expected, inspect.LiteralType):
        return [inspect.type_info(kind) for kind in {type(value) for value in expected.values}]
    return [_FREE if isinstance(expected, inspect.RawType) else expected]


def _fields(options: list[inspect.Type], members: dict[str, yaml.Node]) -> dict[str, inspect.Type] | None:
    """The keys of the struct that this mapping stands for, if it is one."""
    structs = [option for option in options if isinstance(option, inspect.StructType)]
    for struct in structs:
        tag = members.get(struct.tag_field or "")
        if len(structs) == 1 or (tag and tag.value == struct.tag):
            fields = {field.encode_name: field.type for field in struct.fields}
            return fields | ({struct.tag_field: _FREE} if struct.tag_field else {})
    return None


def _scalar(node: yaml.ScalarNode, options: list[inspect.Type], path: str) -> Any:
    text: str = node.value

    def takes(*types: type) -> bool:
        return any(isinstance(option, types) for option in options)

    takes_text = takes(inspect.AnyType, *_TEXTS)
    if node.style and (takes_text or text in _NULLS):
        return text
    if text[:1] + text[-1:] in ("“”", "‘’", "„“"):
        raise _refusal(node.start_mark, f"`{path}` is in curly quotes, which YAML keeps; use straight ones", field=path)
    if text in _NULLS:
        if takes(inspect.NoneType):
            return None
        if not text and takes(inspect.StrType):
            return ""
        return [] if takes(inspect.CollectionType) else {} if takes(inspect.DictType) else None
    if takes(inspect.AnyType, inspect.IntType, inspect.FloatType) and _NUMBER.match(text):
        return Raw(text.encode())
    if takes(inspect.AnyType, inspect.BoolType):
        if text.lower() in (("true", "false") if takes_text else _BOOLEANS):
            return _BOOLEANS[text.lower()]
        if takes_text and _DOUBTFUL.match(text):
            mend = "put it in quotes, or write true, false or a plain number"
            raise _refusal(node.start_mark, f"`{path}`: `{text[:100]}` may or may not be text; {mend}", field=path)
    return text


def _refusal(mark: Any, reason: str, **extra: str) -> Invalid:
    sentence = reason.strip() + ("" if reason.endswith("?") else ".")
    return Invalid("invalid_yaml", f"Line {mark.line + 1}: {sentence}", line=mark.line + 1, **extra)


def _too_big(mark: Any) -> Invalid:
    limits = f"{MAX_VALUES:,} values, 8 MiB or {MAX_NESTING} levels"
    return _refusal(mark, f"with its aliases written out, the file has over {limits}; split it")


class _Decimal(str):
    """A number's text, so that 1.10 is written as 1.10."""


class _Dumper(yaml.SafeDumper):
    """Quotes whatever `read_yaml` would not take for text."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Outside double quotes, U+0085 would be read back as a space."""
        return super().represent_scalar(tag, value, '"' if "\x85" in value else style)


_FLOAT = "tag:yaml.org,2002:float"
_Dumper.add_representer(_Decimal, lambda dumper, text: dumper.represent_scalar(_FLOAT, str(text)))
for _pattern in (_NUMBER, _DOUBTFUL, re.compile(r"(?i:true|false)$|[“‘„]|.*\xa0")):
    _Dumper.add_implicit_resolver(_FLOAT, _pattern, None)


def write_yaml(value: object) -> str:
    plain = msgspec.json.Decoder(float_hook=_Decimal).decode(encode(value))
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
