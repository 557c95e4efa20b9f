"""Actions on one item, a selection or a whole filter: a dialog that counts them first, then the verdicts."""

from collections import defaultdict
from typing import Any, cast

from litestar import Response, post

from relevo.base.documents import convert
from relevo.base.errors import Invalid
from relevo.base.fields import Id
from relevo.base.paging import MAX_LIMIT, PageRequest
from relevo.base.wording import plural
from relevo.console.data_fields import NO_DATA, TypedField, changes_of, data_fields
from relevo.console.door import SignedIn, done
from relevo.items.reading import get_item
from relevo.queues.catalog import open_queue
from relevo.review.bulk import ItemVerdict, act_on_items
from relevo.review.bulk_actions import AnyBulkAction, BulkAction
from relevo.review.reviewing import list_reviewers

# Values that an action cannot do without, until its dialog has asked for them.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "edit": {"set_data": {}},
    "prioritize": {"priority": "critical"},
    "defer": {"defer_until": None},
    "assign": {"reviewer": None},
}
_DONE = {
    "retry": "Retried {}.",
    "edit": "Corrected {}.",
    "prioritize": "Changed the priority of {}.",
    "defer": "Changed the start of {}.",
    "delete": "Deleted {}.",
    "stop": "Asked {} to stop.",
    "settle": "Settled {}.",
    "assign": "Changed the reviewer of {}.",
    "mark": "Marked {}.",
}


def _action(form: dict[str, Any]) -> BulkAction:
    """Ticked rows come before the list's filter."""
    if "ids" in form:
        form = {name: value for name, value in form.items() if name not in ("filter", "queue")}
    shape = cast(type[BulkAction], AnyBulkAction)
    return convert(_DEFAULTS.get(str(form.get("action")), {}) | form, shape)


@post("/item-actions/dialog", status_code=200)
async def ask_about_action(visit: SignedIn) -> Response[str]:
    engine, caller, form = visit.engine, visit.caller, await visit.form()
    example_id = convert(form.pop("example", None), cast(type[int], Id | None))
    if form.get("action") == "settle" and "filter" in form:  # An unknown outcome is settled only by name.
        form["filter"] = f"({form['filter']}) and not outcome_unknown"
    action = _action(form | {"dry_run": True})
    count = (await act_on_items(engine, caller, action)).count
    example = await get_item(engine, caller, example_id) if example_id else None
    fields, reviewers = [], []
    if name := str(form.get("queue", "")):
        queue = await open_queue(engine, caller, name, action.permission())
        fields = data_fields(example.data if example else NO_DATA, queue.settings.schemas.data)
        if form["action"] == "assign":
            reviewers = (await list_reviewers(engine, caller, name, PageRequest(MAX_LIMIT))).items
    context = {"count": count, "example": example, "fields": fields, "reviewers": reviewers}
    return visit.page("items/action.html", name=form["action"], action=action, **context)


@post("/item-actions", status_code=200)
async def act(visit: SignedIn) -> Response[str]:
    form = await visit.form()
    if changes := changes_of(convert(form.pop("fields", []), list[TypedField]), visit.timezone.key):
        form["set_data"] = changes
    report = await act_on_items(visit.engine, visit.caller, _action(form))
    summary = _DONE[form["action"]].format(plural(report.done, "item"))
    if not report.refused:
        return done(summary)
    refusals = defaultdict[str | None, list[ItemVerdict]](list)
    for verdict in report.results:
        if not verdict.ok:
            refusals[verdict.code].append(verdict)
    if not report.done:  # The dialog stays, with what was typed.
        detail = report.results[0].detail or ""
        for field in (f"data.{name}" for name in changes):
            if detail.startswith(f"`{field}`"):
                raise Invalid("nothing_changed", f"{detail.rstrip('.')}. Nothing was changed.", field=field)
        raise Invalid("nothing_changed", f"Nothing was changed. {detail}")
    return visit.page("items/verdicts.html", summary=summary, report=report, refusals=refusals.values())


ROUTES = [ask_about_action, act]
