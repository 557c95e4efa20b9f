"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader
from relevo.items.finding.spans import close_spans, note_spans, watch_clock
from relevo.review.attaching import drop_broken_uploads

DUTIES: list[Duty[Engine]] = [
    Duty("note spans of items", 5, note_spans),
    Duty("close spans of items", 60, close_spans),
    Duty("watch the clock", 60, watch_clock),
    Duty("drop broken attachments", 600, drop_broken_uploads),
]
FEED_READERS: list[FeedReader] = []
