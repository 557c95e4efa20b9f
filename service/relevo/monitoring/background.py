"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader
from relevo.monitoring.outlooks import refresh_outlooks

DUTIES: list[Duty[Engine]] = [Duty("refresh outlooks", 1, refresh_outlooks)]
FEED_READERS: list[FeedReader] = []
