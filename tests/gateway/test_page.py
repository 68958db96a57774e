import re
from html.parser import HTMLParser
from itertools import combinations, product
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from rebut_gateway.page import debate, diff, drawing, rendering, review
from rebut_orchestrator import catalog
from rebut_schemas.activity import Action, Activity, RoleLog
from rebut_schemas.base import Blob
from rebut_schemas.evidence import Observation, ProbeResult, TestFailure, Validation
from rebut_schemas.objection import ProbeProof
from rebut_schemas.queries import RunFilter, RunPage
from rebut_schemas.replies import ReviewMap
from rebut_schemas.run import Run, Stop
from tests.gateway.records import DIFF, RECORD, charge, record, turn, waiting
from tests.support.deliveries import objection, ruled

MARKUP = "`<i>`'\"></textarea></title><img src=x onerror=alert(1)>"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), [], []
        self.feed(html.replace("&nbsp;", " "))
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.pieces += [] if self.lasttag == "style" else [data]


def shown(run, change=DIFF):
    return Parsed(rendering.export(run, change)).text


def listing(run, **values):
    plain = {"wanted": RunFilter(), "choices": None, "total": None, "waiting": [], "offset": 0}
    return rendering.render("runs", found=RunPage(runs=[run]), **plain | values)


def poisoned(value):
    """Every field that takes free text gets markup."""
    if isinstance(value, list):
        return [poisoned(item) for item in value]
    if isinstance(value, BaseModel):
        free = {name for name, field in type(value).model_fields.items() if "Literal" not in str(field.annotation)}
        return value.model_copy(update={name: poisoned(getattr(value, name)) for name in free})
    return value + MARKUP if isinstance(value, str) else value


@pytest.mark.parametrize("kind", ["question", "spec-approval", "change-approval", "budget", "outage"])
def test_markup_in_any_field_stays_text(kind):
    hazard = {"id": "h", "kind": "destructive", "path": "a", "detail": "b"}
    run = poisoned(waiting(kind, questions=["Why?"], hazards=[hazard], nextStep="Go on."))
    run.usage_by_model = {MARKUP: run.usage}
    wanted, report = RunFilter(search=MARKUP, repo=MARKUP, model=MARKUP), catalog.spend([run])
    change = DIFF.replace("net", MARKUP).replace("cart.py", MARKUP)
    for html in (
        rendering.export(run, change),
        rendering.render("run", run=run, diff=change),
        listing(run, wanted=wanted, choices=report, total=report, waiting=[run]),
        rendering.render("spend", wanted=wanted, choices=report, report=report),
        rendering.render("new", name="x", allowed=[MARKUP], repos=[MARKUP]),
        rendering.export(run.model_copy(update={"status": "delivered"}), change),
        rendering.render("priors", priors=run.priors),
        rendering.render("sign-in", destination=MARKUP, problem=MARKUP),
    ):
        parsed = Parsed(html)
        assert "<img src=x" in parsed.text
        assert not parsed.tags & {"img", "i"}
        assert not [name for name, _ in parsed.attributes if name.startswith("on") or name == "style"]


def test_a_finished_review_is_called_reviewed_and_has_no_phases():
    run = record(mode="review", status="unchanged", stop={"kind": "reviewed", "reason": "None reproduced."})
    listed = Parsed(listing(run)).text
    assert all("Reviewed" in text and "Unchanged" not in text for text in (listed, shown(run)))
    assert ("aria-label", "Phases") not in Parsed(rendering.export(run, DIFF)).attributes


def test_a_review_names_its_branch_and_a_prior_links_to_its_run():
    run = record(mode="review", source={"location": "/shop", "head": "faster-search"})
    assert "of faster-search" in shown(run)
    prior = run.priors[0].model_copy(update={"latest_run": "one"})
    assert ("href", "/runs/one") in Parsed(rendering.render("priors", priors=[prior])).attributes


def test_guidance_that_no_role_heard_is_called_too_late():
    late = r"This came too late, and no role has heard it\s*user: Rename it\."
    guidance = [{"author": "user", "kind": "guidance", "text": "Rename it."}]
    assert re.search(late, shown(record(status="unchanged", guidance=guidance, guidanceHeard=0)))
    assert "too late" not in shown(record(status="unchanged", guidance=guidance, guidanceHeard=1))


