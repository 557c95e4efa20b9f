from tests.access.table import Route, thing


@thing
async def batch(world):
    return (await world.admin.bulk([{"data": {}}], await world.get("queue")))["batch_id"]


ROUTES = [
    Route("POST /queues/{queue}/uploads", "items.create", content="Reference,City\nA,Lugo\n"),
    Route("GET /queues/{queue}/template", "queues.view"),
    Route("GET /queues/{queue}/batches", "items.view"),
    Route("GET /batches/{batch}", "items.view"),
    Route("GET /batches/{batch}/results", "items.view"),
    Route("POST /batches/{batch}/cancel", "items.delete"),
    Route("GET /items/export", "items.view", lists="{reference}"),
    Route("GET /items/export?queue={queue}", "items.view"),
]
