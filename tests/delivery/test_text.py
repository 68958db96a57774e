import json
import re

import pytest

from rebut_delivery.text import pull_request_text, short_name, status_text
from rebut_schemas.base import Blob
from rebut_schemas.budget import Budget
from rebut_schemas.caveat import Caveat
from rebut_schemas.evidence import (
    ClaimResult,
    Declarations,
    Evidence,
    Finding,
    Mutant,
    NotRun,
    Validation,
    ValidationResult,
)
from rebut_schemas.issue import Issue
from rebut_schemas.replies import MapEdge, MapNode, ReviewMap
from rebut_schemas.run import Attempt, Confidence, Hazard, PullRequest, Stop
from rebut_schemas.spec import Assumption, Clause, Criterion
from tests.support.deliveries import TEST, charge, evidence, objection, ruled, run_record, writeup

BLOB = Blob(sha256="0" * 64, size=0)


def text(template="", **changes):
    run = run_record(**changes)
    return pull_request_text(run, run.evidence, template=template)


def result(criterion, kind, before):
    return ValidationResult(criterion=criterion, kind=kind, target="it", before=before, after="passed", met=True)


def test_a_trivial_change_has_a_short_text():
    in_view = in_sight(text())
    assert len(in_view.split()) < 90
    assert "1 test went from failing to passing" in in_view
    assert "risks" not in in_view


def test_each_item_is_labelled_with_how_it_was_shown():
    spec = run_record().spec
    spec.definition_of_done = [Criterion(id=f"D{number}", text="Holds.", check="") for number in range(1, 6)]
    results = [result("D1", "test", "unloadable"), result("D2", "kept-test", "passed")]
    results += [result("D3", "check", "failed"), result("D3", "test", "failed"), result("D4", "quotation", "failed")]
    shown = text(specs=[spec], evidence=evidence(validations=results, unloadable_before=[TEST]))
    assert re.findall(r"^\| Holds.*", shown.replace("&nbsp;", " "), re.MULTILINE) == [
        "| Holds. | test: `it` | cannot load † → ✓ passes |",
        "| Holds. | kept test: `it` | passes → ✓ passes |",
        "| Holds. | check: `it`<br>test: `it` | fails → ✓ passes<br>fails → ✓ passes |",
        "| Holds. | cited: `it` | absent → present |",
        "| Holds. | nothing | ✗ unproven |",
    ]
    assert f"† Weaker evidence: `{TEST}`" in shown


def test_tests_that_share_a_name_are_told_apart():
    targets = ["a.py::Fifo::test_fits", "b.py::Lru::test_fits", "c.py::Lru::test_fits", "b.py::Lru::test_evicts"]
    proof = evidence(
        validations=[result("D1", "test", "failed").model_copy(update={"target": each}) for each in targets]
    )
    shown = [short_name(target, proof) for target in targets]
    assert shown == ["Fifo::test_fits", "b.py::Lru::test_fits", "c.py::Lru::test_fits", "test_evicts"]
    assert "| test: `Fifo::test_fits`, `b.py::Lru::test_fits`, `c.py::Lru::test_fits` and 1 more |" in text(
        evidence=proof
    )


def in_sight(shown):
    return re.sub(r"<details>.*?</details>", "", shown, flags=re.DOTALL)


