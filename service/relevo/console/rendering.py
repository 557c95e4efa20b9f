"""Templates, and the filters that they share. Everything is escaped unless it is Markup."""

import re
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from litestar import MediaType, Request, Response
from markupsafe import Markup

from relevo.base.documents import encode
from relevo.base.durations import exact_duration, rough_duration
from relevo.base.wording import plural

_NOTHING = Markup('<span class="muted">–</span>')


def html(template: str, request: Request[Any, Any, Any], **context: Any) -> Response[str]:
    def url_with(**changes: object) -> str:
        """This page's address with some query parameters changed; None removes one. Paging starts again."""
        query = {**request.query_params, "cursor": None, **changes}
        return "?" + urlencode({name: value for name, value in query.items() if value not in (None, "")})

    defaults = {"visit": None, "caller": None, "request": request, "query": request.query_params, "url_with": url_with}
    return Response(
        _templates().get_template(template).render(defaults | context), media_type=MediaType.HTML, status_code=200
    )


def duration(seconds: float | None) -> str:
    return _NOTHING if seconds is None else rough_duration(seconds)


def when(instant: datetime | None, style: str = "absolute") -> Markup:
    """console.js rewrites it in the viewer's zone: `absolute`, `relative` (3 min ago) or `clock`."""
    if instant is None:
        return _NOTHING
    utc = instant.astimezone(UTC)
    return Markup('<time datetime="{}" data-style="{}">{}</time>').format(
        utc.isoformat(), style, f"{utc:%Y-%m-%d %H:%M} UTC"
    )


def local_input(instant: datetime | None, timezone: tzinfo) -> str:
    """The value of a datetime-local input."""
    return f"{instant.astimezone(timezone):%Y-%m-%dT%H:%M:%S}" if instant else ""


def pretty_json(value: object) -> str:
    return msgspec.json.format(encode(value), indent=2).decode()


def segment(name: object) -> str:
    """A name as one part of a URL's path."""
    return quote(str(name), safe="")


def percent(share: float | None) -> str:
    """Never rounded up to all, or down to none."""
    if share is None:
        return _NOTHING
    if 0.99 < share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{max(share, 0.001):.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def in_prose(message: str) -> str:
    """The service's messages mark names and values with backticks, which a page shows as quotes."""
    return re.sub("`([^`]*)`", r"“\1”", message)


def words(name: str | None) -> str:
    """`in_progress` as `In progress`."""
    return (name or "").replace("_", " ").capitalize()


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("relevo.console"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        each.__name__: each
        for each in (
            duration,
            exact_duration,
            when,
            local_input,
            pretty_json,
            segment,
            plural,
            percent,
            in_prose,
            words,
        )
    }
    templates.filters["number"] = lambda value: _NOTHING if value is None else f"{value:,.0f}"
    return templates
