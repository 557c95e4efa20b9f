import asyncio
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.orchestrator.clients import Generated, Node, Official, Refused


def failure(kind):
    return {"IsSuccessful": False, "ProcessingException": {"Type": kind, "Reason": "It broke", "Details": "trace"}}


def work_a_day(client):
    assert client.claim("invoices") is None
    client.add("other", {"Reference": "elsewhere"})
    data = {"Total": 12.5, "Lines": [{"sku": "ñ"}]}
    first = client.add("invoices", {"Reference": "A", "Priority": "High", "SpecificContent": data})
    assert (first["Status"], first["SpecificContent"]) == ("New", data)
    with pytest.raises(Refused, match=r"Error creating Transaction\. Duplicate Reference\."):
        client.add("invoices", {"Reference": "A"})
    client.bulk("invoices", [{"Reference": "B", "SpecificContent": {"n": 1}}, {"Reference": "C"}])

    claimed = client.claim("invoices")
    assert (claimed["Id"], claimed["Status"], claimed["SpecificContent"]) == (first["Id"], "InProgress", data)
    client.progress(claimed, "half way")
    client.finish(claimed, {"IsSuccessful": True, "Output": {"Posted": True}})
    client.finish(client.claim("invoices"), failure("BusinessException"))
    client.finish(client.claim("invoices"), failure("ApplicationException"))
    retry = client.claim("invoices")
    client.finish(retry, failure("ApplicationException"))
    assert client.claim("invoices") is None

    done, _, retried, _ = items = client.items("invoices")
    assert [(item["Reference"], item["Status"], item.get("ProcessingExceptionType")) for item in items] == [
        ("A", "Successful", None),
        ("B", "Failed", "BusinessException"),
        ("C", "Retried", "ApplicationException"),
        ("C", "Failed", "ApplicationException"),
    ]
    assert (done["Progress"], done["Output"]) == ("half way", {"Posted": True})
    assert (retry["Key"], retry["AncestorId"], retry["RetryNumber"]) == (retried["Key"], retried["Id"], 1)
    assert retried["ProcessingException"]["Reason"] == "It broke"


@pytest.mark.parametrize("client", [Official, Generated, Node])
async def test_a_real_client_works_unchanged(service, client, needs, monkeypatch, tmp_path):
    if client is Node:
        needs(shutil.which("node"), "Node.js")
        needs((Path(__file__).parents[1] / "node_modules/uipath-orchestrator").exists(), "npm's uipath-orchestrator")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UIPATH_TELEMETRY_ENABLED", "false")
    monkeypatch.setenv("UIPATH_ROBOT_KEY", "0f8fad5b-d9cb-469f-a165-70867728950e")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = await service.admin.ok("POST", "/folders", {"path": "Finanzas/Nóminas"})
    await service.admin.queue("invoices", folder=folder["path"], unique_references=True, retry={}, encrypted=True)
    await service.admin.queue("other", folder=folder["path"])
    robot = await service.robot(folders=["Finanzas"])
    with closing(client(service.url, robot.token, folder)) as connected:
        await asyncio.to_thread(work_a_day, connected)