def test_a_long_run_folds_away_all_but_what_a_reviewer_must_weigh():
    spec = run_record().spec
    spec.definition_of_done = [Criterion(id=f"D{number}", text=f"Item {number}.", check="") for number in range(20)]
    shown = text(
        specs=[spec],
        evidence=evidence(validations=[result(f"D{number}", "test", "failed") for number in range(19)]),
        objections=[objection("accepted", closed_by="executed"), objection("deferred", claim="Still slow.")],
        caveats=[Caveat(id=name, role="implementer", text="Long lists.") for name in ("N1", "N2")],
    )
    assert len(in_sight(shown).split()) < 90
    assert all(in_sight(shown).count(part) == 1 for part in ("Item 19. | nothing", "Still slow.", "Long lists."))
    assert "It is slow." not in in_sight(shown)
    assert all(part in shown for part in ("19 of 20 items met", "Item 3.", "raised: 1 mended"))
    assert "Of an earlier version, the security-analyst said: “It is slow.”" in shown


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("It sums (R1, D1).", "It sums."),
        ("It sums [R1-R2] (see O1) in full.", "It sums in full."),
        ("N1: Long lists.", "Long lists."),
        ("It breaks C0.", "It breaks “nothing else changes”."),
        ("As R1 and O1 ask.", "As “Prices add up” and “It is slow” ask."),
        ("R2 holds.", "“… holds for none” holds."),
        ("It uses S3 (V2), `R1`, docs/R1.md and f(x).", "It uses S3 (V2), `R1`, docs/R1.md and f(x)."),
        ("The cell A1 is read (A1).", "The cell A1 is read (A1)."),
        ("See /home/me/my_shop/a.py, not /app/a.", "See ./a.py, not /app/a."),
    ],
)
def test_no_id_or_folder_that_the_reader_cannot_know_is_left_in_prose(written, read):
    spec = run_record().spec
    spec.requirements = [Clause(id="R1", text="Prices add up (D1)."), Clause(id="R2", text="R1 holds for none.")]
    spec.assumptions = [Assumption(id="A1", text="Whole.")]
    run = run_record(
        issue=Issue(title="The cell A1 is 0", text=""),
        specs=[spec],
        objections=[objection("rejected")],
        caveats=[Caveat(id="N1", role="implementer", text=written)],
        writeup=writeup(summary=written),
    )
    shown = pull_request_text(run, run.evidence, folders={"/home/me": "~", "/home/me/my_shop": ".", "/app": "X"})
    assert f"\n{read}\n" in shown
    assert f"(implementer): {read}\n" in shown


def test_nothing_that_weakens_the_proof_is_left_out():
    spec = run_record().spec
    spec.assumptions, spec.unread_references = [Assumption(id="A1", text="Prices are whole.")], ["The design page"]
    proof = evidence(
        declarations=Declarations(expect_change=["*test_zero"], waived_findings=["f"]),
        changed_expectations=["test_zero"],
        findings=[Finding(id="f", kind="skip", path="t.py", detail="A skip was added.", waived=True)],
        survivors=[Mutant(path="shop.py", line=2, description="sum to max")],
        uncovered_lines=[{"path": "shop.py", "lines": [3, 7, 8, 9]}],
        only_tests_call=[{"path": "shop.py", "line": 6, "name": "fee"}],
        flaky=["test_clock", "test_dice"],
        flaky_only_before=["test_dice"],
        sandbox="none",
        grants=["network"],
    )
    shown = text(
        specs=[spec],
        evidence=proof,
        objections=[objection("deferred", claim="Slow on long lists."), objection("dismissed", "quotation", False)],
        attempts=[Attempt(role="security-analyst", text="Negative prices", executed=True)],
        confidence=Confidence(low_risk=True, reasons=["One round."]),
    )
    for part in [
        *("**Assumed:** Prices are whole.", "The design page", "`test_zero`", "--expect-change '*test_zero'"),
        *("A skip was added.", "`shop.py:2`: sum to max", "`test_clock`", "--sandbox none", "let in: `network`"),
        *("no test ran lines 3, 7-9 of `shop.py`", "**Only tests call** `fee`"),
        *("proof reproduced): Slow on long lists.", "(quotation not found). The sec", "citing `shop.py:2`"),
        *("**Flaky tests:** `test_clock`\n", "without the change too: `test_dice`\n"),
        *("Negative prices", "**Low risk:** One round."),
    ]:
        assert part in shown


def test_what_was_not_run_heads_the_text_and_the_status_comment():
    proof = evidence(not_run=[NotRun(what="The check `lint`", why="It timed out.")], mutants_not_judged=2)
    pull = PullRequest(branch="b", commit="b" * 40, title="t", text=BLOB, evidence=BLOB, url="https://forge.test/1")
    shown = text(evidence=proof)
    headline, listed = shown.split("\n\n")[:2]
    assert "1 thing not run" in headline
    assert "✓" not in headline
    assert listed == "- **Not run:** The check `lint`. It timed out."
    assert "2 deliberate faults not judged" in shown
    assert "caught" not in shown
    comment = status_text(run_record(status="delivered", evidence=proof, pull_request=pull))
    assert all(part in comment for part in ("1 thing not run", listed))


