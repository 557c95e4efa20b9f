async def test_each_transaction_raises_the_version_once(service):
    change, version = "UPDATE folders SET description = 'x'", "SELECT version FROM config_version"
    async with service.db.connection() as conn:
        first = await conn.fetchval(version)
        await conn.execute(f"BEGIN; {change}; {change}; COMMIT")
        await conn.execute(f"BEGIN; SAVEPOINT s; {change}; ROLLBACK TO s; {change}; COMMIT")
        await conn.execute(change)
        assert await conn.fetchval(version) == first + 3
