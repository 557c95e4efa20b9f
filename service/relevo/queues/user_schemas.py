"""Users' JSON Schemas. One can fetch nothing, and checks a document in time linear in its size."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn
from urllib.parse import unquote

import jsonschema_rs
import msgspec

from relevo.base.documents import checked_document, encode
from relevo.base.errors import Invalid, invalid_field
from relevo.queues.definition import JsonSchema

MAX_EXPANDED_PARTS = 20_000
MAX_MESSAGE = 300
# Keywords that can check one value more than once. Inside a recursion they would double the work at each level.
_REPEATING = frozenset(
    "allOf anyOf oneOf not if dependencies dependentSchemas patternProperties contains contentSchema "  # noqa: SIM905
    "unevaluatedItems unevaluatedProperties".split()
)
_NAMED_PARTS = frozenset({"properties", "patternProperties", "dependencies", "dependentSchemas"})
_NOT_APPLIED = frozenset({"const", "enum", "default", "examples", "definitions", "$defs"})
_INTO_BRANCH = re.compile(r"/(?:anyOf|oneOf)/\d+")
_BEFORE_DRAFT_7 = re.compile("draft-0[46]")


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError("a schema may not refer to another document")


def _compile(schema: JsonSchema, field: str) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(
            schema, retriever=_refuse_to_fetch, pattern_options=jsonschema_rs.RegexOptions(), validate_formats=True
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise _bad_schema(field, f"{str(error).splitlines()[0][:MAX_MESSAGE]}") from None


def _with_terse_branches(part: Any, has_if: bool) -> Any:
    """The same rules, with one error for each branch of an anyOf or oneOf, whose errors are otherwise all gathered."""
    if isinstance(part, list):
        return [_with_terse_branches(entry, has_if) for entry in part]
    if not isinstance(part, dict):
        return part
    terse = {
        key: value if key in ("const", "enum") else _with_terse_branches(value, has_if) for key, value in part.items()
    }
    for key in ("anyOf", "oneOf"):
        if isinstance(branches := terse.get(key), list) and not any(isinstance(branch, str) for branch in branches):
            terse[key] = [{"if": branch, "else": False} if has_if else {"not": {"not": branch}} for branch in branches]
    if isinstance(terse.get("$ref"), str):
        terse["$ref"] = _INTO_BRANCH.sub(r"\g<0>/if" if has_if else r"\g<0>/not/not", terse["$ref"])
    return terse


class DocumentSchema:
    def __init__(self, schema: JsonSchema, field: str) -> None:
        self._schema, self._field = schema, field
        self._validator = _compile(schema, field)

    @cached_property
    def _explainer(self) -> jsonschema_rs.Validator:
        has_if = not _BEFORE_DRAFT_7.search(self._schema.get("$schema", ""))
        return _compile(_with_terse_branches(self._schema, has_if), self._field)

    def check(self, document: bytes) -> None:
        value = parse_document(document, self._field)
        if not self._validator.is_valid(value):
            try:
                self._explainer.validate(value)  # Stops at the first error; a megabyte can hold millions.
            except jsonschema_rs.ValidationError as error:
                raise self._violation(error) from None
            raise Invalid("schema_violation", f"`{self._field}` does not match the queue's schema.", field=self._field)

    def _violation(self, error: jsonschema_rs.ValidationError) -> Invalid:
        path = self._field + "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in error.instance_path)
        message = error.message
        if len(message) > MAX_MESSAGE:  # The value comes first and the rule last.
            message = f"{message[: MAX_MESSAGE // 2]} ... {message[-MAX_MESSAGE // 2 :]}"
        return Invalid("schema_violation", f"`{path}` does not match the queue's schema: {message}", field=path)


def parse_document(document: bytes, field: str) -> Any:
    try:
        return msgspec.json.decode(document)
    except msgspec.ValidationError as error:
        raise invalid_field(field, f"holds a number too large to check ({error}); send it as text.") from None


def check_schema(schema: JsonSchema, field: str) -> None:
    """Refuse a schema that is malformed, or that could take more than linear time."""
    checked_document(msgspec.Raw(encode(schema)), f"schemas.{field}")
    try:
        for parts, _ in enumerate(_expand(schema, schema, field, {id(schema): 0}, 0)):
            if parts > MAX_EXPANDED_PARTS:
                raise _bad_schema(field, f"it has over {MAX_EXPANDED_PARTS:,} parts once each $ref is followed")
    except RecursionError:
        raise _bad_schema(field, "its $refs lead too deep") from None
    _compile(schema, field)


def _expand(root: JsonSchema, part: Any, field: str, above: dict[int, int], repeats: int) -> Iterator[None]:
    """Yields once per part. `above` maps each $ref target on the way here to the repeating keywords before it."""
    yield
    if isinstance(part, list):
        for entry in part:
            yield from _expand(root, entry, field, above, repeats)
    if not isinstance(part, dict):
        return
    if "$dynamicRef" in part or "$recursiveRef" in part or (part is not root and _starts_a_document(part)):
        raise _bad_schema(field, "use plain `#/...` references, without a nested $id, $dynamicRef or $recursiveRef")
    applied = {key: value for key, value in part.items() if key not in _NOT_APPLIED and isinstance(value, dict | list)}
    if _REPEATING & applied.keys() or ("$ref" in part and applied.keys() - {"required", "type"}):
        repeats += 1
    for keyword, value in applied.items():
        inner = list(value.values()) if keyword in _NAMED_PARTS and isinstance(value, dict) else value
        yield from _expand(root, inner, field, above, repeats)
    if isinstance(reference := part.get("$ref"), str):
        target = follow_reference(root, reference, field)
        if id(target) not in above:
            yield from _expand(root, target, field, {**above, id(target): repeats}, repeats)
        elif above[id(target)] != repeats or target is part:
            raise _bad_schema(field, f"`{reference}` may recur only through plain `properties` or `items`")


def _starts_a_document(part: JsonSchema) -> bool:
    return any(isinstance(name := part.get(key), str) and not name.startswith("#") for key in ("$id", "id"))


def follow_reference(root: JsonSchema, reference: str, field: str) -> Any:
    if reference != "#" and not reference.startswith("#/"):
        raise _bad_schema(field, f"`{reference[:MAX_MESSAGE]}` is outside it; only `#/...` references are followed")
    target: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise _bad_schema(field, f"`{reference[:MAX_MESSAGE]}` points at nothing") from None
    return target


def _bad_schema(field: str, reason: str) -> Invalid:
    return Invalid("invalid_schema", f"`schemas.{field}` cannot be used: {reason}.", field=f"schemas.{field}")