def test_a_follow_up_that_changed_nothing_says_so_and_claims_no_more():
    pull = PullRequest(branch="b", commit="b" * 40, title="t", text=BLOB, evidence=BLOB, url="https://forge.test/1")
    stop = Stop(kind="nothing-to-change", reason="No file differs.")
    comment = status_text(run_record(status="unchanged", stop=stop, pull_request=pull))
    assert comment.startswith("### The follow-up changed nothing")
    assert not any(words in comment for words in ("proven", TEST))


def test_a_ruling_names_who_ruled_and_on_what_and_no_objection_is_hidden():
    weakening = {"kind": "changed-expectations", "ids": [f"test_old[{number}]" for number in range(10)]}
    allowed = objection("rejected", None, weakening=weakening, **ruled())
    about_text = objection("accepted", "quotation", target="text", claim="The summary is wrong.", **ruled("juror"))
    rows = text(objections=[allowed, about_text]).splitlines()
    [ruling] = [row for row in rows if "test_old" in row]
    assert all(part in ruling for part in ("**Allowed** (ruled by the mediator)", *weakening["ids"]))
    assert any(
        row.startswith("- **Accepted** (ruled by the juror). Of an earlier version of this text") for row in rows
    )


def test_only_attempts_with_a_run_behind_them_are_published():
    attempts = [
        Attempt(role="a", text="Only imagined"),
        Attempt(role="a", text="Run before", executed=True, commit="d" * 40),
        Attempt(role="a", text="Run now", executed=True, commit="b" * 40),
    ]
    shown = text(attempts=attempts)
    assert "imagined" not in shown
    assert all(part in shown for part in ("own account", "Run before (a, on an earlier commit)", "Run now (a)"))


def test_reruns_that_ended_alike_share_a_row():
    same = {"name": "green rerun", "source": "b" * 40, "tests": "b" * 40, "command": "t", "skipped": 0, "seconds": 1}
    runs = [same | {"passed": 1 - failed, "failed": failed} for failed in (0, 1, 0)]
    runs += [same | {"name": "green with a planted failure", "passed": passed, "failed": 1} for passed in (4, 9)]
    shown = text(evidence=evidence(runs=runs))
    rows = re.findall(r"^\| the change's tests, on the change, (.*?) \| (\d) \| (\d)", shown, re.MULTILINE)
    assert rows == [("again, 2 times", "1", "0"), ("again", "0", "1")]
    assert "- 2 more runs with a test that Rebut adds" in shown


def test_a_run_under_other_conditions_does_not_read_as_the_first():
    same = {"source": "b" * 40, "tests": "b" * 40, "command": "t", "passed": 0, "failed": 1, "skipped": 0, "seconds": 1}
    labels = ["", "in full", "with new dependencies", "with the base's settings", "metered rerun"]
    shown = text(evidence=evidence(runs=[same | {"name": f"red {label}".strip()} for label in labels]))
    assert re.findall(r"^\| the change's tests, on the base(.*?) \|", shown, re.MULTILINE) == [
        *("", ", in full", ", with the change's dependencies", ", with the base's settings", ", again, with coverage")
    ]


def test_cost_is_never_understated():
    critic = charge("security-analyst", "challenger", dollars=None, forfeit=Budget(tokens=5000, dollars=3))
    shown = text(charges=[charge(), charge(), critic])
    assert "Cost: at least $0.50 and 1 lost attempt · 30,000 tokens · one model argued both sides" in shown
    assert "| Build | implementer | `openai:small` | 4 | 20,000 | \\$0.50 |" in shown
    assert "| 10,000 | unknown |" in shown
    assert "different models" in text(charges=[charge(), charge("x", "challenger", "anthropic:large")])
    assert "**Recorded replies.**" in text(charges=[charge(model="replay:demo.yaml")])
    assert "Recorded" not in shown


