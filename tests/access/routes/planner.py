from tests.access.table import Route

ROUTES = [
    Route("GET /planner", "schedules.view", in_any_folder=True),
    Route("GET /planner/export?date=2052-01-01", "schedules.view", in_any_folder=True),
    Route("GET /planner/suggestions/{schedule}", "schedules.view"),
]
