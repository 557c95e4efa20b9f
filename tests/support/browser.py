"""A real Chromium on the console. Any error in its console, or request to another host, fails the test."""

import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import async_playwright, expect

from relevo.access.setup_links import use_setup_link

# The headless shell is the same engine with no windows to build, so pages open sooner.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, _PROGRAMS)), None)
AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"
PASSWORD = "a few plain words"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]
# Running only the rules that can fail a test takes half the time.
_SERIOUS_FINDINGS = """async source => {
    window.axe || (0, eval)(source);
    const rules = axe._audit.rules.filter(rule => rule.enabled && !["minor", "moderate"].includes(rule.impact));
    const options = {runOnly: rules.map(rule => rule.id), resultTypes: ["violations"], preload: false};
    return (await axe.run(options)).violations;
}"""

expect.set_options(timeout=20_000)


async def session_of(service, name="admin", **roles_by_folder):
    """A session's token. With roles, such as Shared="reviewer", the person is created first."""
    if roles_by_folder:
        grants = [{"role": role, "folder": folder} for folder, role in roles_by_folder.items()]
        await service.admin.ok("POST", "/people", {"name": name, "grants": grants})
    link = await service.admin.ok("POST", f"/people/{name}/setup-link")
    return await use_setup_link(service.engine, link["token"], PASSWORD)


class Browser:
    def __init__(self, chromium, url):
        self._chromium, self._url = chromium, url
        self.errors = []

    async def page(self, session=None, **options):
        """A tab of its own, in Madrid's time zone at 1280 pixels unless told otherwise."""
        defaults = {"base_url": self._url, "timezone_id": "Europe/Madrid", "viewport": {"width": 1280, "height": 800}}
        context = await self._chromium.new_context(**defaults | options)
        if session:
            await context.add_cookies([{"name": "relevo_session", "value": session, "url": self._url}])
        page = await context.new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("request", self._check_host)
        return page

    def _check_host(self, request):
        if not request.url.startswith((self._url, "data:", "blob:")):
            self.errors.append(f"a request to {request.url}")


@asynccontextmanager
async def open_browser(url):
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET + _NO_GPU)
        yield Browser(chromium, url)
        await chromium.close()


async def assert_accessible(page):
    serious = await page.evaluate(_SERIOUS_FINDINGS, AXE.read_text())
    findings = [(found["id"], [node["html"][:200] for node in found["nodes"][:3]]) for found in serious]
    assert not findings, f"{page.url}: {findings}"
