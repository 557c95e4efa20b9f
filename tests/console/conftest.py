import pytest

from tests.support.browser import AXE, CHROMIUM, open_browser, session_of


@pytest.fixture
async def browser(service, needs):
    needs(CHROMIUM, "Chromium")
    needs(AXE.exists(), "axe-core (see tests/package.json)")
    async with open_browser(service.url) as opened:
        yield opened
    assert opened.errors == []


@pytest.fixture
async def page(service, browser):
    """The admin's tab."""
    return await browser.page(await session_of(service))