def test_an_export_holds_the_whole_run_and_loads_nothing():
    html = rendering.export(record(issue={"title": "t", "text": "t", "url": "javascript:alert(1)"}), DIFF)
    parsed = Parsed(html)
    assert not parsed.tags & {"script", "link", "form", "img"}
    assert all(value.startswith(("#", "https://")) for name, value in parsed.attributes if name in ("href", "src"))
    assert "url(" not in html.replace("url(#arrow)", "")
    for part in (
        "2 of 2 met",
        "3 raised, 1 open",
        "Did not reproduce",
        "Revision 1",
        "max(net - discount, 0)",
        "$0.12",
    ):
        assert part in parsed.text
    assert re.search(r"Quotation of shop/cart.py:8-9\s*Cited", parsed.text)


def test_every_stop_is_drawn_for_a_run_with_next_to_nothing_in_it():
    bare = {name: RECORD[name] for name in ("run", "title", "repo", "started", "updated", "issue", "source", "options")}
    kinds = get_args(Stop.model_fields["kind"].annotation)
    for kind, status in product(kinds, ("waiting", "failed")):
        specs = [{"objective": "o", "approach": "a"}] if kind == "spec-approval" else []
        run = Run(**bare, status=status, specs=specs, stop={"kind": kind, "reason": "The reason."})
        assert "The reason." in rendering.render("run", run=run, diff="")


def test_the_page_says_what_was_not_run_cited_or_ruled():
    cited = {
        "criterion": "D1",
        "kind": "quotation",
        "target": "NEWS",
        "before": "failed",
        "after": "passed",
        "met": True,
    }
    evidence = RECORD["evidence"] | {"notRun": [{"what": "lint", "why": "It timed out."}], "validations": [cited]}
    weakening = {"kind": "replaced-tests", "ids": ["test_old[1]"]}
    objections = [objection("contested", ran=False), objection("rejected", None, weakening=weakening, **ruled())]
    text = shown(record(evidence=evidence | {"mutantsNotJudged": 2}, objections=objections))
    assert "with 1 thing not run" in text.partition("Definition of Done")[0]
    for part in (
        *("lint. It timed out.", "1 cited, not executed", "absent present Cited", "2 deliberate faults not judged"),
        *("to exit 1 Not run", "test_old[1]", "Ruled by the mediator", "not known to have run anything"),
    ):
        assert part in text
    assert "Reproduced" not in text


@pytest.mark.parametrize(
    ("target", "own", "other"),
    [
        ("test_floor", "tests/test_cart.py::Cart::test_floor[0-5]", "tests/test_cart.py::test_floor_twice"),
        ("Cart.test_floor", "tests/test_cart.py::Cart::test_floor", "tests/test_cart.py::Bill::test_floor"),
        ("stays at zero", "cart.test.js::cart > stays at zero", "cart.test.js::cart > never stays at zero"),
        ("TestFloor", "cart::TestFloor/empty", "cart::TestFloors"),
        ("tests/test_cart.py::test_floor", "tests/test_cart.py", "tests/test_bill.py"),
    ],
)
def test_an_item_gets_the_output_of_its_own_test_alone(target, own, other):
    failures = [TestFailure(test=test, message="") for test in (own, other)]
    assert review.failures_of(Validation(criterion="D1", kind="test", target=target), failures) == failures[:1]


def test_a_persons_answer_is_named_at_its_question_and_guidance_stands_before_the_turn_that_heard_it():
    html = rendering.export(record(), DIFF)
    assert "Assumed by a person: maintainer" in Parsed(html).text
    assert html.index('id="question-Q1"') < html.index('id="person-0"') < html.index('id="phase-build"')
    assert html.index("The tests cover both items.") < html.index('id="person-1"') < html.index("the cart has lines")


def test_an_item_with_no_check_is_not_met():
    evidence = RECORD["evidence"] | {"validations": RECORD["evidence"]["validations"][:1]}
    assert "1 of 2 met" in shown(record(evidence=evidence))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"usage": {"dollars": None}}, "cost unknown"),
        ({"forfeit": {"tokens": 5}, "usage": {}}, "1 attempt lost"),
        ({"model": "replay:/a/file"}, "Recorded replies"),
    ],
)
def test_a_cost_that_is_unknown_or_recorded_is_never_a_figure(change, said):
    text = shown(record(charges=[charge("implementer", "build", "proposer", 10) | change]))
    assert said in text
    assert "$" not in text


