"""Runs schemathesis against both APIs of a throw-away server, and fails on any 5xx."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

from bench.fuzz_specs import KNOWN, aimed, api_spec, door_spec, only
from bench.stack import Stack, serving


def furnish(stack: Stack) -> list[str]:
    """What `fuzz_specs.KNOWN` names, so that requests get past 404. Gives the live leases."""
    leases = []
    stack.post("/folders", {"path": "Fuzz"})
    stack.post("/robots", {"name": "fuzz"})
    stack.post("/calendars", {"name": "fuzz"})
    for name, settings in ("fuzz", {"sla": {"seconds": 600}}), ("sealed", {"encrypted": True}):
        stack.post("/queues", {"name": name, **settings})
        stack.post(f"/queues/{name}/items/bulk", {"items": [{"data": {"n": n}} for n in range(4)]})
        failed, held = stack.post("/claims", {"queues": [name], "limit": 2})["items"]
        leases.append(held["lease"])
        error = {"kind": "business", "reason": "no"}
        stack.post(f"/items/{failed['id']}/result", {"lease": failed["lease"], "outcome": "failed", "error": error})
        stack.post(f"/items/{failed['id']}/comments", {"text": "seen"})
    timing = {"kind": "cron", "expression": "0 3 * * *", "timezone": "UTC"}
    stack.post("/schedules", {"name": "fuzz", "queue": "fuzz", "timing": timing})
    return leases


def fuzz(program: str, stack: Stack, spec: dict, folder: Path, options: argparse.Namespace) -> list[dict]:
    """Gives the requests and their replies, as HAR entries."""
    (folder / "spec.json").write_text(json.dumps(spec))
    command = (
        f"run spec.json --url {stack.url} --checks not_a_server_error --phases {options.phases} --no-shrink "
        f"--max-examples {options.examples} --seed {options.seed} --max-time {options.seconds} --request-timeout 30 "
        "--continue-on-failure --max-redirects 0 --suppress-health-check all --warnings off --generation-database none "
        "--generation-with-security-parameters false --report-har-path run.har --output-sanitize false"
    ).split()
    header = ["--header", f"Authorization: Bearer {stack.admin_token}"]
    run = subprocess.run(
        [program, *command, *header], cwd=folder, env=os.environ | {"NO_PROXY": "*"}, capture_output=True, text=True
    )
    if run.returncode:
        print(run.stdout, run.stderr)
    stack.admin.get("/me").raise_for_status()  # A run that locked itself out has tested nothing.
    return json.loads((folder / "run.har").read_text())["log"]["entries"]


def never_accepted(spec: dict, entries: list[dict]) -> list[str]:
    """The routes that refused every request, so that little of their code was tried."""
    accepted = "\n".join(
        f"{entry['request']['method'].lower()} {urlsplit(entry['request']['url']).path}"
        for entry in entries
        if entry["response"]["status"] // 100 == 2
    )
    routes = [f"{method} {path}" for path, methods in spec["paths"].items() for method in methods]
    patterns = {route: re.sub(r"\\{\w+\\}", r"[^/\\n]+", re.escape(route)) for route in routes}
    return [route for route in routes if not re.search(f"^{patterns[route]}$", accepted, re.MULTILINE)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=20, help="random requests for each route, in each round")
    parser.add_argument(
        "--seconds", type=int, default=60, help="for each of four runs; rounds repeat until it is spent"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--phases", default="coverage,fuzzing", help="schemathesis's: boundary values, random ones")
    parser.add_argument("--paths", default="", help="only the paths that this regular expression finds")
    options = parser.parse_args()
    program = shutil.which("schemathesis")
    if program is None:
        # It needs an older jsonschema-rs than Relevo does, so the two cannot share an environment.
        sys.exit("schemathesis is missing; run `pipx install schemathesis==4.32.5`.")

    faults = 0
    for values, name in product(("known", "random"), ("Relevo's API", "Orchestrator door")):
        with tempfile.TemporaryDirectory() as folder, serving(folder) as stack:
            leases = furnish(stack)
            served = stack.admin.get(f"{stack.url}/docs/openapi.json").json()
            spec = only(door_spec() if name == "Orchestrator door" else api_spec(served), options.paths)
            if values == "known":
                spec = aimed(spec, KNOWN | {"lease": leases})
            entries = fuzz(program, stack, spec, Path(folder), options) if spec["paths"] else []
        statuses = Counter(entry["response"]["status"] // 100 for entry in entries)
        routes = sum(map(len, spec["paths"].values()))
        print(
            f"{name}, {values} names: {routes} routes, {len(entries):,} requests; {statuses[2]:,} got 2xx, "
            f"{statuses[4]:,} 4xx, {statuses[5]} 5xx, and {statuses[0]} no reply"
        )
        print("  Never got a 2xx:", ", ".join(never_accepted(spec, entries)) or "none")
        faults += statuses[5] + statuses[0]
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
