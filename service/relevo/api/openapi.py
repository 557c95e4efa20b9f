"""The OpenAPI document. Litestar describes the routes; msgspec, which does the decoding, describes the bodies."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
from litestar import Litestar
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, Schema, SecurityScheme
from litestar.plugins import OpenAPISchemaPlugin
from litestar.typing import FieldDefinition

from relevo.api.door import ProblemDocument
from relevo.api.router import api_router, root_routes

_PLACEHOLDER = "msgspec type "
_DESCRIPTION = (
    "Work queues and a scheduler for software robots. Times are RFC 3339, unknown fields are refused, "
    "PATCH is JSON Merge Patch, and errors are application/problem+json with a stable `code`."
)


class _LeaveToMsgspec(OpenAPISchemaPlugin):
    def __init__(self) -> None:
        self.shapes: list[Any] = [ProblemDocument]

    def is_plugin_supported_field(self, field_definition: FieldDefinition) -> bool:
        shape = field_definition.origin or field_definition.annotation
        return isinstance(shape, type) and issubclass(shape, msgspec.Struct | msgspec.Raw)

    def to_openapi_schema(self, field_definition: FieldDefinition, schema_creator: object) -> Schema:
        self.shapes.append(field_definition.annotation)
        return Schema(pattern=f"{_PLACEHOLDER}{len(self.shapes) - 1}")


@cache
def openapi_document() -> dict[str, Any]:
    plugin = _LeaveToMsgspec()
    config = OpenAPIConfig(
        title="Relevo",
        version=version("relevo"),
        description=_DESCRIPTION,
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: f"{handler.fn.__module__.rpartition('.')[2]}.{handler.handler_name}",
        components=Components(security_schemes={"token": SecurityScheme(type="http", scheme="bearer")}),
    )
    app = Litestar([api_router(), *root_routes()], openapi_config=config, plugins=[plugin], logging_config=None)
    outline = app.openapi_schema.to_schema()
    schemas, components = msgspec.json.schema_components(plugin.shapes, ref_template="#/components/schemas/{name}")
    document: dict[str, Any] = _fill_in(outline, schemas)
    document["components"]["schemas"] |= sorted(components.items())  # Their order varies from run to run.
    refusal = {"description": "A refusal", "content": {"application/problem+json": {"schema": schemas[0]}}}
    for path in document["paths"].values():
        for operation in path.values():
            operation["summary"] = operation["operationId"].partition(".")[2].replace("_", " ").capitalize()
            operation["responses"].pop("400", None)
            operation["responses"]["default"] = refusal
    return document


def _fill_in(part: Any, schemas: tuple[dict[str, Any], ...]) -> Any:
    if isinstance(part, list):
        return [_fill_in(entry, schemas) for entry in part]
    if not isinstance(part, dict):
        return part
    for value in part.values():
        if isinstance(value, str) and value.startswith(_PLACEHOLDER):
            return schemas[int(value.removeprefix(_PLACEHOLDER))]
    return {key: _fill_in(value, schemas) for key, value in part.items()}
