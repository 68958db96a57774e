"""New tests are proven by the mutants that only they catch."""

import pytest

from rebut_verifier.techniques.adds_tests import CRASH
from tests.support.parcels import BASE, BUGGY, HEADER, SOURCE, SUITE, TESTS, verify_change

FEE = BUGGY + "\n\ndef fee(grams):\n    return len(str(grams)) * 2\n"
UNTESTED = {**BASE, SOURCE: FEE}


def adding(body):
    test = f"    def test_new(self):\n        import parcel\n        {body}\n"
    return {"tests/test_new.py": HEADER + test}


async def test_an_assertion_that_is_added_to_an_old_test_catches_what_its_old_form_did_not(tmp_path):
    head = {SUITE: TESTS + "        self.assertEqual(__import__('parcel').fee(100), 6)\n"}
    evidence = await verify_change(tmp_path, head, UNTESTED, adds_tests=True)

    assert (evidence.verdict, evidence.claims[0].tests) == ("proven", [f"{SUITE}::Parcels::test_label"])
    assert "(parcel.py:10)" in evidence.claims[0].detail


@pytest.mark.parametrize(
    ("head", "why"),
    [
        (adding("parcel.fee(100) + 1"), "none both passes the old tests and fails a new assertion"),
        (adding("self.assertEqual(stamps(3000), 6)"), "none both passes the old tests and fails a new assertion"),
        (adding("self.assertIn('* 2', open('parcel.py').read())"), "no new test that runs the code"),
        (adding("self.assertEqual(parcel.fee(100), 9)") | {SOURCE: FEE.replace("* 2", "* 3")}, "alters source"),
    ],
    ids=["asserts nothing", "repeats an old test", "reads the source", "changes the source"],
)
async def test_other_new_tests_are_not_proven(tmp_path, head, why):
    evidence = await verify_change(tmp_path, head, UNTESTED, adds_tests=True)
    assert (evidence.verdict, why in evidence.reasons[0]) == ("unproven", True), evidence.reasons


@pytest.mark.parametrize(
    ("message", "is_crash"),
    [
        ("TypeError: unsupported operand", True),
        ("java.lang.NullPointerException: it is null", True),
        ("Cannot read properties of undefined (reading 'a')", True),
        ("panic: runtime error: index out of range", True),
        ("AssertionError: 3 != 4", False),
        ("org.opentest4j.AssertionFailedError: expected: <3>", False),
        ("Error: expect(received).toBe(expected)", False),
        ("Failed: DID NOT RAISE <class 'ValueError'>", False),
        ("fee_test.go:7: got 3", False),
    ],
)
def test_code_that_dies_is_no_failed_assertion(message, is_crash):
    assert bool(CRASH.search(message)) == is_crash
