import asyncio
import random
from urllib.parse import unquote

from relevo.base.database import POOL_SIZE
from relevo.review import attaching
from relevo.review.attachments import CHUNK_BYTES
from tests.support.service import eventually

NAME = 'Albarán nº 7 – 見本 "../x"\r\n.pdf'
CONTENT = b"secret words " + random.Random(1).randbytes(2 * CHUNK_BYTES)


def attach(api, content=b"x", name="a", **headers):
    return api.post("/items/1/attachments", params={"name": name}, content=content, headers=headers)


async def test_a_robots_file_comes_back_whole_or_in_part_and_is_sealed(service, admin):
    await admin.queue(encrypted=True)
    await admin.add()
    robot = await service.robot()
    item = await robot.claim()
    headers = {"Relevo-Lease": item["lease"], "Content-Type": "video/mp4", "Idempotency-Key": "k"}
    stored = (await attach(robot, CONTENT, NAME, **headers)).json()
    assert (await attach(robot, CONTENT, NAME, **headers)).json() == stored
    assert (await attach(robot, b"other", NAME, **headers)).status_code == 422
    assert (await admin.ok("GET", "/items/1/attachments"))["items"] == [stored]
    assert (stored["name"], stored["size"], stored["by"]) == (NAME, len(CONTENT), "robot")

    reply = await admin.get("/attachments/1")
    assert (reply.content, reply.headers["content-type"]) == (CONTENT, "video/mp4")
    assert unquote(reply.headers["content-disposition"].partition("UTF-8''")[2]) == NAME
    edge = CHUNK_BYTES
    for asked, part in {
        "0-0": CONTENT[:1],
        f"{edge - 2}-{edge}": CONTENT[edge - 2 : edge + 1],
        "-20": CONTENT[-20:],
    }.items():
        reply = await admin.get("/attachments/1", headers={"Range": f"bytes={asked}"})
        assert (reply.status_code, reply.content) == (206, part)
    assert reply.headers["content-range"] == f"bytes {len(CONTENT) - 20}-{len(CONTENT) - 1}/{len(CONTENT)}"
    assert (await admin.get("/attachments/1", headers={"Range": f"bytes={len(CONTENT)}-"})).status_code == 416
    rows = await service.db.fetch("SELECT label FROM attachments UNION ALL SELECT bytes FROM attachment_chunks")
    assert len(rows) == 4
    assert not any(b"secret words" in value or b"Albar" in value for (value,) in rows)

    await robot.report(item)
    assert (await attach(robot)).status_code == 403
    for lease in (item["lease"], "nonsense"):
        assert (await attach(robot, **{"Relevo-Lease": lease})).json()["code"] == "lease_lost"
    await robot.refused(403, "DELETE", "/attachments/1")
    await admin.ok("DELETE", "/attachments/1")
    assert await service.db.fetchval("SELECT count(*) FROM attachment_chunks") == 0


async def test_a_browser_is_given_nothing_to_run(admin):
    await admin.queue()
    await admin.add()
    for content_type, content in ("text/html", b"<script>alert(1)</script>"), ("image/svg+xml", b""):
        stored = (await attach(admin, content, "page.html", **{"Content-Type": content_type})).json()
        reply = await admin.get(f"/attachments/{stored['id']}")
        assert (reply.content, reply.headers["content-type"]) == (content, "application/octet-stream")
        assert reply.headers["content-disposition"].startswith("attachment;")
        assert "sandbox" in reply.headers["content-security-policy"]
        assert reply.headers["x-content-type-options"] == "nosniff"


async def test_slow_uploads_hold_no_connection_and_a_refused_one_leaves_nothing(service, admin, monkeypatch):
    monkeypatch.setattr(attaching, "MAX_ATTACHMENT_BYTES", CHUNK_BYTES)
    await admin.queue()
    await admin.add()
    go_on = asyncio.Event()

    async def slowly():
        yield CONTENT[:CHUNK_BYTES]
        await go_on.wait()
        yield b"one byte too many"

    uploads = asyncio.gather(*(attach(admin, slowly()) for _ in range(POOL_SIZE + 1)))
    await eventually(lambda: service.db.fetchval("SELECT count(*) > $1 FROM attachment_chunks", POOL_SIZE))
    assert (await admin.ok("GET", "/items/1/attachments"))["items"] == []
    await admin.refused(404, "GET", "/attachments/1")
    await service.db.execute("UPDATE attachments SET created_at = now() - interval '2 days' WHERE id = 1")
    assert await attaching.drop_broken_uploads(service.engine)
    go_on.set()
    assert {reply.status_code for reply in await uploads} == {413}
    assert await service.db.fetchval("SELECT count(*) FROM attachments") == 0
