from tests.access.table import Route, thing


@thing
async def attachment(world):
    path = f"/items/{await world.get('failed_item')}/attachments?name=a.txt"
    return (await world.admin.ok("POST", path, content="a"))["id"]


@thing
async def comment(world):
    return (await world.admin.ok("POST", f"/items/{await world.get('failed_item')}/comments", {"text": "a"}))["id"]


@thing
async def own_comment(world):
    statement = "UPDATE item_comments SET account_id = a.id FROM accounts a WHERE a.name = $1"
    made = await world.get("comment")
    await world.service.db.execute(statement, world.caller)
    return made


@thing
async def queue_with_failure(world):
    await world.get("failed_item")
    return await world.get("queue")


@thing
async def own_review(world):
    """The name of a queue with an item that waits for the caller's review."""
    statement = "UPDATE results SET reviewer_id = a.id, review_status = 'in_review' FROM accounts a WHERE a.name = $1"
    name = await world.get("queue_with_failure")
    await world.service.db.execute(statement, world.caller)
    return name


ROUTES = [
    Route("GET /review-requests", "items.view", lists="{own_review}"),
    Route("GET /exceptions", "items.view", lists="{queue_with_failure}"),
    Route("GET /queues/{queue}/exceptions", "items.view"),
    Route("GET /queues/{queue}/reviewers", "items.edit"),
    Route("PATCH /items/{failed_item}/review", "items.edit", {"status": "verified"}),
    Route("POST /items/{failed_item}/clone", "items.create"),
    Route("POST /items/actions", "items.delete", {"action": "delete", "queue": "{queue}", "filter": "id gt 0"}),
    Route("POST /items/actions", "items.edit", {"action": "retry", "queue": "{queue}", "filter": "id gt 0"}),
    Route("GET /items/{failed_item}/timeline", "items.view"),
    Route("GET /items/{failed_item}/logs", "items.view"),
    Route("GET /items/{failed_item}/steps", "items.view"),
    Route("POST /items/{failed_item}/attachments?name=a.txt", "items.edit", content="a"),
    Route("GET /items/{failed_item}/attachments", "items.view"),
    Route("GET /attachments/{attachment}", "items.view"),
    Route("DELETE /attachments/{attachment}", "items.delete"),
    Route("POST /items/{failed_item}/comments", "items.edit", {"text": "a"}),
    Route("GET /items/{failed_item}/comments", "items.view"),
    Route("PATCH /comments/{own_comment}", "items.edit", {"text": "b"}),
    Route("DELETE /comments/{own_comment}", "items.edit"),
]
