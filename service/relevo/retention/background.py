"""The duties and feed readers that `app.py` runs for this feature."""

from relevo.base.duties import Duty
from relevo.items.engine import Engine
from relevo.items.feed import FeedReader
from relevo.retention.removal import remove_old_chains

DUTIES: list[Duty[Engine]] = [Duty("remove old chains", 15, remove_old_chains)]
FEED_READERS: list[FeedReader] = []
