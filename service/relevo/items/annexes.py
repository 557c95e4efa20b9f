"""The fields that what is kept beside an item is sealed as. Review shows it, and retention archives it."""

from relevo.items.events import EVENT

COMMENT = b"comment"
ATTACHMENT = b"attachment"


def chunk_field(attachment_id: int, number: int) -> bytes:
    """So that no chunk can take another's place."""
    return b"chunk %d %d" % (attachment_id, number)


def event_field(kind: str) -> bytes:
    """An outage keeps the robot's error as it was sealed for the result."""
    return b"error" if kind == "outage" else EVENT
