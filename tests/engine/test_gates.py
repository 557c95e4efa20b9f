import asyncio

from tests.support.service import eventually


async def test_a_group_waits_for_its_retry_while_others_go_on(admin):
    await admin.queue(retry={"backoff": {"delay_seconds": 3600}})
    await admin.add(group="K", reference="K1")
    await admin.fail(await admin.claim())
    await admin.add(group="K", reference="K2", priority="critical")
    await admin.add(group="L", reference="L1")
    assert (await admin.claim(limit=3))["reference"] == "L1"


async def test_retried_items_of_a_group_go_one_at_a_time_in_their_order(admin):
    await admin.queue()
    await admin.bulk([{"data": {}, "group": "K", "reference": f"K{n}"} for n in (1, 2, 3, 4)])
    failed = []
    for _ in range(3):
        failed.append(await admin.claim(limit=3))
        await admin.fail(failed[-1])
    for item in reversed(failed):
        await admin.ok("POST", f"/items/{item['id']}/retry")
    for expected in ("K1", "K2", "K3", "K4"):
        replies = await asyncio.gather(*(admin.ask() for _ in range(3)))
        (item,) = [item for reply in replies for item in reply["items"]]
        assert item["reference"] == expected
        await admin.report(item)


async def test_deleting_the_head_of_a_group_lets_the_next_go(admin):
    await admin.queue()
    head = await admin.add(group="K", defer_until="2090-01-01T00:00:00Z")
    second = await admin.add(group="K")
    assert (await admin.ask())["items"] == []
    await admin.ok("DELETE", f"/items/{head['id']}")
    assert (await admin.claim())["id"] == second["id"]


async def test_busy_groups_keep_their_order_under_many_robots_and_producers(admin):
    await admin.queue(retry={"max_retries": 1})
    done, running = {group: [] for group in "abcd"}, set()

    async def produce(group):
        for n in range(25):
            await admin.add(data={"group": group, "n": n}, group=group)

    async def work():
        while sum(map(len, done.values())) < 100:
            for item in (await admin.ask(wait_seconds=0.2))["items"]:
                group, n = item["data"].values()
                assert group not in running
                running.add(group)
                await asyncio.sleep(0.001)
                running.remove(group)
                if n % 3 == 0 and item["retry_number"] == 0:
                    await admin.fail(item)
                else:
                    done[group].append(n)
                    await admin.report(item)

    async with asyncio.timeout(100):
        await asyncio.gather(*map(produce, done), *(work() for _ in range(8)))
    assert all(numbers == list(range(25)) for numbers in done.values())


async def put_behind(service, item, *gates):
    await service.db.execute("UPDATE items SET gates = $2 WHERE id = $1", item["id"], gates)
    await service.db.execute("SELECT requeue($1)", [item["id"]])


async def test_a_shared_gate_lets_one_through_and_goes_to_the_queue_that_asks(service, admin):
    await service.db.execute("INSERT INTO gates VALUES ('lock', 1)")
    for name in ("unattended", "attended"):
        await admin.queue(name)
        await put_behind(service, await admin.add(name), "lock")
    item = await admin.claim("attended")
    assert (await admin.ask("unattended"))["idle"]["reason"] == "blocked"
    await admin.report(item)
    assert (await admin.claim("unattended"))["queue"] == "unattended"


async def test_closing_a_gate_takes_its_items_out_of_the_line(service, admin):
    await admin.queue()
    await put_behind(service, await admin.add(), "window")
    await service.db.execute("INSERT INTO gates (name, closes_at) VALUES ('window', now())")
    assert (await admin.ask())["idle"]["reason"] == "blocked"
    await service.db.execute("UPDATE gates SET open = true, closes_at = NULL; SELECT admit_at_gates('{window}')")
    assert len((await admin.ask())["items"]) == 1


async def test_the_breaker_trips_probes_with_different_items_and_resumes(service, admin):
    await admin.queue(breaker={"failures": 2, "probe_seconds": 3600})
    await admin.bulk([{"data": {}}] * 5)
    for _ in range(2):
        await admin.fail(await admin.claim())
    assert (await admin.ask())["idle"]["reason"] == "paused"

    async def probe():
        await service.db.execute("UPDATE breakers SET probe_at = now()")
        return await admin.claim(limit=5)

    failed_probe = await probe()
    await admin.fail(failed_probe)
    await admin.fail(failed_probe)
    assert [item["status"] for item in await admin.chain(failed_probe)] == ["new"]
    assert (await admin.ask())["items"] == []
    good_probe = await probe()
    assert good_probe["id"] != failed_probe["id"]
    await admin.report(good_probe)
    assert len((await admin.ask(limit=5))["items"]) == 2
    await service.feed_is_read()
    counts = await service.db.fetch("SELECT status::text, n FROM item_counts WHERE batch_id = 0 AND n > 0")
    assert dict(map(tuple, counts)) == {"failed": 2, "successful": 1, "in_progress": 2}


async def test_resuming_ends_the_breakers_pause_and_another_edit_does_not(admin):
    await admin.queue(breaker={"failures": 1, "probe_seconds": 3600})
    await admin.bulk([{"data": {}}] * 2)
    await admin.fail(await admin.claim())
    await admin.ok("PATCH", "/queues/q", {"description": "ERP"})
    assert (await admin.ask())["idle"]["reason"] == "paused"
    await admin.ok("PATCH", "/queues/q", {"paused": False})
    assert len((await admin.ask())["items"]) == 1


async def test_stopping_a_grouped_item_as_its_result_arrives_does_not_deadlock(service, admin):
    await admin.queue()
    await admin.add(group="K")
    item = await admin.claim()
    async with service.db.transaction() as reporting:
        await reporting.execute("SELECT FROM leases FOR UPDATE")
        stopping = asyncio.create_task(admin.ok("POST", f"/items/{item['id']}/stop"))
        await eventually(lambda: service.db.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        await reporting.execute("SELECT lock_gates_of($1)", [item["id"]])
    assert (await stopping)["stop_requested"]
