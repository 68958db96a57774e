"""Finds changed source whose own tests did not run: they are another suite's, were skipped, or lack a service."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from rebut_repo.project import TestResult
from rebut_repo.project.file_kinds import TEST_MODULE
from rebut_schemas.evidence import NotRun
from rebut_shared.wording import listed
from rebut_verifier.change.edits import Change, Edit, count_tests
from rebut_verifier.execution.messages import error_in, shortage
from rebut_verifier.execution.test_ids import Results, leaf
from rebut_verifier.techniques.base import Contribution, Verification

DIALECTS = {r"\.([cm]?[jt]sx?|vue|svelte)": ".js", r"\.(kt|scala|groovy)": ".java"}
FIXTURES = {"fixtures", "__fixtures__", "testdata", "node_modules"}
RUST_TEST = b"#[test]"


async def apply(verification: Verification) -> Contribution:
    change, outcomes = verification.change, verification.runs.outcomes
    results = (outcomes.hold or {}) | outcomes.green
    lacking = {test: results[test] for test in verification.evidence.already_failing if lacks(results[test])}
    modules = test_modules(change, verification.runs.test_modules)
    ran = [result for result in results.values() if result.outcome != "skipped" and not lacks(result)]
    files = {result.file for result in ran}
    unplaced = [result.id for result in ran if result.file not in modules]

    def did_run(path: str) -> bool:
        """A runner may report no files, or compiled copies of them. Then the tests' names have to tell."""
        name, text = PurePosixPath(path).stem, modules[path]
        return path in files or any(name in test or leaf(test).encode() in text for test in unplaced)

    blocked_by = []
    for edit in change.of("source"):
        if (own := own_tests(edit, modules)) and not any(map(did_run, own)):
            why = f"Its own tests ({listed(own)}) did not run. {cause(own, results)}"
            blocked_by.append(NotRun(what=edit.path, why=why))
    not_run = [NotRun(what=test, why=error_in(result.message)) for test, result in lacking.items()]
    return Contribution(blocked_by=blocked_by, not_run=not_run)


def lacks(result: TestResult) -> bool:
    return result.outcome != "passed" and shortage(result.message) is not None


def cause(paths: list[str], results: Results) -> str:
    for result in results.values():
        if result.file in paths:
            return f"{result.id} is {result.outcome}: {error_in(result.message)}"
    return "The test command does not reach them."


def test_modules(change: Change, collected: list[str]) -> dict[str, bytes]:
    """The files of either side that may hold tests, whichever runner would collect them."""
    deleted = {edit.path: edit.before for edit in change.of("test") if edit.before and edit.after is None}
    inline = {
        edit.path: edit.after for edit in change.of("source") if edit.after and is_rust_test(edit.path, edit.after)
    }

    def is_module(file: PurePosixPath, text: bytes) -> bool:
        is_named = TEST_MODULE.match(file.name) or (language(file) == ".js" and count_tests(str(file), text))
        return FIXTURES.isdisjoint(file.parts) and bool(is_named or is_rust_test(file.name, text))

    known = set(collected)
    files = deleted | change.tests
    return inline | {
        path: text for path, text in files.items() if path in known or is_module(PurePosixPath(path), text)
    }


def is_rust_test(path: str, text: bytes) -> bool:
    return path.endswith(".rs") and RUST_TEST in text


def language(file: PurePosixPath) -> str:
    return next((name for pattern, name in DIALECTS.items() if re.fullmatch(pattern, file.suffix)), file.suffix)


def own_tests(edit: Edit, modules: Mapping[str, bytes]) -> list[str]:
    """The nearest test files, in the source's language if it has any. Of those, the ones that name it, if any do."""
    source = PurePosixPath(edit.path)
    kindred = [path for path in modules if language(PurePosixPath(path)) == language(source)]
    name = re.escape(source.parent.name if source.stem in ("__init__", "index") else source.stem)
    in_name = re.compile(rf"(test_)?{name}([._-]?(test|spec)s?)?", re.IGNORECASE)
    in_import = re.compile(rf"\b(import|from|require)\b.*\b{name}\b".encode(errors="replace"))
    for folder in source.parents:
        prefix = f"{folder}/".removeprefix("./")
        near = [path for path in kindred or modules if path.startswith(prefix)]
        if any(count_tests(path, modules[path]) for path in near):
            own = (
                path for path in near if in_name.fullmatch(PurePosixPath(path).stem) or in_import.search(modules[path])
            )
            return (list(own) if kindred and name else []) or near
    return []
