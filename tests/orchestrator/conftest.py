import pytest

from tests.orchestrator.door import Door


@pytest.fixture
def door(service):
    return Door(service.admin, service.url)
