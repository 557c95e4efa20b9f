"""The engine's duties."""

from relevo.base.duties import Duty
from relevo.base.watchdog import watch_database
from relevo.items import upkeep
from relevo.items.engine import Engine
from relevo.items.idempotency import prune_request_keys
from relevo.items.wakeups import NOTIFY_GAP_SECONDS
from relevo.items.working.expiry import expire_leases

DUTIES: list[Duty[Engine]] = [
    Duty("expire leases", 0.5, expire_leases),
    Duty("move waiting items", 0.4, upkeep.move_waiting_items),
    Duty("look for work", 0, lambda engine: engine.wakeups.look()),
    Duty("tell other servers", NOTIFY_GAP_SECONDS, lambda engine: engine.wakeups.tell_others()),
    Duty("hear other servers", 1, lambda engine: engine.wakeups.listen(), vital=False),
    Duty("watch the database", 1, lambda engine: watch_database(engine.db.link), vital=False),
    Duty("follow claims", 0.5, upkeep.follow_claims),
    Duty("vacuum", 2, upkeep.vacuum_hot_tables),
    Duty("clear deleted queues", 2, upkeep.clear_deleted_queues),
    Duty("prune idempotency keys", 30, prune_request_keys),
]
