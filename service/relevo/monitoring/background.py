"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader
from relevo.monitoring.error_feed import record_errors
from relevo.monitoring.outlooks import refresh_outlooks
from relevo.monitoring.schedule_health import prune_schedule_days
from relevo.monitoring.tallies import fold_tallies, record_tallies

DUTIES: list[Duty[Engine]] = [
    Duty("refresh outlooks", 1, refresh_outlooks),
    Duty("fold tallies", 60, fold_tallies),
    Duty("prune schedules' days", 3_600, prune_schedule_days),
]
FEED_READERS: list[FeedReader] = [record_tallies, record_errors]
