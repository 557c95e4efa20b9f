import asyncio
from collections import Counter


async def test_counts_are_exact_after_every_transition(service, admin):
    await admin.queue(retry={"max_retries": 1, "abandoned": True, "never_codes": ["final"]})
    await admin.queue("other")

    async def check(result=None):
        listed = Counter(item["status"] for item in await admin.items())
        counts = await admin.ok("GET", "/queues/q/counts")
        assert {name: n for name, n in counts.items() if n} == {"queue": "q", "total": listed.total(), **listed}
        return result

    async def claim():
        return await check(await admin.claim())

    await check(await admin.bulk([{"data": {}}] * 7))
    await check(await admin.report(await claim()))
    await check(await admin.fail(business := await claim(), "business"))
    await check(await admin.fail(await claim()))
    await check(await admin.report(await claim(), "postponed", defer_until="2999-01-01T00:00:00Z"))
    await check(await service.expire(late := await claim()))
    await admin.refused(409, "POST", f"/items/{late['id']}/result", {"lease": late["lease"], "outcome": "successful"})
    await check()
    stopped = await claim()
    await check(await admin.ok("POST", f"/items/{stopped['id']}/stop"))
    await check(await admin.fail(stopped))
    await check(await admin.ok("POST", f"/items/{stopped['id']}/settle", {"resolution": "done"}))
    await check(await admin.ok("POST", f"/items/{business['id']}/retry"))
    for item_id in (1, 2, 4, 4):
        await check(await admin.ok("DELETE", f"/items/{item_id}"))

    async def work():
        await admin.add()
        await admin.report(await admin.claim(wait_seconds=10))

    await check(await asyncio.gather(*(work() for _ in range(20))))
    await check(await service.feed_is_read())

    minutes = (await admin.ok("GET", "/queues/q/counts/minutes"))["items"]
    totals = {name: sum(minute[name] for minute in minutes) for name in minutes[0].keys() - {"minute", "work_seconds"}}
    assert totals == {
        "added": 30, "claimed": 26, "postponed": 1, "application_errors": 3, "business_errors": 1,
        "successful": 21, "failed": 2, "abandoned": 1, "retried": 3, "deleted": 3,
    }  # fmt: skip
    assert (await admin.ok("GET", "/queues/q/counts/minutes", params={"to": "2020-01-01T00:00:00Z"}))["items"] == []
    assert [(row["queue"], row["total"]) for row in (await admin.ok("GET", "/counts"))["items"]] == [
        ("other", 0),
        ("q", 30),
    ]
