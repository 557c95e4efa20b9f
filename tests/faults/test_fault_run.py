import copy

import pytest

from bench.chaos import cluster, run
from bench.chaos.checker import CHECKS, breaches
from bench.chaos.run import fault_run


@pytest.fixture(autouse=True)
def no_disk_waits(monkeypatch):
    """`kill -9` loses what a process has not written, and nothing that the system has yet to flush."""
    monkeypatch.setitem(run.POSTGRES_OPTIONS, "fsync", "off")


def test_one_fault_of_each_kind_breaks_no_promise(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PAUSE_SECONDS", (0.5, 1))
    outcome = fault_run(tmp_path, items=2_000, faults=len(cluster.FAULTS), seed=1)
    assert outcome.breaches == []
    seen = outcome.evidence
    assert sum(len(note["numbers"]) for note in seen.notes["added"]) == 2_000
    assert seen.notes["no_reply"]

    # Each check objects once the evidence is tampered with.
    seen = copy.copy(seen)
    accepted = next(note for note in seen.notes["reported"] if note["ok"] and note["outcome"] == "successful")
    seen.items = {id: item for id, item in seen.items.items() if item["reference"] != "0" and id != accepted["id"]} | {
        accepted["id"]: {**seen.items[accepted["id"]], "status": "retried"}
    }
    seen.notes["claimed"].append({**seen.notes["claimed"][0], "robot": "another"})
    retry = next(item for item in seen.items.values() if item["predecessor_id"])
    seen.notes["paid"].append({"id": retry["predecessor_id"], "queue": "", "reference": ""})
    accepted["ok"] = False
    del seen.slots["tick"][1]
    seen.notes["odd_reply"].append({"path": "/claims", "status": 500, "text": ""})
    assert {breach.partition(":")[0] for breach in breaches(seen)} == {check.__name__ for check in CHECKS}


def test_the_checker_catches_a_broken_lease_check(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "SERVERS", 1)
    outcome = fault_run(tmp_path, items=1_200, faults=0, seed=1, break_lease_check=True)
    assert any("accepted and is not recorded under its lease" in breach for breach in outcome.breaches)
