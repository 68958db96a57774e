"""Each of the page's jobs among 500 stored runs, on a desk and on a phone. Screenshots stay in each test's folder."""

import asyncio
import shutil
from datetime import timedelta

import pytest
from playwright.async_api import expect

from rebut_gateway.access import sign_in_link
from rebut_schemas import evidence, results
from rebut_schemas.activity import Action, Activity
from rebut_schemas.run import Seat
from tests.gateway.records import DIFF
from tests.gateway.stage import TOKEN, staged
from tests.gateway.stored import MONDAY, PRICED, REPOS, UNPRICED, cost_of, fill
from tests.orchestrator import repository
from tests.orchestrator.world import delivered, draft, objecting, objection, writeup
from tests.web.workers import HELD, Workers

pytestmark = pytest.mark.web

QUESTION, FAILURE = "Is the rest of a discount kept as credit?", "assert -5 == 0 <b>"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "runs.db"
    return path, asyncio.run(fill(path, 500))


@pytest.fixture
def stored(store):
    return store[1]


@pytest.fixture
def workers():
    return Workers()


@pytest.fixture
async def stage(store, bus, tmp_path, workers):
    shutil.copy(store[0], tmp_path)
    async with staged(bus, tmp_path, workers.handle, repositories=REPOS[:2]) as stage:
        yield stage


@pytest.fixture(params=[1200, 360], ids=["desk", "phone"])
async def look(request, stage, tab, tmp_path):
    """Signs in. Its result checks that the page is no wider than the screen, and takes a screenshot."""
    await tab.set_viewport_size({"width": request.param, "height": 800})
    await tab.goto(sign_in_link(stage.url, TOKEN))

    async def look(name):
        await tab.wait_for_load_state()
        await tab.evaluate("scrollTo(0, 0)")
        await tab.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        assert await tab.evaluate("document.documentElement.scrollWidth") == request.param

    return look


async def click(tab, role, name):
    await tab.get_by_role(role, name=name, exact=True).click()


async def lists(tab, runs):
    await expect(tab.locator("#others .whole")).to_have_text([run.title for run in runs])
    await expect(tab.locator("#others .cost")).to_have_text([cost_of([run]) for run in runs])


async def test_runs_are_found_and_spend_is_summed(look, stage, stored, tab):
    await expect(tab.locator("#waiting li")).to_have_count(5)
    await lists(tab, stored[:25])
    await tab.get_by_role("searchbox").fill("CASE 007")
    await stage.start("A newcomer")
    await expect(tab.get_by_role("link", name="A newcomer")).to_be_visible()
    await look("runs")
    await tab.get_by_role("searchbox").press("Enter")
    await lists(tab, [stored[-8]])

    await tab.get_by_role("searchbox").fill("refunds")
    await tab.get_by_text("Filters", exact=True).click()
    await tab.get_by_label("Status").select_option("Delivered")
    await tab.get_by_label("Repository").select_option("acme/search")
    await click(tab, "button", "Apply")
    found = [run for run in stored if "refunds" in run.title and (run.status, run.repo) == ("delivered", REPOS[2])]
    await expect(tab.locator("#total strong")).to_have_text(f"{len(found)} runs, {cost_of(found)}")
    await lists(tab, found[:25])
    await click(tab, "link", "Older runs")
    await lists(tab, found[25:])
    await look("found")
    await tab.get_by_role("searchbox").fill('"><b>nothing')
    await click(tab, "button", "Search")
    await expect(tab.locator("#none")).to_have_text("No run fits.")
    await expect(tab.get_by_role("searchbox")).to_have_value('"><b>nothing')

    await click(tab, "link", "Spend")
    for repo in REPOS[1:]:
        row = tab.locator("#by-repo tr", has_text=repo.rpartition("/")[2])
        await expect(row.locator("td").last).to_have_text(cost_of([run for run in stored if run.repo == repo]))
    await expect(tab.locator("#by-repo tr", has_text="search")).to_contain_text("at least $")
    await expect(tab.locator("#by-model tr", has_text=UNPRICED).locator("td").last).to_have_text("unknown")
    whole = cost_of(stored).removeprefix("at least ")
    await expect(tab.locator("#by-model tr", has_text=PRICED).locator("td").last).to_have_text(whole)
    second = [run for run in stored if timedelta(7) <= run.started - MONDAY < timedelta(14)]
    await expect(tab.locator("#by-week tr", has_text="9 Mar 2026")).to_contain_text(cost_of(second))
    await look("spend")
    await click(tab, "link", "9 Mar 2026")
    await expect(tab.locator("#total strong")).to_have_text(f"42 runs, {cost_of(second)}")
    await tab.get_by_role("link", name=second[0].title).click()
    await expect(tab.locator("#summary")).to_contain_text(cost_of(second[:1]))


