from tests.access.table import Route, thing

_INCIDENT = """
    INSERT INTO incidents (schedule_id, opened_at, failed, missed, last_at)
    SELECT id, now(), 1, 0, now() FROM schedules WHERE name = $1 RETURNING id
"""


@thing
async def incident(world):
    return await world.service.db.fetchval(_INCIDENT, await world.get("schedule"))


@thing
async def troubled_schedule(world):
    await world.get("incident")
    return await world.get("schedule")


@thing
async def schedule_comment(world):
    return (await world.admin.ok("POST", f"/schedules/{await world.get('schedule')}/comments", {"text": "a"}))["id"]


@thing
async def working_robot(world):
    name = world.new_name()
    await world.get("waiting_item")
    await (await world.service.robot(name, folders=[await world.get("folder")])).claim(await world.get("queue"))
    return name


ROUTES = [
    Route("GET /metrics", "monitoring.view", lists="{queue}", prefix=""),
    Route("GET /monitoring/queues", "monitoring.view", lists="{queue}"),
    Route("GET /monitoring/robots", "monitoring.view", lists="{working_robot}"),
    Route("GET /monitoring/attention", "schedules.view", lists="{troubled_schedule}"),
    Route("GET /monitoring/schedules", "schedules.view", lists="{schedule}"),
    Route("GET /monitoring/schedules?schedule={schedule}", "schedules.view"),
    Route("GET /incidents", "schedules.view", lists="{troubled_schedule}"),
    Route("POST /incidents/{incident}/resolve", "monitoring.edit", seen_with="schedules.view"),
    Route("GET /queues/{queue}/forecast", "monitoring.view"),
    Route("GET /queues/{queue}/status", "monitoring.view"),
    Route("GET /queues/{queue}/history", "monitoring.view"),
    Route("GET /queues/{queue}/errors", "monitoring.view"),
    Route("POST /queues/{queue}/errors/dismiss", "monitoring.edit", {"through": 1}),
    Route("GET /items/{waiting_item}/why-waiting", "items.view"),
    Route("POST /schedules/{schedule}/comments", "monitoring.create", {"text": "a"}),
    Route("GET /schedules/{schedule}/comments", "schedules.view"),
    Route("DELETE /schedules/{schedule}/comments/{schedule_comment}", "monitoring.delete"),
]
