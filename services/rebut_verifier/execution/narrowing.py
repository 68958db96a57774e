"""Lets a run of a few test files stand for one of the whole suite. There is no I/O here."""

from collections.abc import Collection

from rebut_repo.languages.base import Focus, TestResult
from rebut_verifier.execution.suite_result import SuiteResult
from rebut_verifier.execution.test_ids import Results, aligned, leaf, outcome


def files_of(results: Results) -> set[str | None]:
    return {result.file for result in results.values()}


def is_left_out(test: TestResult, focus: Focus) -> bool:
    return test.file is not None and test.file in focus and leaf(test.id) not in focus[test.file]


def completed(part: Results, files: Collection[str], whole: Results, focus: Focus) -> Results:
    """The results for some files or tests, with those of all others from a whole run on the same source."""
    ran, focus = {*files, *files_of(part)}, {file: names for file, names in focus.items() if file not in part}
    return {test: each for test, each in whole.items() if each.file not in ran or is_left_out(each, focus)} | part


def is_complete(part: SuiteResult, changed: Collection[str], same_tests: Results) -> bool:
    """Whether the chosen files have their results. A changed one without any may be a helper, or be compiled first."""
    collected = files_of(same_tests)
    expected = {file for file in part.files if file in changed or file in collected}
    return not part.files or (part.finished and expected <= collected & files_of(part.results))


def lost(before: Results, after: Results) -> list[str]:
    """The tests that passed, and no longer do."""
    after = aligned(after, before)
    return [test for test, result in before.items() if result.outcome == "passed" != outcome(after, test)]
