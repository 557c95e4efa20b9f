import pytest


@pytest.fixture
def person(service):
    """Makes a person with a role in a folder, and gives their client."""

    async def make(name, role="reviewer", folder="Shared"):
        await service.admin.ok("POST", "/people", {"name": name, "grants": [{"role": role, "folder": folder}]})
        return service.client((await service.admin.ok("POST", f"/accounts/{name}/tokens", {"name": "test"}))["token"])

    return make
