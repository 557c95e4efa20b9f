"""The API's reference, at /docs. The page makes no request outside the service."""

from importlib.resources import files

from litestar import MediaType, get

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Relevo API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/static/vendor/swagger-ui/swagger-ui.css">
<main id="api"></main>
<script src="/static/vendor/swagger-ui/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "/docs/openapi.json", dom_id: "#api", docExpansion: "none", validatorUrl: null})</script>
</html>
"""


@get("/docs", media_type=MediaType.HTML, include_in_schema=False)
async def page() -> str:
    return _PAGE


@get("/docs/openapi.json", media_type=MediaType.JSON, include_in_schema=False)
async def document() -> bytes:
    """The published file: making it afresh would take a second copy of every route."""
    return files("relevo.schemas").joinpath("openapi.json").read_bytes()


ROOT_ROUTES = [page, document]
