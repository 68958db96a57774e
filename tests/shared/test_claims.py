"""The words for a result claim no more than its record."""

import pytest

from rebut_schemas.evidence import Mutant, NotRun
from rebut_shared import claims
from tests.support.deliveries import evidence, objection, ruled

HEAD, EARLIER = "b" * 40, "d" * 40
GONE = {"objection": "O1", "reproduced": False, "detail": "", "commit": HEAD}
WEAKENING = {"kind": "replaced-tests", "ids": ["test_a"]}
DISPUTE = {"kind": "test-is-wrong", "tests": ["test_a"], "reason": ""}

CASES = [
    (objection("accepted", closed_by="executed", replay=GONE), "mended", "its proof was run again"),
    (objection("accepted", closed_by="executed", replay=GONE | {"commit": EARLIER}), "mended", "an earlier commit"),
    (objection("accepted", "quotation", closed_by="cited", replay=GONE), "changed", "cited: the quoted text is gone"),
    (objection("accepted", "quotation", **ruled("juror")), "accepted", "ruled by the juror"),
    (objection("accepted"), "accepted", "not on record"),
    (objection("rejected", **ruled(commit=EARLIER)), "rejected", "ruled by the mediator, on an earlier commit"),
    (objection("compromised"), "compromised", "a model's word"),
    (objection("dismissed", reproduced=False), "dismissed", "proof did not reproduce"),
    (objection("contested", reproduced=False, ran=False), "not run", "proof not run"),
    (objection("deferred", replay=GONE | {"ran": False}), "left open", "proof not run"),
    (objection("admitted", "quotation"), "admitted", "quotation cited"),
    (objection("rejected", None, weakening=WEAKENING, **ruled()), "allowed", "ruled by the mediator"),
    (objection("rejected", None, dispute=DISPUTE, **ruled()), "refused", "ruled by the mediator"),
    (objection("accepted", None, dispute=DISPUTE, closed_by="executed"), "withdrawn", "no longer finds it"),
    (objection("deferred", ruling=ruled()["ruling"] | {"outcome": "upheld"}), "left open", "to stand by the mediator"),
]


@pytest.mark.parametrize(("entry", "standing", "grounds"), CASES)
def test_an_objection_is_worded_by_what_closed_it(entry, standing, grounds):
    assert claims.standing(entry) == standing
    assert claims.grounds(entry, HEAD).endswith(grounds)


def test_a_review_counts_quotations_and_proofs_that_did_not_run_apart():
    entries = [objection("admitted"), objection("admitted", "quotation"), objection("contested", ran=False)]
    assert claims.review_summary(entries) == "1 objection reproduced, 1 cited, 1 not run"


def test_a_verdict_owns_up_to_what_was_not_run_or_was_excused():
    line = claims.verdict(evidence(not_run=[NotRun(what="a", why="b")], excused=["test_old"]))
    assert line == "proven, with 1 thing not run: 1 test from fail to pass, 0 regressions, 1 changed expectation"


def test_the_planted_failure_is_explained_beside_its_run():
    assert "must fail" in claims.suite_run("green with a planted failure")
    assert claims.suite_run("green rerun") == claims.suite_run("green") != ""


def test_a_mutant_that_was_not_judged_is_not_caught():
    survivor = Mutant(path="a.py", line=1, description="")
    line = claims.mutants(evidence(mutants_tried=3, survivors=[survivor], mutants_not_judged=4))
    assert line == "2 of 3 deliberate faults caught, 4 deliberate faults not judged"
