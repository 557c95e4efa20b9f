"""Robots and producers for Relevo. `Client` blocks; `AsyncClient` is the same for asyncio."""

from relevo_client.client import AsyncClient, Client
from relevo_client.errors import ApplicationError, BatchRefused, BusinessError, Interrupted, RelevoError, Unreachable
from relevo_client.item import AsyncItem, Item

__all__ = [
    "ApplicationError",
    "AsyncClient",
    "AsyncItem",
    "BatchRefused",
    "BusinessError",
    "Client",
    "Interrupted",
    "Item",
    "RelevoError",
    "Unreachable",
]
