from relevo.queues.catalog import queue_by_id
from relevo.retention.archives import write_archive
from tests.access.table import Route, thing


@thing
async def archive(world):
    engine, item_id = world.service.engine, await world.get("failed_item")
    queue = await queue_by_id(engine, await engine.db.fetchval("SELECT queue_id FROM items WHERE id = $1", item_id))
    async with engine.db.transaction() as conn:
        await write_archive(engine, conn, queue, [item_id])
        return await conn.fetchval("SELECT max(id) FROM archives")


ROUTES = [
    Route("GET /queues/{queue}/archives", "items.view"),
    Route("GET /queues/{queue}/archives/{archive}", "items.view"),
]
