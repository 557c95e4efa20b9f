"""How a handler's ending becomes the item's result."""

import asyncio
import urllib.error
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import httpx
import pytest

from relevo_client import ApplicationError, BusinessError, RelevoError
from relevo_client.outcomes import error_code


async def test_returning_succeeds_and_raising_fails_with_type_message_and_trace(admin, client):
    await admin.queue()
    names = ["good", "nothing", "text", "business", "bug", "odd text", "generator", "grouped"]
    await admin.bulk([{"data": {"n": 7}, "reference": name} for name in names])

    def post_invoice(item):
        match item.reference:
            case "good":
                item.analytics["cents"] = 5
                return {"twice": item.data["n"] * 2}
            case "text":
                return "done"
            case "business":
                raise BusinessError("No such supplier", code="supplier")
            case "grouped":
                raise ExceptionGroup("tasks", [BusinessError("No such order")])
            case "bug":
                return item.data["iban"]
            case "odd text":
                raise OSError("\0 \udcff " + "x" * 5_000_000)
            case "generator":
                return (n for n in range(3))
        return None

    assert await asyncio.to_thread(client.work, "q", post_invoice, until_idle=True) == len(names)
    good, nothing, text, business, bug, odd, generator, grouped = await admin.items(order="oldest")
    assert (good["status"], good["output"], good["analytics"]) == ("successful", {"twice": 14}, {"cents": 5})
    assert (nothing["status"], nothing["output"], text["output"]) == ("successful", None, {"value": "done"})
    assert [business["error"][name] for name in ("kind", "code", "reason")] == [
        "business",
        "supplier",
        "No such supplier",
    ]
    assert (bug["status"], bug["error"]["kind"], bug["error"]["reason"]) == (
        "failed",
        "application",
        "KeyError: 'iban'",
    )
    assert 'item.data["iban"]' in bug["error"]["details"] and "relevo_client" not in bug["error"]["details"]
    assert odd["error"]["reason"].startswith("OSError: \\u0000 \\udcff") and "[cut:" in odd["error"]["reason"]
    assert (grouped["error"]["kind"], grouped["error"]["reason"]) == ("business", "No such order")
    assert "work was not done" in generator["error"]["reason"]


def caused_by(cause):
    error = RuntimeError("wrapped")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (TimeoutError(), "timeout"),
        (httpx.ConnectTimeout(""), "timeout"),
        (ConnectionResetError(), "connection"),
        (httpx.ConnectError(""), "connection"),
        (caused_by(ConnectionRefusedError()), "connection"),
        (ExceptionGroup("", [TimeoutError()]), "timeout"),
        (httpx.HTTPStatusError("", request=None, response=httpx.Response(503)), "503"),
        (urllib.error.HTTPError("", 401, "", {}, None), "401"),
        (ApplicationError("", code="locked"), "locked"),
        (KeyError("iban"), None),
        (SystemExit("No account ES12 3456"), None),
    ],
)
def test_error_codes(error, code):
    assert error_code(error) == code


async def test_a_queue_retries_503_and_never_401(admin, async_client):
    await admin.queue(retry={"max_retries": 2, "never_codes": ["401"]})
    busy, barred = [await admin.add(data={"status": status}) for status in (503, 401)]

    async def call_erp(item):
        await item.save_checkpoint((item.checkpoint or 0) + 1)
        httpx.Response(item.data["status"], request=httpx.Request("GET", "http://erp.invalid")).raise_for_status()

    await async_client.work("q", call_erp, until_idle=True)
    assert [(item["status"], item["checkpoint"]) for item in await admin.chain(busy)] == [
        ("retried", 1),
        ("retried", 2),
        ("failed", 3),
    ]
    assert [item["error"]["code"] for item in await admin.chain(barred)] == ["401"]


async def test_progress_logs_steps_and_exact_data(service, admin, client):
    await admin.queue()
    await admin.post("/queues/q/items", content=b'{"data": {"amount": 1.10}}')

    @dataclass
    class Invoice:
        amount: Decimal

    def handle(item):
        for _ in range(1_100):
            item.log("the same line")
        with item.step("send", service="mail_send", account="ops"):
            item.progress("sent")
        return {"amount": str(item.data_as(Invoice).amount)}

    await asyncio.to_thread(client.work, "q", handle, max_items=1)
    (item,) = await admin.items()
    assert (item["progress"], item["output"]) == ("sent", {"amount": "1.10"})
    assert await service.db.fetchval("SELECT count(*) FROM item_logs") == 1_100
    assert b'"service":"mail_send","account":"ops"' in (await service.db.fetchrow("SELECT * FROM item_steps"))[-1]


async def test_postponing_to_a_time_or_for_a_while(admin, async_client):
    await admin.queue(retry={})
    await admin.bulk([{"data": {}, "reference": name} for name in ("time", "while", "too late")])

    async def handle(item):
        if item.reference == "too late":
            await item.no_return()
        try:
            item.postpone(datetime(2999, 1, 1, tzinfo=UTC) if item.reference == "time" else 3_600, checkpoint=[1])
        except Exception:
            return "a postponement must pass through the handler's own `except`"

    await async_client.work("q", handle, until_idle=True)
    to_time, for_while, too_late = await admin.items(order="oldest")
    assert (to_time["status"], to_time["defer_until"], to_time["checkpoint"]) == ("new", "2999-01-01T00:00:00Z", [1])
    wait = datetime.fromisoformat(for_while["defer_until"]) - datetime.now(UTC)
    assert timedelta(minutes=58) < wait <= timedelta(hours=1)
    assert (too_late["outcome_unknown"], too_late["error"]["code"]) == (True, "past_no_return")


async def test_a_success_refused_for_its_output_is_an_unknown_outcome(admin, async_client):
    await admin.queue(retry={}, schemas={"output": {"required": ["erp_number"]}})
    outputs = {"schema": {"number": 7}, "not JSON": {"erp_number": object()}, "huge": {"erp_number": "x" * 70_000_000}}
    await admin.bulk([{"data": {}, "reference": name} for name in outputs])

    async def handle(item):
        return outputs[item.reference]

    await async_client.work("q", handle, until_idle=True)
    schema, not_json, _ = items = await admin.items(order="oldest")
    assert {(item["status"], item["outcome_unknown"], item["error"]["code"]) for item in items} == {
        ("failed", True, "output_refused")
    }
    assert "erp_number" in schema["error"]["reason"] and schema["error"]["details"] == '{"number":7}'
    assert "cannot be written as JSON" in not_json["error"]["details"]


async def test_a_result_survives_the_refusal_of_the_claim_that_carries_it(admin, async_client):
    await admin.queue()
    await admin.queue("other")
    item = await admin.add()

    async def handle(_):
        await admin.ok("DELETE", "/queues/other")

    with pytest.raises(RelevoError, match="other"):
        await async_client.work(["q", "other"], handle)
    assert (await admin.item(item))["status"] == "successful"


async def test_a_handler_of_the_wrong_kind_takes_no_item(client, async_client):
    with pytest.raises(TypeError, match="needs `AsyncClient`"):
        client.work("q", asyncio.sleep)
    with pytest.raises(TypeError, match="needs an `async def`"):
        await async_client.work("q", print)
