from relevo import app
from relevo.base import duties
from tests.support.service import eventually


async def test_a_failing_reader_holds_up_nothing_else_and_loses_nothing(
    service, admin, litestar_app, monkeypatch, capsys
):
    await service.db.execute("CREATE TABLE seen (item_id bigint, seconds float8)")
    await admin.queue()
    odd = [(await admin.add())["id"]]
    await admin.add()

    async def picky(engine, conn, changes):
        for change in changes:
            ids = change.item_ids or []
            await conn.execute("INSERT INTO seen SELECT * FROM unnest($1::bigint[], $2::float8[])", ids, change.seconds)
            if set(ids) & set(odd):
                raise KeyError

    def holds(condition):
        return eventually(lambda: service.db.fetchval(f"SELECT {condition}"))

    app.FEED_READERS.insert(0, picky)
    try:
        async with service.db.transaction() as conn:  # So that both failures are read in one step.
            await duties.wait_for_turn(conn, "feed")
            for item in (await admin.ask(limit=2))["items"]:
                await admin.fail(item)
        await holds("ARRAY(SELECT item_id FROM seen) = '{2}' AND (SELECT count(*) FROM unread_changes) = 1")
        assert await service.db.fetchval("SELECT n FROM rolled_counts WHERE status = 'failed'") == 2
        assert len((await admin.ok("GET", "/queues/q/errors"))["items"]) == 2
        assert '"reader": "picky"' in capsys.readouterr().err

        await holds("failures > 0 FROM unread_changes")
        monkeypatch.setattr(duties, "STALLED_SECONDS", -60)
        stalled = litestar_app.state.duties.stalled()
        assert ("read the feed" in stalled, "reread the feed" in stalled) == (True, False)  # Or all nodes would go.
        odd.clear()
        await holds("NOT EXISTS (SELECT FROM unread_changes)")
        assert await service.db.fetchval("SELECT array_agg(item_id ORDER BY item_id) FROM seen WHERE seconds > 0") == [
            1,
            2,
        ]
    finally:
        app.FEED_READERS.remove(picky)
