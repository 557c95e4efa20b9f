"""The configuration that the rows add up to, and the list of what it leaves out."""

from dataclasses import dataclass, field
from typing import Any

from relevo.access.folders import DEFAULT_FOLDER
from relevo.base.errors import invalid_field
from relevo.base.fields import check_name, name_key
from relevo.orchestrator.importing.exports import Row

MAX_NAME = 100
Entry = dict[str, Any]


@dataclass
class Plan:
    queues: dict[str, Entry] = field(default_factory=dict)  # By name key, as are the schedules.
    schedules: dict[str, Entry] = field(default_factory=dict)
    # The name that each queue and process goes by here, by the keys of its folder and its old name.
    queue_names: dict[tuple[str, str], str] = field(default_factory=dict)
    process_queues: dict[tuple[str, str], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, row: Row, text: str) -> None:
        self.notes.append(f"{row.place} ({row.text('Name')}): {text}")

    def configuration(self) -> dict[str, list[Entry]]:
        folders = {name_key(queue["folder"]): queue["folder"] for queue in self.queues.values()}
        sections = {
            "folders": [{"path": path} for key, path in sorted(folders.items()) if key != name_key(DEFAULT_FOLDER)],
            "queues": list(self.queues.values()),
            "schedules": list(self.schedules.values()),
        }
        return {name: entries for name, entries in sections.items() if entries}


def folder_of(row: Row) -> str:
    r"""`Orch1:\Finance\AP` is `Finance/AP`: the drive stands for the tenant."""
    names = [name.strip() for name in row.text("Path").replace("\\", "/").split("/")]
    names = [name for name in names[names[0].endswith(":") :] if name]
    for name in names:
        check_name(name, "Path")
    return "/".join(names) or DEFAULT_FOLDER


def name_in(row: Row, column: str) -> str:
    name = row.text(column)
    if not name or len(name) > MAX_NAME:
        raise invalid_field(column, f"must have 1 to {MAX_NAME} characters.")
    check_name(name, column)
    return name


def free_name(name: str, folder: str, taken: dict[str, Entry]) -> str:
    """Orchestrator's names need only differ within a folder, and Relevo's must differ everywhere."""
    suffixes = ["", f" ({folder.rpartition('/')[2][:40]})", *(f" ({number})" for number in range(2, len(taken) + 3))]
    names = (name[: MAX_NAME - len(suffix)] + suffix for suffix in suffixes)
    return next(candidate for candidate in names if name_key(candidate) not in taken)
