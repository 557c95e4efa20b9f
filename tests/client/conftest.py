import pytest

from relevo_client import AsyncClient, Client


@pytest.fixture
async def client(service):
    """A blocking client on a robot's token. Call it in a thread: the service shares the test's event loop."""
    with Client(service.url, (await service.robot("blocking")).token) as blocking:
        yield blocking


@pytest.fixture
async def async_client(service):
    async with AsyncClient(service.url, (await service.robot("awaiting")).token) as awaiting:
        yield awaiting
