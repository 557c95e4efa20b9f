"""Alert rules, and the log of what they sent."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from relevo.alerts import deliveries, rules, trials
from relevo.alerts.definition import KINDS, RuleDraft
from relevo.alerts.destinations import list_destinations
from relevo.base.documents import convert, encode
from relevo.base.errors import invalid_field
from relevo.base.filters import quoted
from relevo.console.choices import all_pages
from relevo.console.door import SignedIn, Visit, done
from relevo.console.item_rights import queues_with
from relevo.schedules.catalog import visible_schedules

LIST = "/admin/alerts"


@get(LIST)
async def rules_page(visit: SignedIn) -> Response[str]:
    return visit.page("admin/rules.html", page=await rules.list_rules(visit.engine, visit.caller, visit.paging()))


@get("/admin/new-alert")
async def new_rule_page(
    visit: SignedIn, queue: FromQuery[str | None] = None, schedule: FromQuery[str | None] = None
) -> Response[str]:
    visit.caller.require("monitoring.create", visit.caller.permissions, "any folder")
    blank = RuleDraft(name="", when="final_failure", queue=queue, schedule=schedule, destinations=[])
    return await _form_page(visit, rule=blank, is_new=True)


@post("/admin/new-alert")
async def create_rule(visit: SignedIn) -> Response[str]:
    rule = await rules.create_rule(visit.engine, visit.caller, await _draft(visit))
    return done(f"The rule {rule.name} is created.", LIST)


@get(LIST + "/{name:str}")
async def rule_page(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    rule = await rules.get_rule(visit.engine, visit.caller, name)
    may = await rules.rights_over(visit.engine, visit.caller, rule)
    return await _form_page(visit, rule=rule, may=may, is_new=False)


@post(LIST + "/{name:str}")
async def edit_rule(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await rules.patch_rule(visit.engine, visit.caller, name, encode(await _draft(visit)))
    return done("Saved.", LIST)


@post(LIST + "/{name:str}/delete")
async def delete_rule(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await rules.delete_rule(visit.engine, visit.caller, name)
    return done(f"The rule {name} is deleted.", LIST)


@post(LIST + "/{name:str}/test")
async def try_rule(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    return visit.page("admin/trial.html", page=await trials.try_rule(visit.engine, visit.caller, name))


@get("/admin/deliveries")
async def deliveries_page(visit: SignedIn, status: FromQuery[str] = "", rule: FromQuery[str] = "") -> Response[str]:
    wanted = " and ".join(f"{name} eq {quoted(text)}" for name, text in (("status", status), ("rule", rule)) if text)
    page = await deliveries.list_deliveries(visit.engine, visit.caller, visit.paging(wanted))
    retriable = await deliveries.retriable(visit.engine, visit.caller, [each.id for each in page.items])
    return visit.page("admin/deliveries.html", page=page, retriable=retriable, status=status, rule=rule)


@post("/admin/deliveries/{delivery_id:int}/retry")
async def retry_delivery(visit: SignedIn, delivery_id: FromPath[int]) -> Response[str]:
    await deliveries.retry_delivery(visit.engine, visit.caller, delivery_id)
    return done("It is being sent again.")


async def _draft(visit: Visit) -> RuleDraft:
    form = await visit.form()
    form.pop("subject", None)  # It only chooses which of the fields `queue` and `schedule` is sent.
    if "destinations" not in form:
        raise invalid_field("destinations", "needs at least one tick.")
    return convert(form, RuleDraft)


async def _form_page(visit: Visit, **context: Any) -> Response[str]:
    return visit.page(
        "admin/rule.html",
        kinds=KINDS,
        queues=list(await queues_with(visit, "queues.view")),
        schedules=[each.name for each in await visible_schedules(visit.engine, visit.caller, "schedules.view")],
        destinations=await all_pages(visit, list_destinations),
        **context,
    )


ROUTES = [
    *(rules_page, new_rule_page, create_rule, rule_page, edit_rule, delete_rule, try_rule),
    *(deliveries_page, retry_delivery),
]
