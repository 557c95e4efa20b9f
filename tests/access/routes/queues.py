from tests.access.table import ADMIN, FOLDER, MEMBER, Route, thing


@thing
async def second_folder(world):
    """A folder that the queue is linked into."""
    path = await world.get("subfolder")
    await world.admin.ok("PUT", f"/queues/{await world.get('queue')}/folders/{path}")
    return path


@thing
async def unused_label(world):
    return (await world.admin.ok("POST", "/tags", {"kind": "label", "name": world.new_name()}))["name"]


ROUTES = [
    Route("POST /folders", ADMIN, {"path": "{folder}/{new_name}"}),
    Route("GET /folders", MEMBER, lists=FOLDER),
    Route("GET /folders/{folder}", MEMBER),
    Route("PATCH /folders/{subfolder}", ADMIN, {"description": "x"}),
    Route("DELETE /folders/{subfolder}", ADMIN),
    Route("POST /queues", "queues.create", {"name": "{new_name}", "folder": FOLDER}),
    Route("GET /queues", "queues.view", lists="{queue}"),
    Route("GET /queues/{queue}", "queues.view"),
    Route("PATCH /queues/{queue}", "queues.edit", {"paused": True}),
    Route("DELETE /queues/{queue}", "queues.delete"),
    Route("DELETE /queues/{queue}?folder={folder}", "queues.delete"),
    Route("GET /queues/{queue}/folders", "queues.view"),
    Route("PUT /queues/{queue}/folders", "queues.create", {"folders": [FOLDER, "{subfolder}"]}),
    Route("PUT /queues/{queue}/folders/{subfolder}", "queues.create"),
    Route("DELETE /queues/{queue}/folders/{second_folder}", "queues.delete"),
    Route("POST /links", "queues.create", {"folder": "{subfolder}", "queues": ["{queue}"]}),
    Route("PATCH /queues/{queue}/tags", "queues.edit", {"add_labels": ["{unused_label}"]}),
    Route("GET /queues/{queue}/properties", "queues.view"),
    Route("GET /tags", "tags.view", in_any_folder=True),
    Route("GET /tags/values?key=team", "tags.view", in_any_folder=True),
    Route("POST /tags", "tags.create", {"kind": "label", "name": "{new_name}"}, in_any_folder=True),
    Route("PATCH /tags?kind=label&name={unused_label}", "tags.edit", {"name": "{new_name}"}, in_any_folder=True),
    Route("DELETE /tags?kind=label&name={unused_label}", "tags.delete", in_any_folder=True),
]
