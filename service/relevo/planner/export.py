"""Makes the planner's PDF off the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

from relevo.access.callers import Caller
from relevo.base.store import Store
from relevo.planner.views import View, make_plans

# One at a time: documents share the loaded font, which is not safe across threads.
_printer = ThreadPoolExecutor(1, "planner-pdf")


async def export_pdf(store: Store, caller: Caller, view: View) -> bytes:
    plans = await make_plans(store, caller, view)

    def draw() -> bytes:
        from relevo.planner.pdf import draw_pdf

        return draw_pdf(plans, datetime.now(ZoneInfo(view.timezone)))

    return await asyncio.get_running_loop().run_in_executor(_printer, draw)
