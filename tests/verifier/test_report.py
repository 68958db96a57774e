import pytest

from rebut_schemas.evidence import Declarations, Evidence, NotRun, TestFailure
from rebut_verifier import report


def shown(**facts):
    return report.markdown(Evidence(verdict="refuted", base="a" * 40, head="b" * 40, tree="c" * 40, **facts))


@pytest.mark.parametrize(
    "message",
    [
        "Oops: 3 is not 4\ndef test_a():\n>   check()\nE   Oops: 3 is not 4\n\nt.py:2: Oops",
        'Traceback (most recent call last):\n  File "t.py", line 2\n    check()\nOops: 3 is not 4',
        "Oops:\n\n3 is not 4\n    at check (t.js:2:1)",
        "=== RUN   TestA\n    Oops: 3 is not 4\n--- FAIL: TestA (0.00s)\n\ngoroutine 7 [running]:\ntesting.tRunner()",
    ],
)
def test_a_failure_is_shown_by_its_error_alone(message):
    assert "| a | Oops: 3 is not 4 |" in shown(failures=[TestFailure(test="a", message=message)])


def test_of_chained_errors_the_last_comes_first():
    first, last = (f"Traceback (most recent call last):\n  File 't.py'\n{error}\n" for error in ("KeyError: 1", "Oops"))
    message = f"{first}\nDuring handling of the above exception, another exception occurred:\n\n{last}"
    assert report.cause(message) == "Oops Raised after: KeyError: 1"


def test_a_rewritten_test_whose_old_form_fails_is_not_shown_as_plain_proof():
    assert "its old form now fails" in shown(fail_to_pass=["a"], regressions=["a"])


def test_a_waiver_that_lifts_nothing_is_pointed_out():
    assert "no such finding can be lifted: typo" in shown(declarations=Declarations(waived_findings=["typo"]))


def test_the_headline_says_when_something_was_not_run():
    lines = shown(not_run=[NotRun(what="lint", why="It was stopped.")], mutants_not_judged=3).splitlines()
    assert lines[0] == "## Verdict: refuted, with 1 thing not run"
    assert {"| lint | It was stopped. |", "- Mutants: 3 deliberate faults not judged"} <= set(lines)
