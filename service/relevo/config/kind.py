"""One kind of object in a configuration file, and the file's shape, which follows from the kinds."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any, Generic, TypeVar

import msgspec

import relevo.config
from relevo.access.callers import Caller
from relevo.base.documents import Body
from relevo.items.engine import Engine

Entry = TypeVar("Entry", bound=Body)


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[Entry]):
    """`export` and `save` call ordinary capabilities: the engine that they get keeps them in one transaction."""

    section: str  # The key in the file.
    order: int  # Lower goes first: folders 10, roles 20, queues 30.
    entry: type[Entry]
    export: Callable[[Engine, Caller], Awaitable[list[Entry]]]  # All that the caller sees.
    # Given the wanted entry and the current one, if any. It is not called when they are equal.
    save: Callable[[Engine, Caller, Entry, Entry | None], Awaitable[object]]
    # Where exporting all is costly: just enough of the current state to compare these entries with.
    export_like: Callable[[Engine, Caller, list[Entry]], Awaitable[list[Entry]]] | None = None
    export_without_properties: Callable[[Engine, Caller], Awaitable[list[Entry]]] | None = None
    name: Callable[[Entry], str] = attrgetter("name")
    arrange: Callable[[list[Entry]], list[Entry]] = list  # Puts entries after those that they refer to.
    # The secrets that an entry would change in an existing object. No export shows them, so no comparison can.
    changed_secrets: Callable[[Engine, Caller, Entry], Awaitable[list[str]]] | None = None


@cache
def kinds() -> list[Kind[Any]]:
    names = [module.name for module in pkgutil.iter_modules(relevo.config.__path__)]
    modules = [importlib.import_module(f"relevo.config.{name}") for name in names]
    return sorted((module.KIND for module in modules if hasattr(module, "KIND")), key=attrgetter("order"))


@cache
def file_shape() -> type[msgspec.Struct]:
    sections: list[Any] = [(kind.section, list[kind.entry], []) for kind in kinds()]  # type: ignore[name-defined]
    return msgspec.defstruct("Configuration", sections, bases=(Body,), namespace={"__doc__": "For `relevo apply`."})


def file_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(file_shape())}


def entry_of(shape: type[Entry], shown: object, **others: object) -> Entry:
    """The fields of `shown` that `shape` has."""
    return shape(**{name: getattr(shown, name) for name in shape.__struct_fields__ if name not in others}, **others)
