"""Decodes a handler's `data` strictly and straight from the bytes, which keeps users' JSON as they sent it."""

from typing import Any, cast

from litestar import Request
from litestar._parsers import parse_url_encoded_form_data
from litestar.datastructures import FormMultiDict
from litestar.handlers import HTTPRouteHandler

from relevo.base.documents import decode, with_halves_escaped
from relevo.base.errors import TooLarge

DEFAULT_BODY_BYTES = 4 * 1024 * 1024
READ_WHOLE = "relevo.read_whole"  # Marks a scope whose body is held in memory (see admission.py).


def decode_body(handler: HTTPRouteHandler, body: bytes) -> Any:
    assert handler.parsed_data_field
    if "carries_errors" in handler.opt:
        body = with_halves_escaped(body)  # Half a character in a robot's trace must not cost it the report.
    if body and (check_body := handler.opt.get("check_body")):
        check_body(body)
    return decode(body or b"{}", handler.parsed_data_field.annotation)


def body_too_large(limit: int | None) -> TooLarge:
    return TooLarge("too_large", f"The request's body is over this call's limit of {limit or 0:,} bytes; send less.")


class StrictRequest(Request[Any, Any, Any]):
    async def body(self) -> bytes:
        cast(dict[str, bool], self.scope)[READ_WHOLE] = True
        # Litestar would not decode an empty body, and would then miss the handler's `data`.
        return await super().body() or (b"{}" if self.route_handler.parsed_data_field else b"")

    async def form(self) -> FormMultiDict:
        try:
            return await super().form()
        finally:  # Litestar would keep the last 1,024 forms in memory, whatever their size, passwords included.
            parse_url_encoded_form_data.cache_clear()

    async def json(self) -> Any:
        return decode_body(self.route_handler, await self.body())