async def a_change_with_loose_ends(workers, blobs):
    diff, log = await blobs.put(DIFF.encode()), await blobs.put(b"9 passed")
    actions = [Action(tool="run", subject="pytest -k floor", output="1 passed")]
    activity = await blobs.put(Activity(actions=actions).model_dump_json().encode())
    counts = {"command": "pytest", "passed": 9, "failed": 0, "skipped": 0, "seconds": 1, "output": log}
    facts = {
        "not_run": [evidence.NotRun(what="The browser tests", why="They timed out.")],
        "uncovered_lines": [evidence.UncoveredLines(path="shop/cart.py", lines=[12])],
        "runs": [evidence.SuiteRun(name="green", source="1" * 40, tests="1" * 40, **counts)],
    }
    failures = [
        evidence.TestFailure(test=f"tests/test_cart.py::test_{name}", message=FAILURE) for name in ("D1", "D11")
    ]
    seat = Seat(role="readiness-reviewer", phase="delivery", joins="trivial", team=True)
    workers.script |= {
        "list-seats": lambda _: results.SeatsListed(seats=[seat]),
        "draft-spec": lambda request: draft(request, open_questions=[QUESTION]),
        "revise-spec": draft,
        "run-red": lambda request: repository.red(request).model_copy(update={"failures": failures}),
        "verify-change": lambda request: repository.verified(request, **facts).model_copy(update={"diff": diff}),
        "challenge-delivery": objecting(objection("The receipt", severity="minor"), role=seat.role),
        "describe": lambda request: writeup(request).model_copy(update={"responses": []}),
        "deliver": lambda request: delivered(request) if request.state.approved_hazards else HELD,
    }
    workers.logs["implement"] = activity


