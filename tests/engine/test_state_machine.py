"""Random histories of one queue, held against a model of the rules."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from itertools import count

from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from relevo.items.working.expiry import expire_leases
from relevo.queues.definition import PRIORITIES

MAX_RETRIES = 2
ANY = st.integers(0, 99)


@dataclass
class Modelled:
    id: int
    chain: int
    reference: str
    priority: str
    group: str | None
    retry_number: int = 0
    status: str = "new"
    unknown: bool = False
    done: bool = False
    no_return: bool = False
    lease: str | None = None


class Life(RuleBasedStateMachine):
    names = count()

    def __init__(self, run, service):
        super().__init__()
        self.run, self.service, self.api = run, service, service.admin
        self.queue = f"q{next(self.names)}"
        retry = {"max_retries": MAX_RETRIES, "abandoned": True}
        self.queue_id = run(self.api.queue(self.queue, unique_references=True, encrypted=True, retry=retry))["id"]
        self.items, self.owners, self.lost = [], {}, []

    def having(self, *statuses):
        return [item for item in self.items if item.status in statuses]

    def pick(self, nth, *statuses):
        items = self.having(*statuses) if statuses else self.items
        return items[nth % len(items)]

    def post(self, item, action, **body):
        return self.run(self.api.post(f"/items/{item.id}/{action}", json=body)).status_code

    def add_successor(self, item, retry_number):
        item.status = "retried"
        new_id = self.run(self.api.chain({"id": item.id}))[-1]["id"]
        self.items.append(Modelled(new_id, item.chain, item.reference, item.priority, item.group, retry_number))

    def end_badly(self, item, status):
        item.status, item.unknown = status, item.no_return
        if not item.no_return and item.retry_number < MAX_RETRIES:
            self.add_successor(item, item.retry_number + 1)

    @rule(reference=st.sampled_from("ABCDE"), priority=st.sampled_from(PRIORITIES), group=st.sampled_from([None, "g"]))
    def add(self, reference, priority, group):
        body = {"data": {}, "reference": reference, "priority": priority, "group": group}
        reply = self.run(self.api.post(f"/queues/{self.queue}/items", json=body))
        assert reply.status_code == (409 if reference in self.owners else 201)
        if reply.is_success:
            self.owners[reference] = new_id = reply.json()["id"]
            self.items.append(Modelled(new_id, new_id, reference, priority, group))

    @precondition(lambda self: self.having("new"))
    @rule(limit=st.integers(1, 3))
    def claim(self, limit):
        ready = [item for item in self.having("new") if not item.group]
        if not any(item.group for item in self.having("in_progress")):
            ready += sorted((item for item in self.having("new") if item.group), key=lambda item: item.chain)[:1]
        expected = sorted(ready, key=lambda item: (PRIORITIES.index(item.priority), item.id))[:limit]
        claimed = self.run(self.api.ask(self.queue, limit=limit))["items"]
        assert [item["id"] for item in claimed] == [item.id for item in expected]
        for item, held in zip(expected, claimed, strict=True):
            item.status, item.lease = "in_progress", held["lease"]

    @precondition(lambda self: self.having("in_progress"))
    @rule(nth=ANY, no_return=st.booleans(), how=st.sampled_from("success business application postpone expire".split()))  # noqa: SIM905
    def finish(self, nth, no_return, how):
        item = self.pick(nth, "in_progress")
        if no_return:
            assert self.post(item, "heartbeat", lease=item.lease, no_return=True) == 200
            item.no_return = True
        if how == "expire":
            self.run(self.service.db.execute("UPDATE leases SET until = '2000-01-01' WHERE item_id = $1", item.id))
            self.run(expire_leases(self.service.engine))
            self.run(self.service.expire({"id": item.id}))
            self.lost.append(item)
            return self.end_badly(item, "abandoned")
        body = {
            "success": {"outcome": "successful"},
            "postpone": {"outcome": "postponed", "defer_until": "2020-01-01T00:00:00Z"},
        }.get(how, {"outcome": "failed", "error": {"kind": how}})
        refused = how == "postpone" and item.no_return
        assert [self.post(item, "result", lease=item.lease, **body) for _ in range(2)] == [409 if refused else 200] * 2
        if how == "application":
            self.end_badly(item, "failed")
        elif not refused:
            item.status = {"success": "successful", "business": "failed", "postpone": "new"}[how]
        return None

    @precondition(lambda self: self.lost)
    @rule()
    def succeed_late(self):
        item = self.lost.pop()
        assert self.post(item, "result", lease=item.lease, outcome="successful") == 409
        last = [other for other in self.items if other.chain == item.chain][-1]
        if last.status not in ("in_progress", "successful") and not last.done:
            last.unknown = True
            last.status = "abandoned" if last.status == "new" else last.status

    @precondition(lambda self: self.having("failed", "abandoned", "retried"))
    @rule(nth=ANY)
    def retry(self, nth):
        item = self.pick(nth, "failed", "abandoned", "retried")
        allowed = item.status != "retried" and not item.unknown and not item.done
        allowed = allowed and self.owners.setdefault(item.reference, item.chain) == item.chain
        assert self.post(item, "retry") == (201 if allowed else 409)
        if allowed:
            self.add_successor(item, 0)

    @precondition(lambda self: any(item.unknown for item in self.having("failed", "abandoned")))
    @rule(done=st.booleans())
    def settle(self, done):
        item = next(item for item in self.having("failed", "abandoned") if item.unknown)
        assert self.post(item, "settle", resolution="done" if done else "not_done") == 200
        item.unknown, item.done = False, done
        if done:
            self.owners.setdefault(item.reference, item.chain)

    @precondition(lambda self: self.items)
    @rule(nth=ANY)
    def delete(self, nth):
        item = self.pick(nth)
        status = self.run(self.api.delete(f"/items/{item.id}")).status_code
        assert status == (409 if item.status == "in_progress" else 204)
        if status == 409 or item.status == "deleted":
            return
        item.status = "deleted"
        rest = [other for other in self.items if other.chain == item.chain and other.status != "deleted"]
        kept = any(
            other.status in ("new", "in_progress", "successful") or other.unknown or other.done for other in rest
        )
        if not kept and self.owners.get(item.reference) == item.chain:
            del self.owners[item.reference]

    @invariant()
    def the_service_agrees(self):
        stored = self.run(self.api.items(self.queue, order="oldest"))
        assert [(i["id"], i["status"], i["retry_number"], i["outcome_unknown"]) for i in stored] == [
            (i.id, i.status, i.retry_number, i.unknown) for i in self.items
        ]
        query = "SELECT status::text, n FROM item_counts WHERE queue_id = $1 AND batch_id = 0 AND n <> 0"
        counts = self.run(self.service.db.fetch(query, self.queue_id))
        assert dict(map(tuple, counts)) == Counter(item.status for item in self.items)


async def test_the_rules_of_an_items_life_hold(service):
    loop = asyncio.get_running_loop()

    def machine():
        return Life(lambda call: asyncio.run_coroutine_threadsafe(call, loop).result(), service)

    limits = hypothesis_settings(max_examples=25, stateful_step_count=40)
    await asyncio.to_thread(run_state_machine_as_test, machine, settings=limits)
