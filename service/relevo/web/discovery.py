"""Finds a door's routes, so that a new module needs no registration."""

import importlib
import pkgutil
from types import ModuleType

from litestar.handlers import HTTPRouteHandler


def routes_by_module(door: ModuleType, listed_in: str) -> dict[str, list[HTTPRouteHandler]]:
    names = [module.name for module in pkgutil.iter_modules(door.__path__)]
    modules = {name: importlib.import_module(f"{door.__name__}.{name}") for name in names}
    return {name: getattr(module, listed_in) for name, module in modules.items() if hasattr(module, listed_in)}


def routes_of(door: ModuleType, listed_in: str) -> list[HTTPRouteHandler]:
    return [handler for handlers in routes_by_module(door, listed_in).values() for handler in handlers]