def test_a_huge_record_fits_with_its_verdict_and_risks():
    long = "<&> " * 25_000
    shown = text(
        writeup=writeup(summary=long, risks=["The risk that matters.", *[long] * 50]),
        objections=[objection("rejected", claim=long)] * 50,
    )
    assert len(shown) <= 65_536
    assert all(part in shown for part in ("**Proven.**", "The risk that matters.", "more: see `rebut show run-1`"))
    assert shown.endswith("</details>\n")


def test_the_map_cannot_be_broken_out_of():
    nodes = [MapNode(id=name, label='end"] --> x\n```<img>', path="a.py", changed=True) for name in ("end", "a b")]
    edges = [MapEdge(source="end", target="a b", label='|"; click'), MapEdge(source="end", target="nowhere")]
    diagram = text(review_map=ReviewMap(summary="", nodes=nodes, edges=edges)).split("```")[1]
    assert diagram.splitlines()[3:5] == ['  n1["end -- x img<br/>a.py"]:::changed', '  n0 -->|"click"| n1']


def test_the_evidence_in_the_text_is_exact_and_inert():
    quoted = Validation(criterion="D1", kind="quotation", target="NEWS", text="Fixes #3, closes AB-1 ``` [skip ci]")
    declarations = Declarations(validations=[quoted])
    [document] = re.findall(r"```json\n(.*)\n```", text(evidence=evidence(declarations=declarations)))
    assert Evidence.model_validate(json.loads(document)).declarations == declarations
    assert not any(words in document for words in ("#3", "AB-1", "```", "[skip ci]"))


def test_our_sections_go_under_the_headings_of_the_template():
    shown = text(template="## Type of change\n- [ ] Fix\n## Description\nFixes #123\n## Testing\n")
    assert re.findall("^#+ .*", shown, re.MULTILINE) == ["## Type of change", "## Description", "## Testing"]
    assert "## Description\n\n`total` now sums.\n\nFixes (#123)" in shown


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("question", "- Ask @\u200ball?"),
        ("spec-approval", "- D1: The total is the sum of the prices."),
        ("change-approval", "- `CODEOWNERS`: Protected."),
        ("budget", "/rebut resume dollars=5"),
        ("outage", "`/rebut resume`"),
    ],
)
def test_a_waiting_run_says_what_it_needs(kind, expected):
    hazard = Hazard(id="h", kind="protected-path", path="CODEOWNERS", detail="Protected.")
    stop = Stop(kind=kind, reason="/close", questions=["Ask @all?"], hazards=[hazard])
    shown = status_text(run_record(status="waiting", stop=stop))
    assert expected in shown
    assert "\n/" not in shown


def test_a_spent_budget_names_the_comment_that_lifts_it():
    stop = Stop(kind="budget", reason="Spent.", more=Budget(dollars=9, seconds=600))
    assert "`/rebut resume dollars=9 minutes=10`" in status_text(run_record(status="waiting", stop=stop))


def test_the_measured_ratio_is_the_only_figure_of_speed():
    claim = ClaimResult(kind="faster", target="make bench", met=True, detail="It ran 2.5 times as fast (2.1 to 2.9).")
    spec = run_record().spec
    spec.assumptions = [Assumption(id="A1", text="It will be 10 times faster.")]
    measured = evidence(claims=[claim], fail_to_pass=[], declarations=Declarations(faster="make bench"))
    shown = text(specs=[spec], evidence=measured, writeup=writeup(summary="A 10x speedup."))

    assert shown.startswith("✓ **Proven (faster).** No test that passed before broke.")
    assert (claim.detail in shown, "--faster 'make bench'" in shown, re.search("10 ?[tx]", shown)) == (True, True, None)


def test_only_the_caveats_that_nobody_settled_are_risks():
    settled = Caveat(id="N1", role="implementer", text="Empty lists.", status="checked", settled_by="juror")
    body = text(caveats=[settled, Caveat(id="N2", role="implementer", text="Long lists.", status="listed")])

    assert ("**Caveat** (implementer): Long lists." in body, "Empty lists" in body) == (True, False)
