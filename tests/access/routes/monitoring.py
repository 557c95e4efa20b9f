from tests.access.table import Route

ROUTES = [
    Route("GET /queues/{queue}/forecast", "monitoring.view"),
]