async def test_a_run_is_started_steered_and_reviewed(look, stage, workers, tab):
    await a_change_with_loose_ends(workers, stage.bus.blobs)
    await click(tab, "link", "Start a run")
    await tab.get_by_label("What should change?").fill("Keep the total at zero\n\nA large discount makes it negative.")
    assert await tab.locator("#repos option").evaluate_all("all => all.map(one => one.value)") == sorted(REPOS[:2])
    await tab.reload()
    await click(tab, "button", "Start the run")
    await expect(tab.locator(".problem")).to_have_text("Name the repository.")
    await tab.get_by_label("Repository").fill(REPOS[2])
    await tab.get_by_label("Budget in dollars").fill("2.5")
    await tab.get_by_label("Let me approve the spec").check()
    await click(tab, "button", "Start the run")
    await expect(tab.locator(".problem")).to_contain_text(f"may not start runs on {REPOS[2]}")
    await look("start")
    await tab.get_by_label("Repository").fill(REPOS[0])
    await click(tab, "button", "Start the run")

    await expect(tab.locator("h1")).to_have_text("Keep the total at zero")
    await tab.get_by_label("Your answer").fill("No, it lapses.")
    await tab.get_by_label("Your name").fill("Support")
    await look("question")
    await click(tab, "button", "Answer")
    await tab.get_by_text("Edit it first").click()
    await tab.get_by_label("R1", exact=True).fill("Never below zero.")
    await click(tab, "button", "Approve with these edits")
    await expect(tab.get_by_role("button", name="Approve the change")).to_be_visible()
    await tab.reload()
    await click(tab, "button", "Approve the change")
    await expect(tab.locator("#status")).to_have_text("Delivered")
    run = await stage.read(tab.url.rpartition("/")[2])
    assert (run["repo"], run["options"]["budget"]["dollars"]) == (REPOS[0], 2.5)

    await tab.goto(tab.url)
    order = await tab.locator("main > section:not(#steering)").evaluate_all("all => all.map(one => one.id)")
    assert order[:5] == ["open", "evidence", "change", "follow-up", "debate"]
    for words in ("The receipt is broken", "proof reproduced", "line 12 of shop/cart.py", "change, with ci.yml"):
        await expect(tab.locator("#still-open")).to_contain_text(words)
    await expect(tab.locator("#not-run")).to_contain_text("The browser tests. They timed out.")
    await expect(tab.locator(".diff .uncovered")).to_contain_text("max(net - discount, 0)")
    await look("delivered")
    await tab.get_by_text("How it failed before the change").click()
    await expect(tab.locator("#criteria pre")).to_have_text([f"tests/test_cart.py::test_D1 {FAILURE}"])
    log = await tab.locator("#criteria [data-label=After] a").get_attribute("href")
    assert await (await tab.request.get(stage.url + log)).text() == "9 passed"
    await click(tab, "link", "The receipt is broken")
    await expect(tab.locator("#objection-O1")).to_be_in_viewport()

    await click(tab, "link", "approved revision 3 of the spec")
    said = [f"answered {QUESTION} No, it lapses.", "edited the spec", "approved revision 3"]
    await expect(tab.locator("#phase-spec .person")).to_contain_text([f"Support (via token) {each}" for each in said])
    await expect(tab.locator("#phase-spec .person").last).to_be_in_viewport()
    await expect(tab.locator("#phase-delivery .turn").last).to_contain_text("(via token) approved the change")
    await tab.get_by_text("What the implementer did").click()
    await expect(tab.locator("#phase-build").get_by_text("pytest -k floor")).to_be_visible()
    await look("unfolded")

    await tab.get_by_label("What else should change?").fill("Show the lapsed rest on the receipt")
    await click(tab, "button", "Follow up")
    await expect(tab.locator("#follow-up")).to_contain_text(f"{run['options']['followUps'] - 1} of ")
    await expect(tab.locator("#debate")).to_contain_text("Show the lapsed rest on the receipt")
    assert "Show the lapsed rest" in workers.asked("write-tests")[-1].model_dump_json()


@pytest.mark.parametrize("look", [360], indirect=True, ids=["phone"])
async def test_an_issues_address_starts_a_run_whose_budget_stop_says_what_to_add(look, stage, tab):
    await click(tab, "link", "Start a run")
    await tab.get_by_label("What should change?").fill(f"{REPOS[1]}/issues/7")
    await tab.get_by_label("Budget in dollars").fill("0.03")
    await click(tab, "button", "Start the run")
    await expect(tab.locator("#stop")).to_contain_text("The run is limited to $0.03")
    run = await stage.read(tab.url.rpartition("/")[2])
    assert (run["repo"], run["issue"]["url"]) == (REPOS[1], f"{REPOS[1]}/issues/7")

    await tab.get_by_label("More dollars").fill("")
    await click(tab, "button", "Resume")
    await expect(tab.locator("#stop")).to_contain_text("Resuming added no dollars")
    await look("budget")
    await tab.get_by_label("More dollars").fill("1")
    await click(tab, "button", "Resume")
    await expect(tab.locator("#status")).to_have_text("Delivered")
    await expect(tab.locator("#still-open")).to_contain_text("No objection or doubt is open.")
