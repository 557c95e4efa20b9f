"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader
from relevo.uploads.completion import mark_done_batches

DUTIES: list[Duty[Engine]] = []
FEED_READERS: list[FeedReader] = [mark_done_batches]
