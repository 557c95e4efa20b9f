"""New work keeps coming, so there is always something to look at."""

import itertools
import random
from contextlib import suppress
from datetime import UTC, datetime

from relevo.demo import erp
from relevo_client import AsyncClient, RelevoError

REFUND_BACKLOG = 40


def _refund(number: int) -> dict[str, object]:
    return {
        "order": f"SO-{70_000 + number * 7}",
        "amount": round(random.uniform(8, 240), 2),
        "days_since_delivery": random.randint(1, 32),
    }


def _invoice() -> dict[str, object]:
    return {
        "Supplier": random.choice(erp.SUPPLIERS),
        "Amount": round(random.lognormvariate(6.8, 1.2), 2),
        "CostCentre": random.choice(erp.COST_CENTRES) if random.random() > 0.05 else "",
        "InvoiceDate": datetime.now(UTC).date(),
    }


async def keep_adding(client: AsyncClient) -> None:
    await client.add_bulk("refunds", [{"data": _refund(n), "reference": f"RF-{n + 1}"} for n in range(REFUND_BACKLOG)])
    for number in itertools.count(REFUND_BACKLOG + 1):
        await erp.take_about(3.5)
        with suppress(RelevoError):  # A visitor may have changed or deleted a queue.
            await client.add("refunds", _refund(number), reference=f"RF-{number}")
            if number % 2:
                await client.add("invoices", _invoice(), reference=f"INV-{2_000 + number}")
