"""Takes apart the paths and queries that Orchestrator's clients write."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple
from urllib.parse import parse_qsl

from litestar import Litestar

from relevo.base.errors import NotFound, Problem, invalid_field

_PATH = re.compile(
    r"""(?P<base>(?:/(?P<org>[^/]+)/[^/]+)??(?P<marker>/orchestrator_)?)/+
        (?: odata(?:/(?P<odata>.*))? | (?P<api>api/(?:account|status|folders)/\w+)/? )
      | (?:/[^/]+){0,3}?/identity_?/connect/token/?""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_RESOURCE = re.compile(r"(\w+)(?:\(([0-9]{1,18})L?\)|\(\))?(?:/(?:\w+\.)*(\w+)(?:\((.*)\))?)?/?")
_ARGUMENT = re.compile(r"\s*+(\w+)\s*+=\s*+(?:[\w.]*'([^']*)'|([^'\s]*))\s*")


class Target(NamedTuple):
    base: str
    name: str  # As in a Route's call, without the method. A path that cannot be read stays as it is.
    entity: str = ""
    key: int = 0
    arguments: str | None = None


def target_finder(app: Litestar) -> Callable[[str], Target | None]:
    taken = {route.path.split("/")[1] for route in app.routes}
    return lambda path: None if path.startswith("/api/v1/") else target_of(path, taken)


def target_of(path: str, taken: Collection[str]) -> Target | None:
    """None for a path that is not this door's. `taken` are first segments that other doors use.

    So `/queues/x/odata` is the console's, and an organisation named `queues` needs the `orchestrator_` segment.
    """
    found = _PATH.fullmatch(path)
    if found is None or (found["org"] in taken and not found["marker"]):
        return None
    if found["base"] is None:
        return Target("", "identity/connect/token")
    if found["api"]:
        return Target(found["base"], found["api"])
    resource = _RESOURCE.fullmatch(found["odata"] or "")
    if resource is None:
        return Target(found["base"], f"odata/{found['odata'] or ''}")
    entity, key, operation, arguments = resource.groups()
    name = f"{entity}{'()' if key else ''}/{operation}" if operation else f"{entity}()" if key else entity
    return Target(found["base"], name, entity, int(key or 0), arguments)


def options_of(target: Target, query: bytes, known: Collection[str]) -> dict[str, str]:
    if not query and not target.arguments:
        return {}
    try:
        pairs = parse_qsl(query.decode(), errors="strict", keep_blank_values=True)
    except UnicodeError:
        raise Problem("invalid_query", "The query is not UTF-8; encode it as UTF-8.") from None
    for argument in target.arguments.split(",") if target.arguments else ():
        if not (found := _ARGUMENT.fullmatch(argument)):
            raise Problem("invalid_query", f"The argument `{argument[:100]}` must be written as name=value.")
        pairs.append((found[1], found[2] or found[3] or ""))
    options = {}
    for name, value in pairs:
        if name.lower() not in known:
            offered = f"it takes {', '.join(sorted(known))}" if known else "it takes none"
            raise invalid_field(name[:100], f"is not an option that Relevo serves on this call; {offered}.")
        if name.lower() in options:
            raise invalid_field(name, "is given twice; give it once.")
        options[name.lower()] = value
    return options


def not_served(method: str, target: Target) -> NotFound:
    return NotFound(
        "not_served",
        f"Relevo does not serve `{method} {target.name[:200]}`. It serves Orchestrator's queues, items, comments, "
        "events, processing records, retention and folders; a key in parentheses is a number.",
    )
