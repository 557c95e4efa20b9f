"""Queue definitions, and their links to folders."""

from functools import partial
from typing import Annotated

from msgspec import Meta

from relevo.access.folder_index import folder_by
from relevo.access.folders import DEFAULT_FOLDER
from relevo.base.errors import NotFound, Problem, invalid_field
from relevo.base.paging import PageRequest
from relevo.config.sandbox import in_one_transaction
from relevo.orchestrator import odata
from relevo.orchestrator.bodies import Dto, read
from relevo.orchestrator.enums import SCHEMA
from relevo.orchestrator.errors import reworded_if_taken
from relevo.orchestrator.folders import show_folder
from relevo.orchestrator.queue_shape import QueueDto, applied, home_of, show_queues
from relevo.orchestrator.requests import MANY, ONE, Json, Reply, Request, Route
from relevo.queues.catalog import OpenQueue
from relevo.queues.definition import QueueDraft
from relevo.queues.in_folders import open_queue_by_id, queues_in
from relevo.queues.links import Links, delete_in_folder, link_queues, list_queue_folders, unlink_queue
from relevo.queues.manage import create_queue, edit_queue

Ids = Annotated[list[int], Meta(max_length=100)] | None

_KINDS = odata.kinds(
    number="Id MaxNumberOfRetries SlaInMinutes RiskSlaInMinutes FoldersCount OrganizationUnitId ReleaseId",
    text="Name Description OrganizationUnitFullyQualifiedName",
    uuid="Key",
    instant="CreationTime",
    boolean="AcceptAutomaticallyRetry RetryAbandonedItems EnforceUniqueReference Encrypted",
)


class Sharing(Dto):
    queue_ids: Ids = None
    to_add_folder_ids: Ids = None
    to_remove_folder_ids: Ids = None


async def _entity(request: Request, queue: OpenQueue) -> Json:
    return odata.entity(request, (await show_queues(request, [queue]))[0])


async def list_queues(request: Request) -> Json:
    return await odata.short_list(request, _KINDS, await show_queues(request, await request.queues("queues.view")))


async def list_across_folders(request: Request) -> Json:
    excluded = request.number("excludeFolderId", 0)
    queues = await queues_in(request.engine, request.caller, None, "queues.view")
    shown = await show_queues(request, [queue for queue in queues if excluded not in queue.folders])
    return await odata.short_list(request, _KINDS, shown)


async def get(request: Request) -> Json:
    return await _entity(request, await request.queue(request.key or request.number("id", 0), "queues.view"))


async def get_by_key(request: Request) -> Json:
    key = request.uuid("identifier")
    for queue in await request.queues("queues.view"):
        if queue.key == key:
            return await _entity(request, queue)
    raise NotFound("queue_not_found", f"Queue {key} does not exist.")


async def get_schema(request: Request) -> Json:
    queue = await request.queue(request.key, "queues.view")
    which = SCHEMA.read(request.options.get("jsonschematype"), "jsonSchemaType")
    schema: Json | None = getattr(queue.settings.schemas, which)
    if schema is None:
        raise NotFound("schema_not_found", f"`{queue.name}` has no {SCHEMA.names[which]}.")
    return schema


async def create(request: Request) -> Reply:
    dto = read(request.body, QueueDto)
    if dto.name is None:
        raise invalid_field("Name", "is required.")
    folder = request.folder.path if request.folder else DEFAULT_FOLDER
    draft = applied(dto, QueueDraft(name=dto.name, folder=folder, order="deadline"))
    try:
        queue = await create_queue(request.engine, request.caller, draft)
    except Problem as problem:
        raise reworded_if_taken(problem, dto.name) from None
    await request.engine.cache.refresh()
    return odata.created(request, (await show_queues(request, [await request.queue(queue.id, "queues.create")]))[0])


async def put(request: Request) -> Json:
    dto = read(request.body, QueueDto)
    if request.key and dto.id and dto.id != request.key:
        raise invalid_field("Id", "must be the one in the address.")
    queue = await request.queue(request.key or dto.id or 0, "queues.edit")
    try:
        await edit_queue(request.engine, request.caller, queue.name, partial(applied, dto))
    except Problem as problem:
        raise reworded_if_taken(problem, dto.name) from None
    return {}


async def delete(request: Request) -> None:
    queue = await request.queue(request.key, "queues.delete")
    if request.folder is None and len(queue.folders) > 1:
        raise Problem("folder_required", f"`{queue.name}` is in several folders; send a folder header to say which.")
    await delete_in_folder(
        request.engine, request.caller, queue.name, home_of(request, queue)[1], request.flag("force")
    )


async def folders_of_queue(request: Request) -> Json:
    queue = await open_queue_by_id(request.engine, request.caller, None, request.number("id"), "queues.view")
    folders = await list_queue_folders(request.engine, request.caller, queue.name, PageRequest(len(queue.folders)))
    shown = [await show_folder(request, folder) for folder in folders.items]
    return odata.entity(request, {"AccessibleFolders": shown, "TotalFoldersCount": len(queue.folders)})


async def share(request: Request) -> None:
    """All of it or none."""
    sharing, caller = read(request.body, Sharing), request.caller
    async with in_one_transaction(request.engine) as engine:
        names = [
            (await open_queue_by_id(engine, caller, None, id, "queues.view")).name for id in sharing.queue_ids or ()
        ]
        for folder_id in sharing.to_add_folder_ids or ():
            path = (await folder_by(engine, caller, folder_id)).path
            await link_queues(engine, caller, Links(folder=path, queues=names))
        for folder_id in sharing.to_remove_folder_ids or ():
            for name in names:
                await unlink_queue(engine, caller, name, (await folder_by(engine, caller, folder_id)).path)


ROUTES = [
    Route("GET QueueDefinitions", list_queues, MANY),
    Route("POST QueueDefinitions", create),
    Route("GET QueueDefinitions()", get, ONE),
    Route("PUT QueueDefinitions()", put),
    Route("DELETE QueueDefinitions()", delete, ["force"]),
    Route("GET QueueDefinitions/GetByKey", get_by_key, (*ONE, "identifier")),
    Route("GET QueueDefinitions/GetQueuesAcrossFolders", list_across_folders, (*MANY, "excludeFolderId")),
    Route("GET QueueDefinitions/GetFoldersForQueue", folders_of_queue, (*ONE, "id")),
    Route("POST QueueDefinitions/ShareToFolders", share),
    Route("GET QueueDefinitions()/GetJsonSchemaDefinition", get_schema, ["jsonSchemaType"]),
    Route("POST QueueDefinitions/CreateQueue", create),
    Route("POST QueueDefinitions/EditQueue", put),
    Route("GET QueueDefinitions/GetQueue", get, (*ONE, "id")),
]
