"""A row of exported queues."""

from msgspec import to_builtins

from relevo.base.documents import convert
from relevo.base.errors import Invalid
from relevo.base.fields import name_key
from relevo.orchestrator.enums import SCHEMA
from relevo.orchestrator.importing.exports import Row
from relevo.orchestrator.importing.plan import Plan, folder_of, free_name, name_in
from relevo.orchestrator.queue_shape import QueueDto, applied
from relevo.queues.definition import QueueDraft
from relevo.queues.user_schemas import check_schema

_FLAGS = ("AcceptAutomaticallyRetry", "RetryAbandonedItems", "EnforceUniqueReference", "Encrypted")
_NUMBERS = ("MaxNumberOfRetries", "SlaInMinutes", "RiskSlaInMinutes", "RetentionPeriod")
_TEXTS = ("Description", "RetentionAction", *SCHEMA.names.values())


def import_queue(plan: Plan, row: Row) -> None:
    folder, old_name = folder_of(row), name_in(row, "Name")
    place = name_key(folder), name_key(old_name)
    if place in plan.queue_names:
        raise Invalid("repeated", "An earlier row has this queue; remove one of them.")
    name = free_name(old_name, folder, plan.queues)
    given = {
        **{column: row.flag(column) for column in _FLAGS},
        **{column: row.number(column) for column in _NUMBERS},
        **{column: row.text(column) or None for column in _TEXTS},
        "Tags": [_tag(text) for text in row.text("Tags").split(",") if text.strip()],
    }
    draft = applied(convert(given, QueueDto), QueueDraft(name=name, folder=folder, order="deadline"))
    for field in SCHEMA.names:
        if schema := getattr(draft.schemas, field):
            check_schema(schema, field)
    defaults = to_builtins(QueueDraft(name=""))
    settings = {key: value for key, value in to_builtins(draft).items() if value != defaults[key]}
    plan.queues[name_key(name)] = {"name": name, "folder": folder, **settings}
    plan.queue_names[place] = name
    if name != old_name:
        plan.note(
            row, f"named `{name}`, as another folder has a queue of this name. If they are one queue, use `links`."
        )
    if row.text("StaleRetentionAction").lower() not in ("", "none"):
        days = row.text("StaleRetentionPeriod")
        plan.note(row, f"waiting items are kept, and not removed after {days} days.")
    row.text("StaleRetentionPeriod")


def _tag(text: str) -> dict[str, str | None]:
    name, sign, value = text.partition("=")
    return {"Name": name.strip(), "Value": value.strip() if sign else None}
