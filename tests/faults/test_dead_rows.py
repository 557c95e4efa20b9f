from relevo.items import upkeep
from tests.support.service import eventually


async def test_claimed_rows_are_vacuumed_without_waiting_for_autovacuum(service, admin, monkeypatch):
    monkeypatch.setattr(upkeep, "DEAD_ROWS", 500)
    await admin.queue()
    await admin.bulk([{"data": {}}] * 1_000)
    await admin.ask(limit=1_000)
    vacuumed = "SELECT vacuum_count > 0 AND n_dead_tup = 0 FROM pg_stat_user_tables WHERE relname = 'waiting'"

    async def is_clean():
        await admin.ask()  # A session reports its statistics only when it is used again.
        return await service.db.fetchval(vacuumed)

    await eventually(is_clean, 60)
