"""The HTTP API, under /api/v1. Each module in here that has a `ROUTES` list is served."""
