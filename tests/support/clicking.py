"""Steps that console tests repeat."""

from playwright.async_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def says(page, text):
    await expect(page.locator("#toasts")).to_contain_text(text)
