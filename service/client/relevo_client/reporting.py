"""Gets results to the service, and ends the items whose results it refuses."""

from msgspec import Raw, structs

from relevo_client.connection import Connection, GiveUp, log
from relevo_client.errors import RelevoError
from relevo_client.lease import GONE
from relevo_client.outcomes import failure
from relevo_client.wire import NULL, Result, Verdict, decode_claim, encode

_NO_OBJECT = Raw(b"false")


async def deliver(connection: Connection, results: list[Result], give_up: GiveUp) -> None:
    """Reports without claiming, so no queue that is gone can stand in the way. Raises only `Unreachable`."""
    if not results:
        return
    try:
        verdicts = await _send(connection, results, give_up)
    except RelevoError:
        verdicts = [await _send_alone(connection, result, give_up) for result in results]
    await follow_up(connection, results, verdicts, give_up)


async def follow_up(connection: Connection, results: list[Result], verdicts: list[Verdict], give_up: GiveUp) -> None:
    for result, verdict in zip(results, verdicts, strict=True):
        if not verdict.ok and verdict.code != "lease_lost":
            verdict = await _send_alone(connection, await _replacement(connection, result, verdict, give_up), give_up)
        if not verdict.ok:
            log.warning("Item %d: its result (%s) was refused: %s", result.id, result.outcome, verdict.detail)


async def _replacement(connection: Connection, result: Result, refusal: Verdict, give_up: GiveUp) -> Result:
    """A failure that the service will take in place of a result that it refused."""
    if result.outcome == "failed":
        return structs.replace(result, analytics=NULL)
    if result.outcome == "postponed":
        return failure(result, refusal.code, f"The item could not be postponed: {refusal.detail}", None)
    log.warning("Item %d is done, but its output was refused: %s", result.id, refusal.detail)
    # A refused success marks the point of no return, even after a stop, so the failure ends as an unknown outcome.
    # The first may have been refused unread, for its size; this one is surely read and surely refused.
    await _send_alone(connection, Result(result.id, result.lease, "successful", _NO_OBJECT), give_up)
    reason = f"The work was done, but its output was refused: {refusal.detail}"
    return failure(result, "output_refused", reason, bytes(result.output).decode(errors="replace"))


async def _send(connection: Connection, results: list[Result], give_up: GiveUp) -> list[Verdict]:
    body = encode({"limit": 0, "results": results})
    return decode_claim(await connection.call("POST", "/claims", body, give_up=give_up)).results


async def _send_alone(connection: Connection, result: Result, give_up: GiveUp) -> Verdict:
    try:
        return (await _send(connection, [result], give_up))[0]
    except RelevoError as refusal:
        return Verdict(False, "lease_lost" if refusal.status in GONE else refusal.code, refusal.detail)
