"""Exporting the configuration, and applying a file after a dry run."""

from litestar import Response, get, post
from litestar.params import FromQuery

from relevo.base.documents import Body, convert
from relevo.base.wording import plural
from relevo.config import applying
from relevo.console.door import SignedIn, done
from relevo.web.files import saved_as


class ConfigurationText(Body):
    text: str


@get("/admin/configuration")
async def configuration_page(visit: SignedIn) -> Response[str]:
    visit.caller.require_admin()
    return visit.page("admin/configuration.html")


@get("/admin/configuration/export")
async def export_configuration(visit: SignedIn) -> Response[str]:
    text = await applying.export_configuration(visit.engine, visit.caller)
    headers = saved_as("relevo.yaml")
    return Response(text, media_type="application/yaml", headers=headers)


@post("/admin/configuration")
async def apply_configuration(visit: SignedIn, dry_run: FromQuery[bool] = True) -> Response[str]:
    text = convert(await visit.form(), ConfigurationText).text
    applied = await applying.apply_configuration(visit.engine, visit.caller, text.encode(), dry_run)
    if dry_run:
        # The values before and after are raw JSON until they are read back.
        return visit.page("admin/dry_run.html", applied=convert(applied, applying.Applied))
    return done(f"{plural(len(applied.changes), 'change')} applied.")


ROUTES = [configuration_page, export_configuration, apply_configuration]
