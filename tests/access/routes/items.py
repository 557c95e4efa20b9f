from tests.access.table import Route, thing


@thing
async def reference(world):
    """Of the waiting item."""
    return (await world.admin.item({"id": await world.get("waiting_item")}))["reference"]


@thing
async def waiting_item(world):
    return (await world.admin.add(await world.get("queue"), reference=world.new_name()))["id"]


async def claimed(world):
    queue, name = await world.get("queue"), world.new_name()
    await world.admin.add(queue, reference=name)
    return await world.admin.claim(queue, reference=name)


@thing
async def held(world):
    return await claimed(world)


@thing
async def running_item(world):
    return (await world.get("held"))["id"]


@thing
async def lease(world):
    return (await world.get("held"))["lease"]


@thing
async def failed_item(world):
    item = await claimed(world)
    await world.admin.fail(item)
    return item["id"]


ROUTES = [
    Route("POST /queues/{queue}/items", "items.create", {"data": {}}),
    Route("POST /queues/{queue}/items/bulk", "items.create", {"items": [{"data": {}}]}),
    Route("POST /claims", "work", {"queues": ["{queue}"]}),
    Route("POST /items/{running_item}/result", "work", {"lease": "{lease}", "outcome": "successful"}),
    Route("POST /items/{running_item}/heartbeat", "work", {"lease": "{lease}"}),
    Route("GET /items/{waiting_item}", "items.view"),
    Route("GET /items/{waiting_item}/chain", "items.view"),
    Route("PATCH /items/{waiting_item}", "items.edit", {"priority": "low"}),
    Route("DELETE /items/{waiting_item}", "items.delete"),
    Route("POST /items/{failed_item}/retry", "items.edit"),
    Route("POST /items/{running_item}/stop", "items.edit"),
    Route("POST /items/{failed_item}/settle", "items.edit", {"resolution": "done"}),
    Route("GET /queues/{queue}/items", "items.view"),
    Route("GET /items", "items.view", lists="{reference}"),
    Route("GET /items/count?queue={queue}", "items.view"),
    Route("GET /counts", "queues.view", lists="{queue}"),
    Route("GET /queues/{queue}/counts", "queues.view"),
    Route("GET /queues/{queue}/counts/minutes", "queues.view"),
]