def test_a_further_build_keeps_its_own_rounds_and_objections():
    first = RECORD["objections"][0]
    again = first | {"id": "O4", "claim": "A new claim."}
    turns = [
        turn("build", 0, "proposer", "change", "implementer", "Feedback is met."),
        turn("build", 1, "challenger", "objections", "acceptance-reviewer", "Not yet.", objections=[again]),
    ]
    rounds = debate.rounds_of(record(turns=RECORD["turns"] + turns, objections=[first, again]), "build")
    assert [(each.title, len(each.turns), [entry.id for entry in each.objections]) for each in rounds] == [
        ("Tests first", 2, []),
        ("Round 1", 3, ["O1"]),
        ("Pass 2, round 1", 2, ["O4"]),
    ]


def test_the_diff_marks_the_lines_that_no_test_ran():
    [(file, _), _] = diff.split(DIFF)
    line = next(line for line in file[0] if line.is_added)
    uncovered = [{"path": file.path, "lines": [line.target_line_no]}]
    text = shown(record(evidence=RECORD["evidence"] | {"uncoveredLines": uncovered}))
    assert (text.count("no test ran this"), f"{line.value.strip()}no test ran this" in text) == (1, True)


def test_odd_diffs_are_shown_or_named(monkeypatch):
    crlf = DIFF.replace("discount, 0)\n", "discount, 0)\u202e\r\n")
    assert "discount, 0)<U+202E> " in shown(record(), crlf)
    binary = "diff --git a/a.png b/a.png\nindex 1234567..89abcde 100644\nBinary files a/a.png and b/a.png differ\n"
    assert "A binary file." in shown(record(), binary)
    assert "cannot be shown here" in shown(record(), "@@ -1 +1 @@\n")
    monkeypatch.setattr(diff, "MAX_LINES", 3)
    text = shown(record())
    assert ("Too long" in text, "max(net" in text, "assert total" in text) == (True, False, True)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from("abcdefz"), st.sampled_from("abcdefz"))))
def test_any_map_is_drawn_with_no_overlap_and_every_arrow_the_right_way(pairs):
    nodes = [{"id": name, "label": name, "path": name, "changed": False} for name in "abcdef"]
    edges = [{"source": source, "target": target} for source, target in pairs]
    drawn = drawing.draw(ReviewMap(summary="", nodes=nodes, edges=edges))
    slots = {*drawn.boxes, *(slot for arrow in drawn.arrows for slot in arrow.slots)}
    assert all(one.x != other.x or abs(one.y - other.y) >= drawing.HEIGHT for one, other in combinations(slots, 2))
    assert all(slot.x + drawing.WIDTH <= drawn.width and 0 < slot.y < drawn.height for slot in slots)
    ends = [(arrow.slots[0].node.id, arrow.slots[-1].node.id)[:: -1 if arrow.backward else 1] for arrow in drawn.arrows]
    assert ends == [pair for pair in pairs if pair[0] != pair[1] and "z" not in pair]


async def test_the_list_puts_waiting_runs_first(stage):
    older, newer = await stage.waiting(), await stage.start()
    assert re.findall(r'href="/runs/(\w+)"', (await stage.client.get("/")).text) == [older, newer]
    assert (await stage.client.get(f"/runs/{newer}")).status_code == 200
    for name in ("nothing", "Not-A-Name"):
        assert (await stage.client.get(f"/runs/{name}")).status_code == 404


def test_what_a_role_did_stands_at_its_turn_as_text():
    run, kept, lost = record(), Blob(sha256="1" * 64, size=1), Blob(sha256="2" * 64, size=1)
    where = {"task": "implement", "phase": "build"}
    run.role_logs = [
        RoleLog(role="first", turn=0, log=kept, **where),
        RoleLog(role="last", turn=len(run.turns), failed=True, log=lost, **where),
    ]
    logs = {kept.sha256: Activity(actions=[Action(tool="run", subject="make it", output=MARKUP)])}
    html = rendering.export(run, DIFF, logs)

    first_turn = Parsed(html.split('<article class="turn')[1]).text
    assert all(part in first_turn for part in ("What the first did: run", "make it", "onerror"))
    assert "What the last did in a turn that failed: This log has expired" in Parsed(html).text
    assert "img" not in Parsed(html).tags


def test_what_is_not_verified_says_so_and_a_probe_shows_both_sides_as_text():
    run = record()
    before, after = Observation(exit_code=1, output="Helo"), Observation(exit_code=0, output=MARKUP)
    run.evidence.verdict = "unverified"
    run.evidence.probes = [ProbeResult(command="sh greet.sh", before=before, after=after, differs=True)]
    run.objections[0].proof = ProbeProof(command="sh wave.sh")
    text = shown(run)

    assert ("Not verified" in text, "Probe, run before and after the change" in text) == (True, True)
    assert f"sh greet.shBeforeHelo (exit status 1)After{MARKUP}" in text
