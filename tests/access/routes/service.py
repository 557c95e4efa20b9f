from tests.access.table import ADMIN, PUBLIC, Route
from tests.conftest import MASTER_KEY

ROUTES = [
    Route("GET /health/live", PUBLIC, prefix=""),
    Route("GET /health/ready", PUBLIC, prefix=""),
    Route("GET /docs", PUBLIC, prefix=""),
    Route("GET /docs/openapi.json", PUBLIC, prefix=""),
    Route("GET /audit", ADMIN),
    Route("GET /audit/export", ADMIN),
    Route("PUT /master-key", ADMIN, {"current_key": MASTER_KEY, "new_key": "A" * 43 + "="}),
    Route("GET /configuration", "queues.view", lists="{queue}"),
    Route("POST /configuration", "queues.create", content="queues:\n- name: {new_name}\n  folder: {folder}"),
    Route("POST /configuration", ADMIN, content="folders:\n- path: {new_name}"),
]
