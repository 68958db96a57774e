"""Lets a run of a few test files stand for one of the whole suite. There is no I/O here."""

from collections.abc import Collection

from rebut_verifier.execution.suite_result import SuiteResult
from rebut_verifier.execution.test_ids import Results, aligned, outcome


def files_of(results: Results) -> set[str | None]:
    return {result.file for result in results.values()}


def completed(part: Results, files: Collection[str], whole: Results) -> Results:
    """The results for some files, with those of all other files from a whole run on the same source."""
    ran = {*files, *files_of(part)}
    return {test: result for test, result in whole.items() if result.file not in ran} | part


def is_complete(part: SuiteResult, changed: Collection[str], same_tests: Results) -> bool:
    """Whether the chosen files have their results. A changed one without any may be a helper, or be compiled first."""
    collected = files_of(same_tests)
    expected = {file for file in part.files if file in changed or file in collected}
    return not part.files or (part.finished and expected <= collected & files_of(part.results))


def lost(before: Results, after: Results) -> list[str]:
    """The tests that passed, and no longer do."""
    after = aligned(after, before)
    return [test for test, result in before.items() if result.outcome == "passed" != outcome(after, test)]
