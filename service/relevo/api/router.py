"""Gathers the API's routes."""

from litestar import Litestar, Router
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler

import relevo.api
from relevo.api.door import DOOR, PREFIX, provide_call, provide_page, require_token
from relevo.web.discovery import routes_by_module, routes_of
from relevo.web.fast_lane import FastRoute, fast_routes


def api_router() -> Router:
    return Router(
        PREFIX,
        route_handlers=[
            Router("/", route_handlers=handlers, tags=[name.replace("_", " ").capitalize()])
            for name, handlers in routes_by_module(relevo.api, "ROUTES").items()
        ],
        guards=[require_token],
        dependencies={"call": Provide(provide_call), "page": Provide(provide_page)},
        security=[{"token": []}],
    )


def root_routes() -> list[HTTPRouteHandler]:
    return routes_of(relevo.api, "ROOT_ROUTES")


def api_fast_routes(app: Litestar) -> list[FastRoute]:
    return fast_routes(app, DOOR, PREFIX)
