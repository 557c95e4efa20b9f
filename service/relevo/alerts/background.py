"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.alerts.checks import check_due_rules
from relevo.alerts.endings import read_endings
from relevo.alerts.outbox import deliver_forever, prune_log
from relevo.alerts.wording import word_due_news
from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader

DUTIES: list[Duty[Engine]] = [
    Duty("check alert rules", 1, check_due_rules),
    Duty("word alerts", 1, word_due_news),
    Duty("deliver alerts", 1, deliver_forever, vital=False),
    Duty("prune the delivery log", 600, prune_log),
]
FEED_READERS: list[FeedReader] = [read_endings]
