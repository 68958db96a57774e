"""Which passing tests execute a statement."""

from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from rebut_repo.languages.coverage import ANYONE
from rebut_verifier.change import syntax
from rebut_verifier.execution.suite_result import SuiteResult
from rebut_verifier.execution.test_ids import grouped


@dataclass
class Reach:
    suite: SuiteResult
    """A run in which the statements were watched."""

    @cached_property
    def by_file(self) -> dict[str, list[str]]:
        return grouped(self.suite.results, lambda test: self.suite.results[test].file or "")

    def seen(self, path: str, statement: Node) -> set[str] | None:
        """The passing tests that were seen to, with ANYONE for those that have no name. None if it was not measured."""
        names = self.suite.coverage.ran.get(path, {}).get(syntax.line(statement))
        if names is None:
            return None
        results = self.suite.results
        tests = {
            test
            for name in names
            for test in ([name] if name in results else self.by_file.get(name.partition("::")[0]) or [ANYONE])
        }
        return {test for test in tests if test == ANYONE or results[test].outcome == "passed"}

    def tests(self, path: str, statements: list[Node]) -> set[str] | None:
        """All the passing tests that a fault in the statements could fail. None if that may be any."""
        seen = [self.seen(path, statement) for statement in statements]
        if not seen or None in seen or path in self.suite.coverage.doubts:
            return None
        inner, outer = list[set[str]](), list[set[str]]()
        for statement, tests in zip(statements, seen, strict=True):
            (inner if syntax.enclosing(statement, syntax.FUNCTIONS) else outer).append(tests or set())
        reaching = set[str]().union(*inner)
        # What runs while a file loads does so once, for every later test. Before a body that never runs, it is idle.
        return None if ANYONE in reaching or (any(outer) and (reaching or not inner)) else reaching
