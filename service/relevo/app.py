"""Assembly: the database, the doors and the background duties."""

import asyncio
import faulthandler
import gc
import multiprocessing
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from litestar import Litestar, Response
from litestar.datastructures import State
from litestar.static_files import create_static_files_router
from litestar.types import ASGIApp

from relevo.access.bootstrap import ensure_admin_tokens
from relevo.access.setup_links import SetupLink, first_start_link
from relevo.alerts import background as alerts
from relevo.api.door import PREFIX, refuse, render_failure
from relevo.api.router import api_fast_routes, api_router, root_routes
from relevo.base.database import open_database
from relevo.base.duties import Duty, DutyRunner
from relevo.base.errors import StartupError
from relevo.base.keys import unlock_service_key
from relevo.base.logs import configure_logging, log
from relevo.base.migrate import migrate
from relevo.base.settings import Settings, read_settings
from relevo.console.door import AnyRequest, show_failure
from relevo.console.router import console_router
from relevo.items import background as items
from relevo.items.engine import Engine, open_engine
from relevo.items.feed import FeedReader, consume_feed, reread_feed
from relevo.items.tokenless.work import TokenlessWork
from relevo.monitoring import background as monitoring
from relevo.orchestrator.door import with_orchestrator
from relevo.orchestrator.errors import refusal_for
from relevo.retention import background as retention
from relevo.review import background as review
from relevo.schedules import background as schedules
from relevo.uploads import background as uploads
from relevo.web.admission import Admission
from relevo.web.bodies import DEFAULT_BODY_BYTES, StrictRequest
from relevo.web.fast_lane import with_fast_lane

STATIC = Path(__file__).parent / "static"
FEATURES = (schedules, uploads, review, retention, monitoring, alerts)
FEED_READERS: list[FeedReader] = [reader for feature in FEATURES for reader in feature.FEED_READERS]
DUTIES: list[Duty[Engine]] = [
    *items.DUTIES,
    Duty("read the feed", 0.4, partial(consume_feed, FEED_READERS)),
    Duty("reread the feed", 1, partial(reread_feed, FEED_READERS), vital=False),
    *(duty for feature in FEATURES for duty in feature.DUTIES),
]


async def prepare_database(settings: Settings) -> SetupLink | None:
    """Everything that can stop a start, done before any worker begins. Gives a link while no admin has a password."""
    assert settings.database_url
    try:
        async with open_database(settings.database_url, 1) as db:
            await migrate(db)
            await unlock_service_key(db, settings)
            await ensure_admin_tokens(db, settings)
            return await first_start_link(db)
    except StartupError:
        raise
    except Exception as error:
        raise StartupError(f"Cannot set up the database: {type(error).__name__}: {error}") from error


@asynccontextmanager
async def run_engine(app: Litestar) -> AsyncIterator[None]:
    async with open_engine(app.state.settings) as engine:
        app.state.engine, app.state.duties = engine, DutyRunner(DUTIES)
        app.state.tokenless = TokenlessWork(engine)
        async with app.state.duties.running(engine):
            yield


def _render_failure(request: AnyRequest, error: Exception) -> Response[Any]:
    is_browser = "text/html" in request.headers.get("accept", "") and not request.url.path.startswith(PREFIX)
    return show_failure(request, error) if is_browser else render_failure(request, error)


def create_litestar(settings: Settings) -> Litestar:
    return Litestar(
        route_handlers=[
            api_router(),
            *root_routes(),
            console_router(),
            create_static_files_router("/static", [STATIC]),
        ],
        state=State({"settings": settings}),
        lifespan=[run_engine],
        request_class=StrictRequest,
        request_max_body_size=DEFAULT_BODY_BYTES,
        exception_handlers={Exception: _render_failure},
        logging_config=None,
        openapi_config=None,  # See api/openapi.py.
    )


def with_fast_routes(app: Litestar) -> ASGIApp:
    doors = with_fast_lane(with_orchestrator(app), lambda: app.state["engine"], api_fast_routes(app))
    return Admission(doors, refusal_for(app, refuse))


def create_worker() -> ASGIApp:
    """What each server process runs. `relevo serve` has prepared the database and set the environment."""
    settings = read_settings()
    configure_logging(settings.log_level)
    app = create_litestar(settings)
    app.on_startup.append(_tend_process)
    return with_fast_routes(app)


async def _tend_process(app: Litestar) -> None:
    loop = asyncio.get_running_loop()
    faulthandler.enable()  # With the line below, only SIGKILL ends a server and leaves nothing in its log.

    def begin_to_stop(received: signal.Signals) -> None:
        log.info("stopping", signal=received.name)
        app.state.engine.wakeups.close()  # Uvicorn waits for requests before it stops, waiting claims included.

    for number in (signal.SIGTERM, signal.SIGINT):
        uvicorns = signal.getsignal(number)

        def stop(number: int, frame: object, uvicorns: object = uvicorns) -> None:
            loop.call_soon_threadsafe(begin_to_stop, signal.Signals(number))
            if callable(uvicorns):
                uvicorns(number, frame)

        signal.signal(number, stop)

    if supervisor := multiprocessing.parent_process():  # A worker must not outlive a `kill -9` of its supervisor.

        def orphaned() -> None:
            loop.remove_reader(supervisor.sentinel)
            os.kill(os.getpid(), signal.SIGTERM)

        loop.add_reader(supervisor.sentinel, orphaned)

    # Start-up's objects live for ever; looking them over in every collection would stall requests.
    gc.freeze()
    gc.set_threshold(20_000)
