"""Finds changed source whose own tests did not run: they are another suite's, were skipped, or cannot start."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from rebut_repo.languages.junit import OTHER
from rebut_repo.languages.registry import language_of
from rebut_repo.project import TestResult
from rebut_repo.project.file_kinds import TEST_MODULE
from rebut_schemas.evidence import NotRun
from rebut_shared.wording import listed
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, count_tests
from rebut_verifier.execution.messages import error_in, shortage
from rebut_verifier.execution.test_ids import Results, leaf
from rebut_verifier.techniques.base import Contribution, Verification

FIXTURES = {"fixtures", "__fixtures__", "testdata", "node_modules"}
MARKED_TEST = re.compile(rb"^\s*(#\[(\w+::)?test\]|@Test\b|\[(Fact|Test)\])", re.MULTILINE)
"""How a test shows in languages that Rebut does not parse, and inside source files."""


async def apply(verification: Verification) -> Contribution:
    change, outcomes = verification.change, verification.runs.outcomes
    results = (outcomes.hold or {}) | outcomes.green
    ran = [result for result in results.values() if result.outcome != "skipped" and not lacks(result)]
    modules = TestModules(test_modules(change, verification.runs.test_modules), ran)
    blocked_by = [
        NotRun(what=edit.path, why=f"Its own tests ({listed(own)}) did not run. {cause(own, results)}")
        for edit in change.of("source")
        if (own := modules.own(edit.path)) and not any(map(modules.did_run, own))
    ]
    lacking = (results[test] for test in verification.evidence.already_failing if lacks(results[test]))
    return Contribution(
        blocked_by=blocked_by, not_run=[NotRun(what=result.id, why=error_in(result.message)) for result in lacking]
    )


def lacks(result: TestResult) -> bool:
    """Whether it never got as far as testing anything."""
    return result.outcome == "unloadable" or (result.outcome != "passed" and shortage(result.message) is not None)


def cause(paths: list[str], results: Results) -> str:
    for result in results.values():
        if result.file in paths:
            return f"{result.id} is {result.outcome}: {error_in(result.message)}"
    return "The test command does not reach them."


def language(path: str) -> str:
    return PurePosixPath(path).suffix if language_of(path) is OTHER else language_of(path).suffixes


def test_modules(change: Change, collected: list[str]) -> dict[str, bytes]:
    """The files of either side that may hold tests, whichever runner would collect them."""
    known, languages = set(collected), set(map(language, collected))

    def is_marked(path: str, text: bytes) -> bool:
        is_unnamed = language_of(path) is OTHER or language_of(path).outline
        return bool(is_unnamed and MARKED_TEST.search(text))

    def is_module(path: str, text: bytes) -> bool:
        file, is_foreign = PurePosixPath(path), syntax.grammar(path) and language(path) not in languages
        return FIXTURES.isdisjoint(file.parts) and bool(
            TEST_MODULE.match(file.name) or is_foreign or is_marked(path, text)
        )

    deleted = {e.path: e.before for e in change.of("test") if e.before and e.after is None and not e.whole}
    found = {path: text for path, text in (deleted | change.tests).items() if path in known or is_module(path, text)}
    return found | {e.path: e.after for e in change.of("source") if e.after and is_marked(e.path, e.after)}


@dataclass
class TestModules:
    __test__ = False

    texts: dict[str, bytes]
    ran: list[TestResult]

    def __post_init__(self) -> None:
        self.files = {result.file for result in self.ran if result.file in self.texts}
        self.holds_tests = cache(lambda path: path in self.files or count_tests(path, self.texts[path]) > 0)

    def own(self, source: str) -> list[str]:
        """The nearest test files, in the source's language if any are. Of those, the ones that name it, if any do."""
        kindred = [path for path in self.texts if language(path) == language(source)]
        in_name = re.compile(rf"(test_)?{re.escape(syntax.module_name(source))}([._-]?(test|spec)s?)?", re.IGNORECASE)
        for folder in PurePosixPath(source).parents:
            prefix = f"{folder}/".removeprefix("./")
            near = [path for path in kindred or self.texts if path.startswith(prefix)]
            if any(map(self.holds_tests, near)):
                naming = (
                    path for path in near if in_name.fullmatch(PurePosixPath(path).stem) or self.imports(path, source)
                )
                return list(filter(self.holds_tests, naming if kindred else ())) or near
        return []

    def imports(self, path: str, other: str) -> bool:
        name, text = syntax.module_name(other).encode(errors="replace"), self.texts[path]
        return name in text and bool(re.search(rb"\b(import|from|require)\b.{0,300}\b%s\b" % re.escape(name), text))

    def did_run(self, path: str) -> bool:
        """Whether the file's tests ran: under its own name, inherited by another file, or from a compiled copy."""
        if path in self.files or any(self.imports(file, path) for file in self.files if file):
            return True
        name, text = PurePosixPath(path).stem, self.texts[path]
        unplaced = (result.id for result in self.ran if result.file not in self.texts)
        return any(name in test or leaf(test).encode() in text for test in unplaced)
