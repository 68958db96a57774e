"""What a person types goes where they meant it, or stays in front of them. The orchestrator is the real one."""

import asyncio

import pytest
from playwright.async_api import expect

from rebut_gateway.access import sign_in_link
from rebut_gateway.app import serve
from tests.gateway.stage import TOKEN, settings, staged
from tests.orchestrator.world import judgement
from tests.web.workers import FIRST, HELD, SECOND, Workers

pytestmark = pytest.mark.web

APPROVING = {"overrides": {"approveSpec": True}}


@pytest.fixture
def workers():
    return Workers()


@pytest.fixture
async def stage(bus, tmp_path, workers):
    async with staged(bus, tmp_path, workers.handle) as stage:
        yield stage


async def opened(tab, url, name, updates=True):
    if not updates:
        await tab.route("**/events?*", lambda route: None)
    await tab.goto(sign_in_link(url, TOKEN))
    await tab.goto(f"{url}/runs/{name}")


async def send(tab, text):
    await tab.locator(".answer textarea").fill(text)
    await tab.locator(".answer button").click()


async def elsewhere(stage, name, verb, **body):
    assert (await stage.client.post(f"/api/runs/{name}/{verb}", json=body)).status_code == 202


async def reaches(stage, name, /, **facts):
    async with asyncio.timeout(60):
        while not facts.items() <= (run := await stage.read(name)).items():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return run


async def test_a_yes_from_an_older_tab_does_not_answer_the_next_question(stage, workers, tab):
    workers.ask_twice()
    name = await stage.waiting()
    await opened(tab, stage.url, name, updates=False)
    await elsewhere(stage, name, "answer", text="No.", to=1)
    await reaches(stage, name, waits=["question"] * 2)
    await expect(tab.locator("#stop")).to_contain_text(FIRST)
    await send(tab, "Yes, that is fine.")

    await expect(tab.locator("#notice")).to_contain_text("has moved on")
    await expect(tab.locator("#stop")).to_contain_text(SECOND)
    await expect(tab.locator("#unsent")).to_contain_text(FIRST)
    await expect(tab.locator("#unsent textarea")).to_have_value("Yes, that is fine.")
    await expect(tab.get_by_label("Your answer")).to_have_value("")
    assert len((await reaches(stage, name, status="waiting"))["guidance"]) == 1


async def test_half_typed_words_are_set_aside_when_a_question_comes_or_changes(stage, workers, tab):
    workers.ask_twice()
    drafted, name = workers.hold("draft-spec"), await stage.start()
    await opened(tab, stage.url, name)
    await tab.get_by_label("Guidance for the turns").press_sequentially("Keep it ")
    drafted.set()
    await expect(tab.locator("#stop")).to_contain_text(FIRST)
    await tab.keyboard.type("short.")
    await tab.keyboard.press("Control+Enter")
    await tab.get_by_label("Your answer").fill("Yes.")
    await elsewhere(stage, name, "answer", text="No.", to=1)
    await expect(tab.locator("#stop")).to_contain_text(SECOND)

    await tab.reload()
    guidance, answer = tab.locator("#unsent .card").nth(0), tab.locator("#unsent .card").nth(1)
    await expect(guidance.get_by_role("textbox")).to_have_value("Keep it short.")
    await expect(answer.get_by_role("textbox")).to_have_value("Yes.")
    await expect(tab.get_by_label("Your answer")).to_have_value("")
    await answer.get_by_role("button", name="Discard").click()
    await guidance.get_by_role("button", name="Copy").click()
    await tab.keyboard.press("Control+Enter")

    await expect(tab.locator("#status")).to_have_text("Delivered")
    await expect(tab.locator("#unsent")).to_be_empty()
    said = [given["text"] for given in (await stage.read(name))["guidance"]]
    assert said == [f"Question: {FIRST}\nNo.", f"Question: {SECOND}\nKeep it short."]


@pytest.mark.parametrize("later", ["implement", "change-approval"])
async def test_a_comment_on_a_spec_that_was_approved_meanwhile_is_refused(stage, workers, tab, later):
    workers.script["deliver"], gate = lambda _: HELD, workers.hold(later)
    name = await stage.waiting(**APPROVING)
    await opened(tab, stage.url, name, updates=False)
    await elsewhere(stage, name, "approve", to=1)
    await reaches(stage, name, **{"stage": later} if later == "implement" else {"waits": ["spec-approval", later]})
    await send(tab, "Do NOT build this; change R1 first.")

    await expect(tab.locator("#notice")).to_contain_text("has moved on")
    await expect(tab.locator("#unsent textarea")).to_have_value("Do NOT build this; change R1 first.")
    gate.set()
    assert (await reaches(stage, name, status="waiting"))["guidance"] == []


