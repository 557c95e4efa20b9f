"""OData's query options, and the envelopes of entities and lists."""

import re
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import parse_qsl, quote, urlencode

from relevo.base.errors import invalid_field
from relevo.base.filters.fields import Kind
from relevo.base.filters.slices import Slice, Sliced, slice_entries
from relevo.base.paging import MAX_LIMIT
from relevo.orchestrator.requests import Json, Reply, Request, Visit
from relevo.web.calls import header

MAX_SORT_KEYS = 5

_SORT_KEY = re.compile(r"\s*(\S+)(?:\s+(asc|desc))?\s*", re.IGNORECASE)
# Outside quotes: a time with no zone, or whose `+` was not escaped in the URL and so came as a space.
_LOOSE_TIME = re.compile(r"'[^']*+'|(\d{4}-\d\d-\d\dT[\d:.]++)(?![Z+-])(?: (\d\d:\d\d))?")


def slice_of(request: Visit) -> Slice:
    options = request.options
    keys = [_SORT_KEY.fullmatch(key) for key in options["$orderby"].split(",")] if options.get("$orderby") else []
    if not all(keys) or len(keys) > MAX_SORT_KEYS:
        raise invalid_field("$orderby", f"must list up to {MAX_SORT_KEYS} fields, as in `Priority, Id desc`.")
    return Slice(
        top=request.number("$top", MAX_LIMIT, most=MAX_LIMIT),
        skip=request.number("$skip", 0),
        filter=_LOOSE_TIME.sub(_with_zone, options.get("$filter", "")),
        order=[(key[1], (key[2] or "").lower() == "desc") for key in keys if key],
        counted=request.flag("$count"),
    )


def _with_zone(found: re.Match[str]) -> str:
    return f"{found[1]}+{found[2] or '00:00'}" if found[1] else found[0]


def names_in(request: Visit, option: str, offered: Collection[str]) -> list[str]:
    """The names that `$select` or `$expand` lists, rightly spelled."""
    text = request.options.get(option, "").strip()
    if not text or text == "*":
        return list(offered) if text else []
    spellings = {name.lower(): name for name in offered}
    try:
        return [spellings[name.strip().lower()] for name in text.split(",")]
    except KeyError as error:
        choices = f"it takes plain names from {', '.join(offered)}" if offered else "there is nothing to name here"
        raise invalid_field(option, f"cannot use `{error.args[0][:100]}`; {choices}.") from None


def _selected(request: Visit, entries: list[Json], expandable: Collection[str]) -> list[Json]:
    expanded = names_in(request, "$expand", expandable)
    if not entries or not (selected := names_in(request, "$select", entries[0])):
        return entries
    return [{name: entry[name] for name in (*selected, *expanded)} for entry in entries]


def _origin(request: Visit) -> str:
    return f"{request.scope['scheme']}://{(header(request.scope, b'host') or b'').decode('latin-1')}"


def entity(request: Visit, entry: Json, of: str = "", expandable: Collection[str] = ()) -> Json:
    if request.options:
        (entry,) = _selected(request, [entry], expandable)
    context = f"{_origin(request)}{request.base}/odata/$metadata#{of or request.entity}/$entity"
    return {"@odata.context": context, **entry}


def created(request: Visit, entry: Json, of: str = "", expandable: Collection[str] = ()) -> Reply:
    location = f"{_origin(request)}{quote(request.base)}/odata/{of or request.entity}({entry['Id']})"
    return Reply(201, entity(request, entry, of, expandable), [(b"location", location.encode("latin-1"))])


def listed(request: Visit, found: Sliced[Json], expandable: Collection[str] = ()) -> Json:
    reply: Json = {"@odata.context": f"{_origin(request)}{request.base}/odata/$metadata#{request.entity}"}
    if found.count is not None:
        reply["@odata.count"] = found.count
    reply["value"] = _selected(request, found.entries, expandable)
    if found.more and "$top" not in request.options:
        query = [pair for pair in parse_qsl(request.scope["query_string"].decode()) if pair[0].lower() != "$skip"]
        query.append(("$skip", str(request.number("$skip", 0) + len(found.entries))))
        reply["@odata.nextLink"] = f"{_origin(request)}{quote(request.scope['path'])}?{urlencode(query)}"
    return reply


async def short_list(request: Request, kinds: Mapping[str, Kind], entries: Sequence[Json]) -> Json:
    return listed(request, await slice_entries(request.engine.db, slice_of(request), kinds, entries))


def kinds(**names: str) -> dict[str, Kind]:
    """`kinds(number="Id ParentId", text="Name")` gives each name's kind."""
    every: tuple[Kind, ...] = ("number", "text", "uuid", "instant", "boolean")
    return {name: kind for kind in every for name in names.get(kind, "").split()}
