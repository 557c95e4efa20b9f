"""A form's answer that cannot be fetched again, such as a new token."""

from typing import Any

from litestar import Response

from relevo.console.door import Visit


def shown_once(visit: Visit, template: str, **context: Any) -> Response[str]:
    """As a dialog, whichever form asked."""
    response = visit.page(template, **context)
    response.set_header("HX-Retarget", "#modal")
    return response
