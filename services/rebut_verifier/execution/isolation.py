"""Finds the tests that keep the red run from finishing, since a run without results says nothing about any test."""

from dataclasses import dataclass, field

from rebut_verifier.execution.executor import Tree
from rebut_verifier.execution.reruns import Reruns, Sample, passes
from rebut_verifier.execution.suite_result import SuiteResult
from rebut_verifier.execution.test_ids import Results, aligned, grouped, stem

SLOWDOWN = 10
GRACE_SECONDS = 5
"""A test hangs if it takes SLOWDOWN times as long as it does after the change, and this much more.

Its reruns only rule out chance, and get half of that.
"""


@dataclass
class Isolation:
    """Runs suspects on the old source file by file, and then test by test, with the new source as the control."""

    reruns: Reruns
    red: Tree
    green: Sample
    suspects: list[str]
    """Tests that pass after the change, and have no result before it."""
    results: Results = field(default_factory=dict)
    """Those that the old source did give."""
    unloadable: list[str] = field(default_factory=list)
    """Tests for which the runner never starts on the old source."""
    stuck: list[str] = field(default_factory=list)
    """Tests that always hang or crash on the old source. Where the runner cannot take one test, their file."""
    examined: set[str] = field(default_factory=set)

    async def run(self) -> None:
        for tests in grouped(self.suspects, self.file).values():
            await self.examine(tests)

    def file(self, test: str) -> str:
        return self.green.results[test].file or ""

    async def examine(self, tests: list[str]) -> None:
        if self.examined.issuperset(tests):
            return
        only = [self.green.results[test] for test in tests]
        [control] = await self.reruns.repeat(self.green.tree, only, 1)
        limit = SLOWDOWN * control.seconds + GRACE_SECONDS
        [first] = await self.reruns.repeat(self.red, only, 1, limit)
        if self.has_results([first]):
            return
        if not first.could_not_load and len(by_test := grouped(tests, stem)) > 1:
            # A runner that selects by part of a name takes the longer names with the shorter.
            for name in sorted(by_test, key=len, reverse=True):
                await self.examine(by_test[name])
            return
        ran = aligned(control.results, self.green.results)
        together = [test for test in self.suspects if test in ran and test not in self.results]
        self.examined.update(tests, together)
        times = self.reruns.rounds(1 / len(grouped(self.suspects, stem)))
        befores = await self.reruns.repeat(self.red, only, times, limit / 2)
        if not self.has_results(befores) and all(each.timed_out or each.exit_code is not None for each in befores):
            afters = passes(await self.reruns.repeat(self.green.tree, only, times), self.green.results, together)
            if all(passed.count(True) == times for passed in afters.values()):
                self.blame(together, all(each.could_not_load for each in befores))

    def has_results(self, suites: list[SuiteResult]) -> bool:
        """Takes the results of the first run that finished, if one did."""
        suite = next((suite for suite in suites if suite.finished), None)
        if suite:
            self.results |= aligned(suite.results, self.green.results)
            self.examined.update(self.results)
        return suite is not None

    def blame(self, tests: list[str], could_not_load: bool) -> None:
        files = set(map(self.file, tests))
        if could_not_load:
            self.unloadable += tests
        elif len(grouped(tests, stem)) == 1:
            self.stuck += tests
        elif len(files) == 1:
            self.stuck += filter(None, files)
