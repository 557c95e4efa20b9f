"""The route for the SLA forecast."""

from litestar import get
from litestar.params import FromPath, FromQuery

from relevo.api.door import ApiCall
from relevo.monitoring.forecast import Forecast, forecast_queue


@get("/queues/{name:str}/forecast")
async def get_forecast(call: ApiCall, name: FromPath[str], robots: FromQuery[int | None] = None) -> Forecast:
    """Which deadlines will be met, when the backlog ends, and the robots it needs. `robots` asks what if."""
    return await forecast_queue(call.engine, call.caller, name, robots)


ROUTES = [get_forecast]
