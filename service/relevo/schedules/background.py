"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader
from relevo.schedules.outcomes import follow_runs
from relevo.schedules.ticking import prune_history, tick

DUTIES: list[Duty[Engine]] = [Duty("fire schedules", 0, tick), Duty("prune schedules' history", 600, prune_history)]
FEED_READERS: list[FeedReader] = [follow_runs]
