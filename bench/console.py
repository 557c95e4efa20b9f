"""How long each console page takes among 2,000,000 items. Run: python -m bench console [--items N]"""

import argparse
import asyncio
import random
import statistics

import httpx

from bench.planner import mixed_timing, seed_history
from bench.search import seed_items
from bench.stack import Stack, machine, running_stack
from relevo.console.door import SESSION_COOKIE

TARGET_MS = 200
SERVICES = 8
PAGES = """
    /
    /queues /new-queue /link-queues?folder=Shared
    /queues/big /queues/big?period=month /queues/big/forecast /queues/big/settings
    /queues/big/delete /queues/big/new-item /queues/big/batches
    /queues/big/items /queues/big/items?status=new /queues/big/items?status=failed
    /queues/big/items?status=in_progress /queues/big/items?reference={prefix}* /queues/big/items?reference=F-*
    /items/{item} /items/{item}/edit /items/{item}/clone /items/{item}/recording
    /search?q={reference} /search?q={prefix}&partly=true /search?q=nowhere&partly=true
    /exceptions /exceptions?queue=big /exceptions/mine /exceptions/unknown /upload?queue=big /batches/{batch}
    /schedules /schedule-dashboard /new-schedule /schedules/job-0 /schedules/job-0/edit /schedules/job-0/runs
    /schedules/job-0/events /schedules/job-0/incidents /schedules/job-0/comments /runs /runs/{run} /incidents
    /calendars /new-calendar /calendars/office
    /planner /planner?view=month /planner/hot-spots /planner/schedules/job-0 /planner/schedules/job-0/reschedule
    /admin/people /admin/people/admin /admin/robots /admin/folders /admin/roles /admin/tags /admin/audit
    /admin/configuration /admin/alerts /admin/new-alert /admin/destinations /admin/deliveries /account
"""


def furnish(stack: Stack, schedules: int) -> dict[str, object]:
    """Adds the rest to a service whose queue `big` has failed items, and gives what the pages' addresses need."""
    stack.admin.patch("/queues/big", json={"sla": {"seconds": 86_400}}).raise_for_status()
    stack.post("/queues", {"name": "jobs"})
    stack.post("/calendars", {"name": "office", "country": "ES"})
    rng = random.Random(1)
    for number in range(schedules):
        timing = mixed_timing(rng) | {"timezone": "Europe/Madrid"}
        services = [{"name": f"service {rng.randrange(SERVICES)}"}]
        stack.post("/schedules", {"name": f"job-{number}", "queue": "jobs", "timing": timing, "services": services})
    asyncio.run(seed_history(stack.database_url))
    upload = stack.admin.post("/queues/big/uploads", files={"file": ("rows.csv", b"amount\n" + b"1\n" * 1_000)})
    failed = stack.admin.get("/queues/big/items", params={"status": "failed", "limit": 1}).json()["items"][0]
    return {
        "item": failed["id"],
        "reference": failed["reference"],
        "prefix": failed["reference"][:-2],
        "batch": upload.raise_for_status().json()["batch_id"],
        "run": stack.admin.get("/runs").json()["items"][0]["id"],
    }


def signed_in(stack: Stack) -> httpx.Client:
    cookies = {SESSION_COOKIE: stack.admin_token}
    return httpx.Client(base_url=stack.url, cookies=cookies, follow_redirects=True, trust_env=False, timeout=60)


def p95_ms(console: httpx.Client, path: str, times: int) -> float:
    console.get(path).raise_for_status()  # Its template is compiled once in a server's life.
    taken = [console.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(times)]
    return statistics.quantiles(taken, n=20, method="inclusive")[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2_000_000)
    parser.add_argument("--schedules", type=int, default=30)
    parser.add_argument("--times", type=int, default=10, help="requests per page")
    options = parser.parse_args()
    with running_stack() as stack:
        seed_items(stack, "big", options.items)
        names, figures = furnish(stack, options.schedules), []
        print(f"{options.items:,} items, {options.schedules} schedules; {machine()}; p95 of {options.times}")
        with signed_in(stack) as console:
            for path in PAGES.format(**names).split():
                figures.append(p95_ms(console, path, options.times))
                print(f"{path:<52}{figures[-1]:8.1f} ms{'  OVER' if figures[-1] >= TARGET_MS else ''}", flush=True)
        print(f"Slowest: {max(figures):.1f} ms (target: under {TARGET_MS})")


if __name__ == "__main__":
    main()