async def test_edits_outlast_a_closed_fold_a_comment_and_another_tabs_comment(stage, tab):
    name = await stage.waiting(**APPROVING)
    await opened(tab, stage.url, name)
    fold, first = tab.get_by_text("Edit it first"), tab.locator(".editor").get_by_label("R1", exact=True)
    await fold.click()
    await first.fill("Never below zero.")
    await fold.click()
    await tab.get_by_role("button", name="Approve the spec").click()
    await expect(tab.locator(".editor .problem")).to_contain_text("would go on without this")
    await expect(first).to_be_focused()

    for revision, comment in enumerate([send(tab, "Narrower."), elsewhere(stage, name, "answer", text="No.", to=2)], 1):
        await comment
        await expect(tab.locator(f"#edit-{revision + 1}")).to_be_visible()
        await expect(tab.locator("#unsent")).to_contain_text(f"edits to revision {revision}")
        await tab.get_by_role("button", name="Copy").click()
        await expect(first).to_have_value("Never below zero.")

    approve, objective = tab.get_by_role("button", name="Approve with these edits"), tab.get_by_label("Objective")
    await objective.fill("  ")
    await approve.click()
    await expect(tab.locator(".editor .problem")).to_have_text("Objective is empty.")
    await objective.fill("Work.")
    await tab.get_by_label("How to check D2").fill("A test of zero.")
    await approve.click()
    await expect(tab.locator(".editor .problem")).to_contain_text("D2 has no text")
    await tab.get_by_label("How to check D2").fill("")
    await approve.click()
    await expect(tab.locator("#status")).to_have_text("Delivered")
    await expect(tab.locator("#unsent")).to_be_empty()
    assert (await stage.read(name))["specs"][-1]["requirements"] == [{"id": "R1", "text": "Never below zero."}]


async def test_guidance_is_heard_during_the_jurors_turn_and_called_too_late_during_the_push(stage, workers, tab):
    workers.script["judge"] = lambda request: request.number == 2 and judgement("steer", guidance="Rename it.")
    judged, pushed, name = workers.hold("judge"), workers.hold("deliver"), await stage.start()
    await opened(tab, stage.url, name)
    await expect(tab.locator("#at-work")).to_contain_text("juror")
    await send(tab, "Do not ship; rename it first.")
    await expect(tab.locator("#notice")).to_contain_text("Guidance taken")
    await expect(tab.locator("#unheard")).to_contain_text("rename it first")
    await expect(tab.locator("#unheard")).to_be_in_viewport()

    judged.set()
    await expect(tab.locator("#at-work")).to_contain_text("delivery: deliver")
    await expect(tab.locator("#unheard")).to_have_count(0)
    for request in (workers.asked("judge")[1], *workers.asked("fix")):
        assert request.brief.guidance[0].text == "Do not ship; rename it first."
    assert len(workers.asked("fix")) == 1

    await send(tab, "And add a note.")
    await expect(tab.locator(".answer .problem")).to_contain_text("too late")
    pushed.set()
    await expect(tab.locator("#status")).to_have_text("Delivered")
    await expect(tab.locator("#unsent textarea")).to_have_value("And add a note.")


@pytest.mark.parametrize("way", ["pasting the link", "another tab"])
async def test_an_answer_outlasts_a_restart_with_a_new_token(stage, workers, tab, way):
    workers.ask_twice()
    name, new_token = await stage.waiting(), "the-token-of-the-next-start"
    async with serve(stage.bus, settings()) as url:
        await opened(tab, url, name)
        await tab.get_by_label("Your answer").fill("Größe 合計")
    async with serve(stage.bus, settings(port=int(url.rpartition(":")[2]), tokens=[new_token])):
        await tab.get_by_role("button", name="Answer").click()
        await expect(tab.locator(".answer .problem")).to_contain_text("You are signed out")
        if way == "another tab":
            await tab.request.get(sign_in_link(url, new_token))  # it shares the tab's cookies
        else:
            await tab.get_by_role("link", name="Sign in again").click()
            await tab.get_by_label("Token").fill(sign_in_link(url, new_token))
            await tab.get_by_role("button", name="Sign in").click()
        await expect(tab.get_by_label("Your answer")).to_have_value("Größe 合計")
        await tab.get_by_role("button", name="Answer").click()
        await expect(tab.locator("#stop")).to_contain_text(SECOND)
    assert (await stage.read(name))["guidance"][0]["text"].endswith("Größe 合計")


async def test_a_change_that_the_juror_refused_is_guided_and_resumed_on_a_phone(stage, workers, tab):
    workers.script["judge"] = lambda request: request.number == 1 and judgement("terminate")
    await tab.set_viewport_size({"width": 360, "height": 740})
    await opened(tab, stage.url, await stage.start())
    await expect(tab.locator(".steps .failed")).to_contain_text("Delivery")
    box = await tab.get_by_role("link", name="Issue and context").bounding_box()
    assert box["x"] + box["width"] <= 360
    assert (await tab.get_by_role("link", name="Priors").bounding_box())["height"] >= 40

    await send(tab, "Rename it.")
    await expect(tab.locator("#unheard")).to_contain_text("if you resume")
    await tab.get_by_role("button", name="Resume").click()
    await expect(tab.locator("#status")).to_have_text("Delivered")
    assert "Rename it." in [given.text for given in workers.asked("fix")[0].brief.guidance]
