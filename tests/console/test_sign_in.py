import re

import httpx
import pytest
from playwright.async_api import expect

from relevo.access.setup_links import first_start_link
from tests.support.browser import PASSWORD, assert_accessible, session_of


async def test_the_first_link_sets_a_password_that_then_signs_in(service, browser):
    page = await browser.page()
    await page.goto((await first_start_link(service.db)).path)
    await page.get_by_label("Password").fill("short")
    await page.get_by_role("button", name="Set password").click()
    await expect(page.get_by_role("alert")).to_contain_text("Password must have 12")
    await assert_accessible(page)
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_role("button", name="Set password").click()
    await expect(page.get_by_role("status")).to_contain_text("Your password is set.")

    await page.get_by_role("button", name="Sign out").click()
    await page.wait_for_url("**/sign-in")
    await page.goto("/?from=here")
    await page.get_by_label("Name").fill("Admin")
    await page.get_by_label("Password").fill("not the password")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("wrong")
    await expect(page.get_by_label("Name")).to_have_value("Admin")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await page.wait_for_url(f"{service.url}/?from=here")
    await assert_accessible(page)
    await page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    with pytest.raises(AssertionError, match="button-name"):
        await assert_accessible(page)


async def test_the_session_cookie_is_guarded_and_other_sites_are_refused(service):
    await session_of(service)
    form, own = {"name": "admin", "password:exact": PASSWORD}, {"Relevo-CSRF": "none"}
    async with httpx.AsyncClient(base_url=service.url, trust_env=False) as client:
        for headers in ({}, own | {"Origin": "http://elsewhere.test"}, own | {"Sec-Fetch-Site": "same-site"}):
            assert (await client.post("/sign-in", data=form, headers=headers)).status_code == 403
        by_https = own | {"Origin": service.url.replace("http:", "https:")}
        reply = await client.post("/sign-in?next=//elsewhere.test", data=form, headers=by_https)
        assert reply.headers["HX-Redirect"] == "/"
        assert all(flag in reply.headers["Set-Cookie"] for flag in ("HttpOnly", "Secure", "SameSite=lax"))

        cookie = {"Cookie": re.match(r"[^;]+", reply.headers["Set-Cookie"])[0]}
        home = await client.get("/", headers=cookie)
        assert "default-src 'self'" in home.headers["Content-Security-Policy"]
        assert (await client.get("/api/v1/queues", headers=cookie)).status_code == 401
        missing = await client.get("/nothing", headers={"Accept": "text/html"})
        assert (missing.status_code, "<h1>Not found" in missing.text) == (404, True)
