"""The known labels and property keys."""

from litestar import Response, get, post
from litestar.params import FromQuery

from relevo.base.documents import convert
from relevo.console.door import SignedIn, done
from relevo.queues import tag_names
from relevo.queues.tag_names import Tag, TagEdit
from relevo.queues.tags import TagKind


@get("/admin/tags")
async def tags_page(visit: SignedIn) -> Response[str]:
    page = await tag_names.list_tags(visit.engine, visit.caller, visit.paging(), None, "")
    editable = await tag_names.within_reach(visit.engine, visit.caller, "tags.edit", page.items)
    deletable = await tag_names.within_reach(visit.engine, visit.caller, "tags.delete", page.items)
    return visit.page("admin/tags.html", page=page, editable=editable, deletable=deletable)


@post("/admin/tags")
async def create_tag(visit: SignedIn) -> Response[str]:
    tag = await tag_names.create_tag(visit.engine, visit.caller, convert(await visit.form(), Tag))
    return done(f"{tag.name} is created.")


@post("/admin/tags/rename")
async def rename_tag(visit: SignedIn, kind: FromQuery[TagKind], name: FromQuery[str]) -> Response[str]:
    edit = convert(await visit.form(), TagEdit)
    await tag_names.rename_tag(visit.engine, visit.caller, Tag(kind=kind, name=name), edit)
    return done("Renamed on every queue.")


@post("/admin/tags/delete")
async def delete_tag(visit: SignedIn, kind: FromQuery[TagKind], name: FromQuery[str]) -> Response[str]:
    await tag_names.delete_tag(visit.engine, visit.caller, Tag(kind=kind, name=name))
    return done(f"{name} is removed from every queue.")


ROUTES = [tags_page, create_tag, rename_tag, delete_tag]
