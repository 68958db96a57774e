"""The whole product behind the page: `rebut up`, the example, and a scripted model."""

import asyncio
import threading

import pytest
import yaml
from playwright.async_api import expect

from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import ModelServer, recorded

pytestmark = pytest.mark.web

MARKUP = "<img src=x onerror=alert(1)><b id=injected>bold</b>"
ANSWER = "Only searches. Größe 合計"


def example_with_a_question(path):
    replies = yaml.safe_load((EXAMPLE / "replies.yaml").read_text())
    question = replies["ambiguity-reviewer"][1][-1]["reply"]["questions"][0]
    question |= {"question": f"Is {MARKUP} limited too?", "requiresUserInput": True}
    drafts = replies["requirements-synthesizer"]
    revised = drafts[2][-1]["reply"]
    drafts[2] = [{"reply": revised | {"answers": [{"question": "Q1", "kind": "needs-person", "text": "Unsafe."}]}}]
    drafts[3] = [{"reply": revised | {"answers": []}}]
    # A third file of source calls for a review map.
    replies["implementer"][1].insert(0, {"write_file": {"path": "bookshop/__init__.py", "content": '"""A shop."""\n'}})
    nodes = [{"id": "app", "label": "App.respond", "path": "bookshop/app.py", "changed": True}]
    replies["visualization-specialist"] = {1: [{"reply": {"summary": "A limit.", "nodes": nodes, "edges": []}}]}
    path.write_text(yaml.safe_dump(replies))
    return recorded(path)


@pytest.fixture
def up(tmp_path):
    """The Challenger's first reply waits for `go`."""
    go, replies = threading.Event(), example_with_a_question(tmp_path / "replies.yaml")

    def script(asked):
        assert asked.role != "ambiguity-reviewer" or go.wait(120)
        return replies(asked)

    repo = example_repo(tmp_path / "repo")
    with ModelServer(script) as models:
        rebut = Rebut(tmp_path / "rebut", **models.env)
        with rebut.start("up", "--port", 0, "--repo", repo, "--model", "openai:mock", stderr=None) as process:
            try:
                yield rebut, repo, next(line.strip() for line in process.stdout if "/sign-in?" in line), go
            finally:
                go.set()
                process.terminate()


async def test_a_run_is_followed_answered_and_exported(up, tab, tmp_path):
    rebut, repo, link, go = up
    url, requested = link.partition("/sign-in")[0], []
    tab.on("request", lambda request: requested.append(request))
    await tab.goto(link)
    await expect(tab.get_by_text("No runs yet")).to_be_visible()
    assert (tab.url, await tab.evaluate("document.cookie")) == (f"{url}/", "")

    await tab.get_by_role("link", name="Start one").click()
    await expect(tab.get_by_label("Repository")).to_have_value(str(repo))
    await tab.get_by_label("What should change?").fill(f"{MARKUP}\n{(EXAMPLE / 'issue.md').read_text()}")
    await tab.get_by_role("button", name="Start the run").click()
    await expect(tab.locator("#at-work")).to_contain_text("ambiguity-reviewer")
    run = tab.url.rpartition("/")[2]
    loaded = sum(request.is_navigation_request() for request in requested)

    # Half is typed before the question comes, and the rest after. It becomes the answer only when the person says so.
    await tab.locator(".answer textarea").press_sequentially(ANSWER[:5])
    go.set()
    await expect(tab.locator("#stop")).to_contain_text(f"Is {MARKUP} limited too?")
    await tab.keyboard.type(ANSWER[5:])
    await tab.get_by_role("button", name="Copy it into the form").click()
    await tab.keyboard.press("Control+Enter")

    await expect(tab.locator("#status")).to_have_text("Delivered", timeout=200_000)
    assert sum(request.is_navigation_request() for request in requested) == loaded
    assert sum("/events" in request.url for request in requested) == 1, "the stream broke off"
    assert all(request.url.startswith(url) for request in requested)

    export = tmp_path / "run.html"
    export.write_text((await asyncio.to_thread(rebut.run, "show", run, "--html")).stdout, encoding="utf-8")
    for address in (None, export.as_uri()):
        if address:
            await tab.goto(address)
        await expect(tab.locator("h1")).to_have_text(MARKUP)
        await expect(tab.locator("#issue")).to_contain_text(MARKUP)
        await expect(tab.locator("img, #injected")).to_have_count(0)
        await expect(tab.locator("#question-Q1")).to_contain_text(ANSWER)
        await expect(tab.locator("#objection-O1 .outcome")).to_contain_text("Mended")
        await expect(tab.locator("#objection-O2")).to_contain_text("Did not reproduce")
        await expect(tab.locator("#summary")).to_contain_text("4 of 4 met")
        await expect(tab.locator("#summary")).to_contain_text("cost unknown")
        await expect(tab.locator("#before-D1-1")).to_contain_text("AssertionError")
        await expect(tab.locator("#caveats")).to_contain_text("Checked by acceptance-reviewer")
        await expect(tab.locator("#review-map svg.changed")).to_have_count(3)
        await expect(tab.locator(".diff .added", has_text="class RateLimit:")).to_be_visible()
        await expect(tab.locator(".round").first).to_have_css("display", "grid")

    await tab.set_viewport_size({"width": 360, "height": 740})
    assert await tab.evaluate("document.documentElement.scrollWidth") == 360
