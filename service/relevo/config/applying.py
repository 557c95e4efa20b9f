"""Writes the configuration out as a file, and makes it match one."""

import asyncio
from contextlib import suppress
from typing import Any, Literal

import msgspec

from relevo.access.audit import audit
from relevo.access.authentication import refreshed
from relevo.access.callers import Caller
from relevo.base.documents import convert, encode
from relevo.base.errors import Invalid, Problem
from relevo.base.fields import name_key
from relevo.config.kind import Kind, file_shape, kinds
from relevo.config.sandbox import in_one_transaction
from relevo.config.yaml_text import read_yaml, write_yaml
from relevo.items.engine import Engine

# A plan made while a table was small reads all of it, even as this transaction makes it large.
_BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; DISCARD PLANS"


class Difference(msgspec.Struct):
    before: Any
    after: Any


class Change(msgspec.Struct):
    section: str
    name: str
    action: Literal["create", "update"]
    fields: dict[str, Difference] = {}


class Applied(msgspec.Struct):
    dry_run: bool
    changes: list[Change] = []
    unchanged: int = 0


class _Undo(Exception):
    pass


async def export_configuration(engine: Engine, caller: Caller, properties: bool = True) -> str:
    """All that the caller sees, as YAML."""
    async with in_one_transaction(engine) as inside:
        await inside.db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        sections = {}
        for kind in kinds():
            export = kind.export if properties else kind.export_without_properties or kind.export
            sections[kind.section] = await export(inside, caller)
    return await asyncio.to_thread(_write, sections)


async def apply_configuration(engine: Engine, caller: Caller, text: bytes, dry_run: bool) -> Applied:
    """All of the file or none of it. A dry run does the same work and undoes it, so it meets the same refusals."""
    typed, wanted = await asyncio.to_thread(_read, text)
    applied = Applied(dry_run)
    with suppress(_Undo):
        async with in_one_transaction(engine) as inside:
            await inside.db.execute("SELECT FROM config_version FOR UPDATE")
            await inside.db.execute(_BY_INDEX)
            for kind in kinds():
                if entries := getattr(wanted, kind.section):
                    caller = await refreshed(inside, caller)  # New folders bring new permissions.
                    await _apply_section(inside, caller, kind, entries, typed[kind.section], applied)
            if dry_run or not applied.changes:
                raise _Undo
            async with inside.db.connection() as conn:
                await audit(conn, caller, "configuration.apply", "configuration", changes=len(applied.changes))
    await engine.cache.refresh()
    return applied


def _write(sections: dict[str, list[Any]]) -> str:
    def as_written(entry: object) -> dict[str, msgspec.Raw]:
        members = _members(entry)
        if getattr(entry, "paused", None) is False:
            del members["paused"]  # Applied later, it would resume what somebody has paused since.
        return {key: members[key] for key in ("name", "folder", "links") if key in members} | members

    return write_yaml({section: list(map(as_written, entries)) for section, entries in sections.items()})


def _read(text: bytes) -> tuple[dict[str, Any], Any]:
    typed = read_yaml(text, file_shape())
    return typed, convert(typed, file_shape())


async def _apply_section(
    engine: Engine, caller: Caller, kind: Kind[Any], entries: list[Any], typed: list[dict[str, Any]], applied: Applied
) -> None:
    async def by_name() -> dict[str, Any]:
        await engine.cache.refresh()
        found = await (kind.export_like(engine, caller, entries) if kind.export_like else kind.export(engine, caller))
        return {name_key(kind.name(entry)): entry for entry in found}

    positions: dict[str, int] = {}
    for position, entry in enumerate(entries):
        if positions.setdefault(name_key(kind.name(entry)), position) != position:
            where = f"{kind.section}[{position}]"
            raise Invalid("invalid_field", f"`{where}`: `{kind.name(entry)}` is in the file twice.", field=where)
    before = await by_name()
    secrets: dict[str, list[str]] = {}
    for entry in kind.arrange(entries):
        key = name_key(kind.name(entry))
        current, position = before.get(key), positions[key]
        try:
            # A key that the file leaves out keeps its value.
            wanted = entry if current is None else convert(_members(current) | typed[position], kind.entry)
            if encode(wanted) != encode(current):
                await engine.cache.refresh()
                if current is not None and kind.changed_secrets:
                    secrets[key] = await kind.changed_secrets(engine, caller, wanted)
                await kind.save(engine, caller, wanted, current)
        except Problem as problem:
            where = f"{kind.section}[{position}]"
            problem.detail = f"`{where}` ({kind.name(entry)}): {problem.detail}"
            problem.extra["field"] = ".".join(filter(None, [where, problem.extra.get("field")]))
            raise
    for key, after in (await by_name()).items():
        if key not in before:
            applied.changes.append(Change(kind.section, kind.name(after), "create"))
        elif encode(after) != encode(before[key]) or secrets.get(key):
            old, new = _members(before[key]), _members(after)
            fields = {name: Difference(old.get(name), new.get(name)) for name in old | new}
            changed = {name: each for name, each in fields.items() if each.before != each.after}
            changed |= dict.fromkeys(secrets.get(key, ()), Difference("(secret)", "(new secret)"))
            applied.changes.append(Change(kind.section, kind.name(after), "update", changed))
        else:
            applied.unchanged += key in positions


def _members(entry: object) -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(encode(entry), type=dict[str, msgspec.Raw])
