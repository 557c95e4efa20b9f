"""A make-believe ERP. An invoice's number decides how it misbehaves, so every demo tells the same story."""

import asyncio
import random

from relevo_client import ApplicationError

SUPPLIERS = (
    "Alder Paper Mill",
    "Brío Logística",
    "Cobalt Tools",
    "Dünen Verpackung",
    "Eastgate Cleaning",
    "Faro Catering",
    "Granite Networks",
)
COST_CENTRES = ("4100", "4200", "5300", "0710")
APPROVAL_LIMIT = 10_000

_unconfirmed: set[str | None] = set()


async def take_about(seconds: float) -> None:
    await asyncio.sleep(seconds * random.uniform(0.6, 1.4))


def _number(reference: str | None) -> int:
    return int("".join(filter(str.isdecimal, reference or ""))[-3:] or 1)


async def sign_in(reference: str | None, attempt: int) -> None:
    await take_about(0.05)
    if _number(reference) % 24 == 3 and attempt < 2:
        raise ApplicationError("The ERP answered 503 Service Unavailable", code=503)
    if _number(reference) % 29 == 10 and attempt < 1:
        raise ConnectionResetError("the ERP closed the connection")


async def post(reference: str | None) -> str:
    await take_about(0.12)
    if _number(reference) % 100 == 40 and reference not in _unconfirmed:
        _unconfirmed.add(reference)
        raise TimeoutError("the ERP did not confirm the posting")
    return f"51{random.randrange(10**8):08}"
