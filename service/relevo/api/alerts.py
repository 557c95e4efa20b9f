"""Routes for destinations, alert rules and deliveries."""

from typing import Any

from litestar import delete, get, patch, post
from litestar.params import FromPath, JSONBody

from relevo.alerts import deliveries, destinations, rules, trials
from relevo.alerts.channels import Destination, DestinationDraft
from relevo.alerts.definition import Rule, RuleDraft
from relevo.alerts.deliveries import Delivery
from relevo.alerts.trials import TrialRequest
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page


@post("/destinations")
async def create_destination(call: ApiCall, data: JSONBody[DestinationDraft]) -> Destination:
    """Add a place to send alerts to. For admins; its secrets are never shown again."""
    return await destinations.create_destination(call.engine, call.caller, data)


@get("/destinations")
async def list_destinations(call: ApiCall, page: Paging) -> Page[Destination]:
    return await destinations.list_destinations(call.engine, call.caller, page)


@get("/destinations/{name:str}")
async def get_destination(call: ApiCall, name: FromPath[str]) -> Destination:
    return await destinations.get_destination(call.engine, call.caller, name)


@patch("/destinations/{name:str}")
async def edit_destination(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Any]]) -> Destination:
    """A JSON Merge Patch. A secret that it leaves out is kept."""
    return await destinations.patch_destination(call.engine, call.caller, name, call.body)


@delete("/destinations/{name:str}")
async def delete_destination(call: ApiCall, name: FromPath[str]) -> None:
    await destinations.delete_destination(call.engine, call.caller, name)


@post("/destinations/{name:str}/test", status_code=200)
async def try_destination(call: ApiCall, name: FromPath[str], data: JSONBody[TrialRequest]) -> Page[Delivery]:
    """Send a test message now, and say how that went."""
    return await trials.try_destination(call.engine, call.caller, name, data)


@post("/alert-rules")
async def create_alert_rule(call: ApiCall, data: JSONBody[RuleDraft]) -> Rule:
    """Watch a queue or a schedule."""
    return await rules.create_rule(call.engine, call.caller, data)


@get("/alert-rules")
async def list_alert_rules(call: ApiCall, page: Paging) -> Page[Rule]:
    return await rules.list_rules(call.engine, call.caller, page)


@get("/alert-rules/{name:str}")
async def get_alert_rule(call: ApiCall, name: FromPath[str]) -> Rule:
    return await rules.get_rule(call.engine, call.caller, name)


@patch("/alert-rules/{name:str}")
async def edit_alert_rule(call: ApiCall, name: FromPath[str], data: JSONBody[dict[str, Any]]) -> Rule:
    """A JSON Merge Patch."""
    return await rules.patch_rule(call.engine, call.caller, name, call.body)


@delete("/alert-rules/{name:str}")
async def delete_alert_rule(call: ApiCall, name: FromPath[str]) -> None:
    await rules.delete_rule(call.engine, call.caller, name)


@post("/alert-rules/{name:str}/test", status_code=200)
async def try_alert_rule(call: ApiCall, name: FromPath[str]) -> Page[Delivery]:
    """Send a test message to everyone whom the rule would tell, and say how that went."""
    return await trials.try_rule(call.engine, call.caller, name)


@get("/deliveries")
async def list_deliveries(call: ApiCall, page: Paging) -> Page[Delivery]:
    """The alerts that were sent, are waiting or were given up, newest first."""
    return await deliveries.list_deliveries(call.engine, call.caller, page)


@post("/deliveries/{delivery_id:int}/retry", status_code=200)
async def retry_delivery(call: ApiCall, delivery_id: FromPath[int]) -> Delivery:
    """Try again now, even after it was given up."""
    return await deliveries.retry_delivery(call.engine, call.caller, delivery_id)


ROUTES = [
    *(create_destination, list_destinations, get_destination, edit_destination, delete_destination, try_destination),
    *(create_alert_rule, list_alert_rules, get_alert_rule, edit_alert_rule, delete_alert_rule, try_alert_rule),
    *(list_deliveries, retry_delivery),
]
