"""The OpenAPI documents that bench/fuzz.py draws its requests from."""

import re

import msgspec

from relevo.orchestrator import adding, annexes, folders, items, logins, queues, retention, review, work
from relevo.orchestrator.door import ROUTES

LEFT_OUT = re.compile(
    r"""\w+\ /api/v1/(destinations|alert-rules) | post\ /api/v1/(deliveries|configuration)  # They contact addresses.
      | delete\ /api/v1/(sessions|accounts) | put\ /api/v1/me/ | (patch|delete)\ /api/v1/(people|roles)  # Lock-outs.
    """,
    re.VERBOSE,
)

_QUEUES, _IDS, _DATES = ["fuzz", "sealed"], list(range(1, 9)), ["0001-01-01T00:00+14:00", "9999-12-31T23:59:59-12:00"]
# Values that mean something to the server, by the name of a parameter or a field.
KNOWN = {
    name: values
    for names, values in {
        "queue queueName": _QUEUES,
        "name Name": [*_QUEUES, "new"],
        "queues": [_QUEUES],
        "id batch_id Id QueueItemId userId ParentId": _IDS,
        "queueitemid queuedefinitionid daysno $top $skip take skip": ["1", "2"],
        "ids QueueIds ToAddFolderIds ToRemoveFolderIds": [[1], [1, 2]],
        "path folder": ["Shared", "Fuzz"],
        "timezone": ["UTC", "Europe/Madrid"],
        "start end at": ["2030-01-31T08:30", "0001-01-01", "9999-12-31T23:59"],
        "from to": ["00:00", "09:30", "23:59"],
        "times": [["02:30"], ["00:00", "23:59"]],
        "calendar": [None, "fuzz"],
        "ReleaseId ProcessScheduleId RetentionBucketId BucketId StaleRetentionAction StaleRetentionPeriod "
        "StaleRetentionBucketId FolderType ProvisionType PermissionModel FeedType ParentKey": [None],
        "SpecificDataJsonSchema OutputDataJsonSchema AnalyticsDataJsonSchema": [None, "{}", '{"type": 1}'],
        "data output analytics checkpoint SpecificContent Output Analytics": [{}, {"a": "\0"}],
        "expression": ["* * * * *", "0 0 30 2 *"],
        "DeferDate DueDate RiskSlaDate": [*_DATES, "2030-01-01"],
        "Priority Type commitType status Action RetentionAction ReferenceFilterOption jsonschematype": ["0", "1"],
        "$filter": ["Id gt 1", "Id eq null", "not (Id in (1,2))"],
        "$orderby": ["Id desc", "Id, Id"],
        "$select $expand": ["*", ""],
        "$count force": ["true"],
    }.items()
    for name in names.split()
}

_BODIES = {
    adding.add: adding.AddBody,
    adding.add_many: adding.BulkBody,
    adding.ItemData: adding.ItemData,  # Not a route's: the entries of a bulk add are read one by one.
    annexes.add_comment: annexes.CommentDto,
    annexes.put_comment: annexes.CommentDto,
    folders.create: folders.FolderDto,
    folders.put: folders.FolderDto,
    items.put: items.ItemChange,
    logins.log_in: logins.Login,
    logins.token: dict[str, str],
    queues.create: queues.QueueDto,
    queues.put: queues.QueueDto,
    queues.share: queues.Sharing,
    retention.put: retention.RetentionDto,
    review.delete_many: review.ItemsBody,
    review.set_reviewer: review.ReviewerBody,
    review.set_status: review.StatusBody,
    review.unset_reviewer: review.ItemsBody,
    work.set_progress: work.ProgressBody,
    work.set_result: work.ResultBody,
    work.start: work.StartBody,
}
_REF = "#/components/schemas/"
_FOLDER_HEADERS = ("OrganizationUnitId", "FolderKey", "FolderPath", "FolderPath-Encoded")


def api_spec(served: dict) -> dict:
    del served["components"]["schemas"]["ClaimRequest"]["properties"]["wait_seconds"]  # It would only wait.
    return served


def door_spec() -> dict:
    schemas, components = msgspec.json.schema_components(_BODIES.values(), ref_template=_REF + "{name}")
    components["BulkBody"]["properties"]["queueItems"] = {"type": "array", "items": {"$ref": f"{_REF}ItemData"}}
    bodies, paths = dict(zip(_BODIES, schemas, strict=True)), {}
    for route in ROUTES.values():
        method, name = route.call.split()
        path = ("/" if name.startswith(("api/", "identity/")) else "/odata/") + name.replace("()", "({id})")
        parameters = [{"name": option, "in": "query", "schema": {"type": "string"}} for option in sorted(route.known)]
        if "()" in name:
            parameters.append({"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}})
        if name == "QueueDefinitions":  # All routes read these alike, and a random one is nearly always refused.
            parameters += [
                {"name": f"X-UIPATH-{header}", "in": "header", "schema": {"type": "string"}}
                for header in _FOLDER_HEADERS
            ]
        operation = {"parameters": parameters, "responses": {"default": {"description": "Any"}}}
        if method in ("POST", "PUT"):
            content = {"application/json": {"schema": bodies[route.handler]}}
            operation["requestBody"] = {"required": True, "content": content}
        paths.setdefault(path, {})[method.lower()] = operation
    info = {"title": "Orchestrator door", "version": "20.0"}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": components}}


def only(spec: dict, pattern: str) -> dict:
    """Less the routes that are left out."""
    paths = {
        path: {method: operation for method, operation in methods.items() if not LEFT_OUT.match(f"{method} {path}")}
        for path, methods in spec["paths"].items()
        if re.search(pattern, path)
    }
    return spec | {"paths": {path: methods for path, methods in paths.items() if methods}}


def aimed(spec: dict, known: dict[str, list]) -> dict:
    """With known values in place of random ones, so that the other fields get past the look-ups."""

    def narrowed(name: str, schema: dict) -> dict:
        return {"enum": known[name]} if name in known else schema

    for methods in spec["paths"].values():
        for operation in methods.values():
            for parameter in operation.get("parameters", ()):
                parameter["schema"] = narrowed(parameter["name"], parameter["schema"])
    for component in spec["components"]["schemas"].values():
        for name, schema in component.get("properties", {}).items():
            component["properties"][name] = narrowed(name, schema)
    return spec
