import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from relevo.cli.main import main
from tests.support.commands import relevo

QUEUES = r"""Path;Name;AcceptAutomaticallyRetry;MaxNumberOfRetries;SlaInMinutes;Release;Tags
Orch1:\Finance\AP;facturas año;TRUE;3;60;post;ap, team=north
Orch1:\Finance\QA;facturas año;TRUE;0;0;;
Orch1:\Finance\QA;broken;perhaps;0;0;;
"""
TRIGGERS = "Path,Name,ReleaseName,Enabled,StartProcessCron,TimeZoneId,"
TRIGGERS += r"""QueueDefinitionName,MaxJobsForActivation,CalendarName,InputArguments
Orch1:\Finance\AP,mondays,post,TRUE,0 30 9 ? * 2 *,Romance Standard Time,,2,,"{""rate"":1.10}"
Orch1:\Finance\QA,on demand,post,TRUE,0 0/30 * 1/1 * ? *,UTC,facturas año,4,,
Orch1:\Finance\AP,working days,post,TRUE,0 0 9 * * ?,UTC,,,Spain,
Orch1:\Finance\AP,on Mars,post,TRUE,0 0 9 * * ?,Mars Standard Time,,,,
"""


async def imported(service, *files):
    result = CliRunner().invoke(main, ["import-orchestrator", *map(str, files)], catch_exceptions=False)
    await relevo(service, "apply", "-", input=result.stdout)
    queues, schedules = [(await service.admin.ok("GET", path))["items"] for path in ("/queues", "/schedules")]
    return result, {entry["name"]: entry for entry in queues + schedules}


async def test_exports_become_a_file_that_applies_and_the_rest_is_listed(service, tmp_path):
    (tmp_path / "queues.csv").write_text(QUEUES, encoding="cp1252")
    (tmp_path / "triggers.csv").write_text(TRIGGERS, encoding="utf-16")
    result, made = await imported(service, tmp_path / "triggers.csv", tmp_path / "queues.csv")
    queue = made["facturas año"]
    assert (queue["folder"], queue["retry"]["max_retries"], queue["sla"]["seconds"]) == ("Finance/AP", 3, 3600)
    assert (queue["order"], queue["labels"], queue["properties"]) == ("deadline", ["ap"], {"team": "north"})
    assert made["facturas año (QA)"]["retry"] is None
    mondays = made["mondays"]
    assert (mondays["timing"]["timezone"], mondays["queue"], mondays["paused"]) == ("Europe/Paris", "post", False)
    assert "Monday" in mondays["rule"] and "rate: 1.10" in result.stdout
    assert made["on demand"]["backlog"] == {
        "queue": "facturas año (QA)",
        "threshold": 1,
        "items_per_run": 1,
        "max_runs": 4,
    }
    assert made["working days"]["paused"]
    assert result.exit_code == 1 and not {"broken", "on Mars"} & made.keys()
    for said in "`Release` (post)", "calendar `Spain`", "row 4 (broken)", "`perhaps`", "Mars Standard Time":
        assert said in result.stderr


async def test_public_exports(service):
    if not (samples := os.environ.get("RELEVO_SAMPLE_FILES")):
        pytest.skip("RELEVO_SAMPLE_FILES is not set")
    result, made = await imported(service, *Path(samples, "uipathorch/config").glob("*.csv"))
    assert (result.exit_code, len(made)) == (0, 8 + 2 + 2)
    assert (made["trig-daily"]["timing"]["timezone"], made["trig-daily"]["paused"]) == ("Asia/Tokyo", True)
    assert made["queue-orders"]["sla"]["risk_seconds"] == 1800
