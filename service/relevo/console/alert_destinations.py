"""The places that alerts are sent to."""

from litestar import Response, get, post
from litestar.params import FromPath

from relevo.alerts import destinations, trials
from relevo.alerts.channels import RECIPIENTS, SECRETS, SETTINGS, DestinationDraft
from relevo.alerts.trials import TrialRequest
from relevo.base.documents import convert, encode
from relevo.console.door import SignedIn, done
from relevo.console.shown_once import shown_once

LIST = "/admin/destinations"


@get(LIST)
async def destinations_page(visit: SignedIn) -> Response[str]:
    page = await destinations.list_destinations(visit.engine, visit.caller, visit.paging())
    return visit.page("admin/destinations.html", page=page, settings=SETTINGS, secrets=SECRETS, recipients=RECIPIENTS)


@post(LIST)
async def create_destination(visit: SignedIn) -> Response[str]:
    draft = convert(await visit.form(), DestinationDraft)
    await destinations.create_destination(visit.engine, visit.caller, draft)
    return done(f"{draft.name} is added. Send a test to check it.")


@post(LIST + "/{name:str}")
async def edit_destination(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    """An empty field clears its setting, but keeps a secret, which the form never shows."""
    form = await visit.form()
    cleared = [setting for setting in DestinationDraft.__struct_fields__ if setting not in (*SECRETS, "channel")]
    if "username" not in form:
        cleared.append("password")
    await destinations.patch_destination(visit.engine, visit.caller, name, encode(dict.fromkeys(cleared) | form))
    return done("Saved.")


@post(LIST + "/{name:str}/delete")
async def delete_destination(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    await destinations.delete_destination(visit.engine, visit.caller, name)
    return done(f"{name} is deleted.")


@post(LIST + "/{name:str}/test")
async def try_destination(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    request = convert(await visit.form(), TrialRequest)
    page = await trials.try_destination(visit.engine, visit.caller, name, request)
    return shown_once(visit, "admin/trial.html", page=page)


ROUTES = [destinations_page, create_destination, edit_destination, delete_destination, try_destination]
