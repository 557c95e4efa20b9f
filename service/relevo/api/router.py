"""Gathers the API's routes."""

import importlib
import pkgutil

from litestar import Litestar, Router
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler

import relevo.api
from relevo.api.door import DOOR, PREFIX, provide_call, provide_page, require_token
from relevo.web.fast_lane import FastRoute, fast_routes


def _handlers(listed_in: str) -> dict[str, list[HTTPRouteHandler]]:
    names = [module.name for module in pkgutil.iter_modules(relevo.api.__path__)]
    modules = {name: importlib.import_module(f"relevo.api.{name}") for name in names}
    return {name: getattr(module, listed_in) for name, module in modules.items() if hasattr(module, listed_in)}


def api_router() -> Router:
    return Router(
        PREFIX,
        route_handlers=[
            Router("/", route_handlers=handlers, tags=[name.replace("_", " ").capitalize()])
            for name, handlers in _handlers("ROUTES").items()
        ],
        guards=[require_token],
        dependencies={"call": Provide(provide_call), "page": Provide(provide_page)},
        security=[{"token": []}],
    )


def root_routes() -> list[HTTPRouteHandler]:
    return [handler for handlers in _handlers("ROOT_ROUTES").values() for handler in handlers]


def api_fast_routes(app: Litestar) -> list[FastRoute]:
    return fast_routes(app, DOOR, PREFIX)
