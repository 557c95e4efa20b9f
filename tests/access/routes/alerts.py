from tests.access.table import ADMIN, Route, thing

RULE = {"name": "{new_name}", "queue": "{queue}", "when": "final_failure", "destinations": ["{destination}"]}
HOOK = {"name": "{new_name}", "channel": "webhook", "url": "{hook_url}", "secret": "sixteen characters"}


@thing
async def hook_url(world):
    """The service under test itself, which refuses what is posted there."""
    return f"{world.service.url}/health/live"


@thing
async def destination(world):
    return (await world.admin.ok("POST", "/destinations", await world.fill(HOOK) | {"name": world.new_name()}))["name"]


@thing
async def alert_rule(world):
    return (await world.admin.ok("POST", "/alert-rules", await world.fill(RULE) | {"name": world.new_name()}))["name"]


@thing
async def delivery(world):
    return (await world.admin.ok("POST", f"/alert-rules/{await world.get('alert_rule')}/test"))["items"][0]["id"]


@thing
async def delivered_rule(world):
    await world.get("delivery")
    return await world.get("alert_rule")


ROUTES = [
    Route("POST /destinations", ADMIN, HOOK),
    Route("GET /destinations", "monitoring.view", in_any_folder=True),
    Route("GET /destinations/{destination}", "monitoring.view", in_any_folder=True),
    Route("PATCH /destinations/{destination}", ADMIN, {"name": "{new_name}"}),
    Route("DELETE /destinations/{destination}", ADMIN),
    Route("POST /destinations/{destination}/test", ADMIN, {}),
    Route("POST /alert-rules", "monitoring.create", RULE),
    Route("GET /alert-rules", "monitoring.view", lists="{alert_rule}"),
    Route("GET /alert-rules/{alert_rule}", "monitoring.view", seen_with="monitoring.view"),
    Route("PATCH /alert-rules/{alert_rule}", "monitoring.edit", {"enabled": False}, seen_with="monitoring.view"),
    Route("DELETE /alert-rules/{alert_rule}", "monitoring.delete", seen_with="monitoring.view"),
    Route("POST /alert-rules/{alert_rule}/test", "monitoring.edit", seen_with="monitoring.view"),
    Route("GET /deliveries", "monitoring.view", lists="{delivered_rule}"),
    Route("POST /deliveries/{delivery}/retry", "monitoring.edit", seen_with="monitoring.view"),
]
