"""Makes items old, and lets retention take them."""

from relevo.retention import removal
from relevo.retention.removal import remove_old_chains
from tests.support.service import eventually


async def age(service, condition="true"):
    await service.db.execute(f"UPDATE results SET finished_at = finished_at - interval '9 days' WHERE {condition}")


async def run_retention(service):
    async def is_done():
        await remove_old_chains(service.engine)
        return not await service.db.fetch(removal._DUE)

    await eventually(is_done)
