"""Commands to copy, which work as they stand once RELEVO_TOKEN is set."""

import shlex

from relevo.base.documents import encode
from relevo.console.door import Visit
from relevo.console.rendering import segment
from relevo.queues.definition import Queue

_SAMPLES: dict[str, object] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


def site_address(visit: Visit) -> str:
    """The browser's own word for it where there is one, since a proxy may have taken HTTPS off."""
    return visit.request.headers.get("origin") or str(visit.request.base_url).rstrip("/")


def call_to_create_queue(visit: Visit) -> str:
    return _curl(visit, "/queues", {"name": "invoices"})


def call_to_add_item(visit: Visit, queue: Queue) -> str:
    schema = queue.schemas.data or {}
    fields = schema.get("properties", {})
    data = {name: _sample(fields.get(name)) for name in schema.get("required", [])}
    return _curl(visit, f"/queues/{segment(queue.name)}/items", {"reference": "first", "data": data})


def command_to_work(visit: Visit, queue: Queue) -> str:
    return f"RELEVO_URL={shlex.quote(site_address(visit))} relevo-robot {shlex.quote(queue.name)} -- ./your-program"


def _sample(field: object) -> object:
    if not isinstance(field, dict):
        return "text"
    return next(iter(field.get("enum", ())), _SAMPLES.get(str(field.get("type")), "text"))


def _curl(visit: Visit, path: str, body: object) -> str:
    return (
        f"curl {shlex.quote(f'{site_address(visit)}/api/v1{path}')} \\\n"
        '  -H "Authorization: Bearer $RELEVO_TOKEN" \\\n'
        '  -H "Content-Type: application/json" \\\n'
        f"  -d {shlex.quote(encode(body).decode())}"
    )
