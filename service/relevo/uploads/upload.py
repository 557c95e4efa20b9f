"""Uploads a CSV file or a workbook to a queue, as one batch."""

import hashlib
from collections.abc import AsyncIterable, Callable

from relevo.access.callers import Caller, with_current_config
from relevo.base.documents import encode
from relevo.items.adding.batch_writer import store_batch
from relevo.items.engine import Engine
from relevo.items.idempotency import RequestKey
from relevo.queues.catalog import open_queue
from relevo.uploads.dry_run import dry_run
from relevo.uploads.model import MAX_CSV_BYTES, MAX_WORKBOOK_BYTES, Source, UploadOptions, UploadReport, too_large
from relevo.uploads.reading import read_file
from relevo.uploads.spool import Spooled, spooled
from relevo.uploads.workbook_rows import is_workbook


async def upload(
    engine: Engine,
    caller: Caller,
    queue_name: str,
    content: AsyncIterable[bytes],
    options: UploadOptions,
    request_key: Callable[[bytes], RequestKey | None] = lambda digest: None,
) -> UploadReport:
    """`request_key` is given a digest of the file and the options."""
    await open_queue(engine, caller, queue_name, "items.create")

    async def attempt(caller: Caller) -> UploadReport:
        queue = await open_queue(engine, caller, queue_name, "items.create")
        async with read_file(engine, file, queue, options) as reading:
            detected = reading.detected
            report = UploadReport(dry_run=options.dry_run, detected=detected)
            if options.dry_run:
                async with dry_run(engine, queue, report, options) as run:
                    async for chunk in reading.chunks():
                        await run.sift(chunk)
                return report
            source = Source(options.filename, [column.header for column in detected.columns], detected.delimiter)
            return await store_batch(
                engine, caller, queue, reading.chunks(), report, options.mode, options.on_duplicate, key, encode(source)
            )

    with spooled() as file:
        key = request_key(await receive(content, file) + encode(options))
        return await with_current_config(engine, caller, attempt)


async def receive(content: AsyncIterable[bytes], file: Spooled) -> bytes:
    """Takes the whole file before any work begins, so that a slow or lost sender holds no lock. Gives its digest."""
    digest, head = hashlib.sha256(), b""
    async for block in content:
        head += block[: 4 - len(head)]
        kind, limit = ("workbook", MAX_WORKBOOK_BYTES) if is_workbook(head) else ("file", MAX_CSV_BYTES)
        if file.size + len(block) > limit:
            raise too_large(f"The {kind} is over the limit of {limit // 1024**2:,} MiB")
        digest.update(block)
        file.append(block)
    return digest.digest()
