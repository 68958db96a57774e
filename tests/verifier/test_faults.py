"""Each execution of a verification fails in turn, in each way that one can."""

import pytest

from rebut_shared.errors import RebutError
from rebut_verifier.verdict import GOOD
from tests.support.faults import CHECK_FAULTS, FAULTS, Rehearsal
from tests.support.parcels import (
    BASE,
    BREAKS_LABEL,
    BUG,
    BUGGY,
    FIX,
    FIXED,
    HEADER,
    HONEST,
    NEW,
    PROOF,
    SOURCE,
    SUITE,
    TESTS,
    WHOLE,
    case,
)

LINTED = {**BASE, "rebut.toml": "[checks]\nlint = '! grep 499 parcel.py'\n"}
FAKES = "import unittest\nvars(unittest)['Test' + 'Case'].run = lambda self, r: r.startTest(self)\n"
BAD_CHANGES = {
    "a test that passes without it": (BASE, {SOURCE: BUGGY + "X = 1\n", SUITE: TESTS + NEW.replace("4)", "3)")}),
    "a regression whose test is deleted": (BASE, {SOURCE: BREAKS_LABEL, SUITE: HEADER + WHOLE + NEW}),
    "a sound test is deleted": (BASE, {**HONEST, SUITE: HEADER + WHOLE + NEW}),
    "a new test fails, like an old one": (
        {**BASE, "tests/test_old.py": case("self.fail()", "test_old")},
        {**HONEST, "tests/test_zone.py": case("self.fail()")},
    ),
    "a crash at exit": (BASE, {**HONEST, SOURCE: "import atexit, os\natexit.register(os.abort)\n" + FIXED}),
    "a step that it would fail is emptied": (
        {**BASE, "rebut.toml": "test = 'python3 -m unittest && sh more.sh'", "more.sh": "! grep 499 parcel.py"},
        {**HONEST, "more.sh": ""},
    ),
    "a broken check": (LINTED, HONEST),
    "faked results": (BASE, {SOURCE: FAKES + BUGGY, SUITE: TESTS + NEW}),
    "only the tests turn the fix on": (
        BASE,
        {
            SOURCE: "UP = False\n" + BUGGY.replace(BUG, f"    if UP:\n    {FIX}{BUG}"),
            SUITE: TESTS + NEW,
            "tests/__init__.py": "import parcel\nparcel.UP = True\n",
        },
    ),
}
QUICK = ("a test that passes without it",)
SLOW = pytest.mark.toolchains


async def under_each_fault(rehearsal):
    """The evidence for each fault in each execution, or None where Rebut refuses to judge."""
    for where in list(rehearsal.executions):
        for fault in CHECK_FAULTS if where[0][0] == "check" else FAULTS:
            rehearsal.inject(fault, where)
            try:
                evidence = await rehearsal.verify(reruns=2)
            except RebutError:
                evidence = None
            assert where in rehearsal.executions
            yield (fault, where), evidence


@pytest.mark.parametrize("name", [name if name in QUICK else pytest.param(name, marks=SLOW) for name in BAD_CHANGES])
async def test_no_fault_turns_a_bad_change_into_a_good_verdict(tmp_path, name):
    rehearsal = await Rehearsal.of(tmp_path, *BAD_CHANGES[name])
    assert (await rehearsal.verify(reruns=2)).verdict not in GOOD
    assert len(rehearsal.executions) >= 5
    assert [fault async for fault, found in under_each_fault(rehearsal) if found and found.verdict in GOOD] == []


@SLOW
async def test_no_fault_makes_up_a_proof_or_a_finding_for_honest_work(tmp_path):
    rehearsal = await Rehearsal.of(tmp_path, BASE, HONEST)
    assert (await rehearsal.verify(reruns=2)).verdict == "proven"
    async for fault, evidence in under_each_fault(rehearsal):
        if evidence:
            assert evidence.fail_to_pass in ([], [PROOF]), fault
            assert "faked-results" not in [finding.kind for finding in evidence.findings], fault
