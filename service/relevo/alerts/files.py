"""Items' attachments. An alert holds only their ids; their bytes are read when a mail is sent."""

from contextlib import suppress
from typing import NamedTuple

from relevo.alerts.message import AttachedFile, Message, one_line
from relevo.base.database import Connection
from relevo.base.errors import NotFound
from relevo.base.store import Store
from relevo.items.model import Item
from relevo.queues.catalog import OpenQueue, queue_by_id
from relevo.review.attachments import OpenAttachment, to_attachment

MAX_FILES_OF_AN_ITEM = 10
MAX_MAILED_BYTES = 10 * 1024 * 1024


class File(NamedTuple):
    name: str
    content: bytes


async def attached_files(conn: Connection, queue: OpenQueue, item: Item) -> list[AttachedFile]:
    rows = await conn.fetch(
        "SELECT * FROM whole_attachments WHERE (queue_id, item_id) = ($1, $2) ORDER BY id DESC LIMIT $3",
        *(queue.id, item.id, MAX_FILES_OF_AN_ITEM),
    )
    attachments = [to_attachment(row, queue, item.key) for row in reversed(rows)]
    return [AttachedFile(each.id, each.name, each.size) for each in attachments]


async def files_to_mail(store: Store, message: Message) -> list[File]:
    """Newest first, leaving out what does not fit or has been deleted since."""
    rows = await store.db.fetch(
        "SELECT a.*, i.key FROM whole_attachments a JOIN items i ON i.id = a.item_id "
        "WHERE a.id = ANY($1) ORDER BY a.id DESC",
        [file.id for event in message.events for file in event.attachments],
    )
    files, room = [], MAX_MAILED_BYTES
    for row in rows:
        if 0 < row["size"] <= room and (queue := await queue_by_id(store, row["queue_id"])):
            attachment = to_attachment(row, queue, row["key"])
            chunks = OpenAttachment(store, queue, row["key"], attachment).read(0, attachment.size)
            with suppress(NotFound):
                files.append(File(one_line(attachment.name), b"".join([chunk async for chunk in chunks])))
                room -= attachment.size
    return files
