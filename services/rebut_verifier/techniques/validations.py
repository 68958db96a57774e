"""Ties each Definition of Done item to a test, a check, a quotation or a claim, and says whether it is met."""

from collections.abc import Callable, Iterable

from rebut_schemas.evidence import CheckResult, Claim, ClaimResult, Outcome, Validation, ValidationResult
from rebut_shared.masking import as_seen
from rebut_shared.wording import listed
from rebut_verifier.execution.comparison import Outcomes
from rebut_verifier.execution.test_ids import grouped, named, stem

WORST_FIRST: tuple[Outcome, ...] = ("failed", "unloadable", "flaky", "passed", "skipped", "absent", "not-run")
CLAIMS: dict[str, Claim] = {"flaky-test": "steadies", "benchmark": "faster"}
"""The kinds of validation that a claim meets."""


def result(validation: Validation, before: Outcome, after: Outcome, problem: str) -> ValidationResult:
    return ValidationResult(**dict(validation), before=before, after=after, met=not problem, detail=problem)


def overall(outcomes: Iterable[Outcome]) -> Outcome:
    """One outcome for all the rows of a test."""
    return min(outcomes, key=WORST_FIRST.index, default="absent")


def rows_of(validation: Validation, tests: Iterable[str], old: Iterable[str]) -> tuple[list[str], str]:
    """The ids that the validation names, or why it names none. New tests of one name count as its rows."""
    found = grouped(named(validation.target, tests), stem)
    if len(found) > 1 and named(validation.target, old):
        return [], f"{validation.target!r} could be any of {listed(list(found), 10)}. Name one by its full id."
    rows = [row for rows in found.values() for row in rows]
    return rows, "" if rows else f"No test named {validation.target!r} was run."


def of_test(
    validation: Validation, outcomes: Outcomes, before: Callable[[str], Outcome], proof: list[str], flaky: set[str]
) -> ValidationResult:
    green = outcomes.green
    rows, problem = rows_of(validation, green, outcomes.baseline)
    was = overall(map(before, rows))
    now = overall("flaky" if row in flaky else green[row].outcome for row in rows)
    if rows and now != "passed":
        problem = f"The test must pass after the change, but is {now}."
    elif rows and validation.kind == "kept-test" and was != "passed":
        problem = f"A kept test must pass before the change too, but is {was}."
    elif rows and validation.kind == "test" and set(rows).isdisjoint(proof):
        seen = "sometimes passes" if was == "flaky" else "was not seen to fail"
        problem = f"The test {seen} without the change, so it does not show that the change works."
    return result(validation, was, now, problem)


def by_item(judged: list[ValidationResult]) -> list[ValidationResult]:
    """An item needs one test that proves it. Another that can pass without the change only has to pass with it."""
    proven = {each.criterion for each in judged if each.kind == "test" and each.met}

    def is_spare(each: ValidationResult) -> bool:
        is_harmless = (each.before, each.after) in (("flaky", "not-run"), ("flaky", "passed"), ("passed", "passed"))
        return each.kind == "test" and not each.met and is_harmless and each.criterion in proven

    spare = {"met": True, "detail": "It can pass without the change. Another test shows this item."}
    return [each.model_copy(update=spare) if is_spare(each) else each for each in judged]


def ready(validation: Validation, outcomes: dict[str, Outcome], old: Iterable[str] = ()) -> ValidationResult:
    """Whether a test is as it should be before the change is written."""
    rows, problem = rows_of(validation, outcomes, old)
    was = overall(outcomes[row] for row in rows)
    if rows and validation.kind == "kept-test" and was != "passed":
        problem = f"A kept test must pass before the change, but is {was}."
    elif rows and validation.kind == "test" and was not in ("failed", "unloadable"):
        seen = "passes in some runs" if was == "flaky" else f"is {was}"
        problem = f"The test must fail before the change, but {seen}."
    return result(validation, was, "not-run", problem)


def of_claim(validation: Validation, claims: list[ClaimResult]) -> ValidationResult:
    for claim in claims:
        if (claim.kind, claim.target) == (CLAIMS[validation.kind], validation.target):
            before: Outcome = "flaky" if claim.kind == "steadies" else "passed"
            if claim.met:
                return result(validation, before, "passed", "")
            return result(validation, "not-run", "failed", "Its claim does not hold.")
    return result(validation, "not-run", "not-run", "Its claim was not executed.")


def unknown_check(validation: Validation, names: Iterable[str]) -> str:
    known = ", ".join(names) or "none"
    return f"rebut.toml has no check named {validation.target!r}. Its checks: {known}."


def of_check(validation: Validation, checks: list[CheckResult]) -> ValidationResult:
    for check in checks:
        if check.name == validation.target:
            problem = {"passed": "", "not-run": "The check could not be run."}.get(check.after, "The check fails.")
            return result(validation, check.before, check.after, problem)
    return result(validation, "absent", "absent", unknown_check(validation, (check.name for check in checks)))


def ready_quotation(validation: Validation, before: bytes | None, is_test: bool) -> ValidationResult:
    """Whether a quotation could show anything, once the change is written."""
    problem = ""
    if not validation.text.strip():
        problem = "A quotation needs its text."
    elif is_test:
        problem = f"{validation.target} is a test file, and text in a test shows nothing about the change."
    elif holds(before, validation.text) == "passed":
        problem = f"{validation.target} holds the text without the change. Quote words that only the change adds."
    return result(validation, holds(before, validation.text), "not-run", problem)


def of_quotation(validation: Validation, before: bytes | None, after: bytes | None, is_test: bool) -> ValidationResult:
    """A quotation meets an item only if the change added it, outside the tests."""
    ready, now = ready_quotation(validation, before, is_test), holds(after, validation.text)
    missing = "" if now == "passed" else f"{validation.target} does not hold the text."
    return result(validation, ready.before, now, ready.detail or missing)


def holds(content: bytes | None, text: str) -> Outcome:
    """Whether a file holds a text. Layout is ignored, since line ends and indentation rarely survive quoting."""
    if content is None:
        return "absent"
    seen = as_seen(content.decode("utf-8-sig", errors="replace"), text)
    wanted, found = (" ".join(side.split()) for side in (text, seen))
    return "passed" if wanted and wanted in found else "failed"
