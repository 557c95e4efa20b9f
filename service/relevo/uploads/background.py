"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader
from relevo.uploads.completion import mark_done_batches
from relevo.uploads.purging import note_removed_items, purge_rows

DUTIES: list[Duty[Engine]] = [Duty("purge uploaded rows", 30, purge_rows)]
FEED_READERS: list[FeedReader] = [mark_done_batches, note_removed_items]
