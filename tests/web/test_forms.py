import asyncio

import pytest
from playwright.async_api import expect

from rebut_gateway.access import sign_in_link
from rebut_gateway.app import serve
from tests.gateway.records import record
from tests.gateway.stage import TOKEN, settings

pytestmark = pytest.mark.web


async def test_a_spec_is_edited_and_approved_after_signing_in_by_keyboard(stage, tab):
    name = await stage.waiting("Fix it.", overrides={"approveSpec": True})
    await tab.goto(f"{stage.url}/runs/{name}")
    await expect(tab.get_by_label("Token")).to_be_focused()
    await tab.keyboard.type(f"{TOKEN}\n")
    await tab.get_by_text("Edit it first").press("Enter")
    await expect(tab.get_by_role("button", name="Approve the spec")).to_be_hidden()
    await tab.get_by_label("R1", exact=True).fill("Never below zero.")
    await tab.get_by_label("R2", exact=True).fill("Whole cents.")
    for item in ("D1", "D2"):
        await tab.get_by_label(item, exact=True).fill("")
    approve = tab.get_by_role("button", name="Approve with these edits")
    await approve.press("Enter")
    await expect(tab.locator(".editor .problem")).to_contain_text("no Definition of Done")
    await tab.get_by_label("D1", exact=True).fill("It gives 0.")
    await approve.press("Enter")

    await expect(tab.locator("#spec del")).to_have_text("Smaller discounts are as before.")
    spec = (await stage.read(name))["specs"][-1]
    assert spec["requirements"] == [{"id": "R1", "text": "Never below zero."}, {"id": "R2", "text": "Whole cents."}]
    assert spec["definitionOfDone"] == [{"id": "D1", "text": "It gives 0.", "check": "A test of `total`."}]
    assert spec["paths"] == ["shop/cart.py"]


async def test_resume_cancel_and_forget(stage, tab):
    name = await stage.waiting("Fix it.", overrides={"budget": {"tokens": 1}})
    await stage.memory.learn(record())
    tab.on("dialog", lambda dialog: dialog.accept())
    await tab.goto(sign_in_link(stage.url, TOKEN))
    await tab.get_by_role("link", name="Fix it.").click()
    await tab.get_by_label("More tokens").fill("1000000")
    await tab.get_by_role("button", name="Resume").click()
    await expect(tab.locator("#at-work")).to_contain_text("test-engineer")
    await tab.get_by_role("button", name="Cancel the run").click()
    await expect(tab.locator("#status")).to_have_text("Cancelled")
    assert (await stage.read(name))["status"] == "cancelled"

    await tab.get_by_role("link", name="Priors").click()
    first, *rest = await stage.memory.recall()
    await tab.get_by_role("button", name="Forget").first.click()
    await expect(tab.locator(f"li[id$='{first.id}']")).to_have_count(0)
    await expect(tab.get_by_role("button", name="Forget")).to_have_count(len(rest))
    assert first.id not in [prior.id for prior in await stage.memory.recall()]


async def test_the_page_catches_up_when_the_gateway_is_back(stage, tab):
    name = await stage.waiting()
    async with serve(stage.bus, settings()) as url:
        await tab.goto(sign_in_link(url, TOKEN))
        await tab.goto(f"{url}/runs/{name}")
    await expect(tab.locator("#connection")).to_have_text("Reconnecting…")
    await stage.client.post(f"/api/runs/{name}/answer", json={"text": "No."})
    async with serve(stage.bus, settings(port=int(url.rpartition(":")[2]))):
        await expect(tab.locator("#connection")).to_be_empty()
        await stage.client.post(f"/api/runs/{name}/cancel")
        await expect(tab.locator("#status")).to_have_text("Cancelled")


async def test_another_site_cannot_use_the_cookie(stage, tab):
    """The other site is on another port of the same host, where the browser does send the cookie."""
    name = await stage.waiting()
    form = f"<form method=post action={stage.url}/api/runs/{name}/cancel><button>Go</button></form>"

    async def other_site(reader, writer):
        await reader.readline()
        writer.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{form}".encode())
        writer.close()

    await tab.goto(sign_in_link(stage.url, TOKEN))
    async with await asyncio.start_server(other_site, "127.0.0.1", 0) as server:
        await tab.goto(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        async with tab.expect_response(f"**/{name}/cancel") as caught:
            await tab.get_by_role("button").click()
        response = await caught.value
        assert (response.status, "rebut-" in await response.request.header_value("cookie")) == (403, True)
        await tab.goto("about:blank")
    assert (await stage.read(name))["status"] == "waiting"
