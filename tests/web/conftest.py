import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.gateway.stage import staged

expect.set_options(timeout=60_000)


@pytest.fixture
async def stage(bus, tmp_path):
    async with staged(bus, tmp_path) as stage:
        yield stage


@pytest.fixture
async def tab():
    """A page in Chromium. The test fails if a script throws, or the content security policy has to step in."""
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is not on PATH. Install it, for instance with: apt-get install chromium"
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        tab = await browser.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield tab
        await browser.close()
    assert not faults
