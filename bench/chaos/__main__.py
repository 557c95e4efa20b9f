"""Producers, robots and schedules work through three servers while things break. Exits with 1 on any breach."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.chaos.run import fault_run
from bench.stack import machine

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--items", type=int, default=200_000)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--break-lease-check", action="store_true", help="to see the checker fail")
options = parser.parse_args()

folder, started = Path(tempfile.mkdtemp(prefix="relevo-chaos-")), time.monotonic()
outcome = fault_run(folder, **vars(options))
seen = outcome.evidence
figures = {
    "faults": dict(outcome.faults),
    "items acknowledged": sum(len(note["numbers"]) for note in seen.notes["added"]),
    "items with retries and runs": dict(Counter(item["status"] for item in seen.items.values())),
    "leases handed out": len(seen.notes["claimed"]),
    "leases that ran out": sum(rows[0]["outcome"] == "expired" for rows in seen.endings.values()),
    "results accepted": sum(note["ok"] for note in seen.notes["reported"]),
    "results refused": sum(not note["ok"] for note in seen.notes["reported"]),
    "points of no return": len(seen.notes["paid"]),
    "schedule slots": sum(slot["slots"] for slots in seen.slots.values() for slot in slots),
    "calls with no reply": len(seen.notes["no_reply"]),
    "calls answered 503": len(seen.notes["unavailable"]),
    "slowest return to ready": {fault: f"{seconds:.1f} s" for fault, seconds in outcome.slowest_recovery.items()},
    "breaches": len(outcome.breaches),
}
print(f"{machine()}; seed {options.seed}; {time.monotonic() - started:.0f} s")
for name, figure in figures.items():
    print(f"{name}: {figure}")
if outcome.breaches:
    sys.exit("\n".join([*outcome.breaches[:20], f"The journals, logs and database are kept in {folder}"]))
shutil.rmtree(folder)
