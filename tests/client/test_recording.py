"""Recordings of failed items."""

import base64
import io
import shutil
import subprocess
import sys

import av
import pytest
from playwright.async_api import async_playwright

from relevo_client.film import Film

PLAY = """async source => {
    const video = Object.assign(document.createElement("video"), {src: source, muted: true});
    await video.play();
    const canvas = document.createElement("canvas").getContext("2d");
    video.currentTime = video.duration - 1;
    await new Promise(done => video.onseeked = done);
    canvas.drawImage(video, 0, 0);
    return [video.duration, video.videoWidth, canvas.getImageData(5, 5, 1, 1).data[0]];
}"""


@pytest.fixture
def white_screen(needs, monkeypatch):
    command = [needs(shutil.which("Xvfb"), "Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-wr", "-screen", "0"]
    with subprocess.Popen([*command, "641x481x24"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as xvfb:
        monkeypatch.setenv("DISPLAY", f":{int(xvfb.stdout.readline())}")
        yield
        xvfb.terminate()


async def fail_if_asked(item):
    if item.data:
        raise LookupError("no such window")


async def test_a_failure_gets_a_recording_that_chromium_plays(admin, async_client, white_screen, needs):
    chromium = needs(shutil.which("chromium"), "Chromium")
    await admin.queue(record_failures=True)
    good, bad = await admin.add(), await admin.add(data={"fail": True})
    await async_client.work("q", fail_if_asked, until_idle=True)
    assert (await admin.ok("GET", f"/items/{good['id']}/attachments"))["items"] == []
    (recording,) = (await admin.ok("GET", f"/items/{bad['id']}/attachments"))["items"]
    assert (recording["kind"], recording["content_type"]) == ("recording", "video/webm")

    video = (await admin.get(f"/attachments/{recording['id']}")).content
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.launch(executable_path=chromium)).new_page()
        seconds, width, brightness = await page.evaluate(
            PLAY, f"data:video/webm;base64,{base64.b64encode(video).decode()}"
        )
    assert 10 <= seconds < 30 and width == 640 and brightness > 240


def test_a_long_film_keeps_its_last_three_minutes():
    film = Film()
    for second in range(250):
        film.add(second, bytes([second]) * (63 * 47 * 4), 63, 47)
    with av.open(io.BytesIO(film.webm())) as video:
        assert 170 <= video.duration / av.time_base <= 180
        shades = [bytes(frame.reformat(format="rgb24").planes[0])[0] for frame in video.decode(video=0)]
    assert shades[0] == pytest.approx(250 - len(shades), abs=4) and shades[-1] == pytest.approx(249, abs=4)


@pytest.mark.parametrize("why", ["no screen", "extra"])
async def test_without_a_screen_or_the_extra_one_line_says_why(service, admin, async_client, monkeypatch, why):
    monkeypatch.delenv("DISPLAY", raising=False)
    if why == "extra":
        monkeypatch.setitem(sys.modules, "mss", None)
    await admin.queue(record_failures=True)
    _, bad = await admin.add(), await admin.add(data={"fail": True})
    await async_client.work("q", fail_if_asked, until_idle=True)
    ((item_id, line),) = await service.db.fetch("SELECT item_id, message FROM item_logs")
    assert item_id == bad["id"] and line.decode().startswith("No recording: ") and why in line.decode()
    assert (await admin.item(bad))["error"]["reason"] == "LookupError: no such window"
