"""The home page."""

from litestar import Response, get

from relevo.console.door import SignedIn


@get("/")
async def home(visit: SignedIn) -> Response[str]:
    return visit.page("home.html")


ROUTES = [home]
