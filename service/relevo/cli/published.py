"""The files in schemas/, made from the structs. `make schemas` writes them, and a test keeps them current."""

import sys
from pathlib import Path

import msgspec

from relevo.api.openapi import openapi_document
from relevo.config.kind import file_schema
from relevo.items.drafts import ItemDraft
from relevo.queues.definition import QueueDraft
from relevo.schedules.definition import ScheduleDraft

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def published_files() -> dict[str, bytes]:
    shapes = {"queue": QueueDraft, "item": ItemDraft, "schedule": ScheduleDraft}
    documents = {f"{name}.schema.json": DIALECT | msgspec.json.schema(shape) for name, shape in shapes.items()}
    documents |= {"configuration.schema.json": DIALECT | file_schema(), "openapi.json": openapi_document()}
    return {name: msgspec.json.format(msgspec.json.encode(each), indent=1) + b"\n" for name, each in documents.items()}


if __name__ == "__main__":
    for name, content in published_files().items():
        Path(sys.argv[1], name).write_bytes(content)
