"""Runs again every test whose result decides the verdict, because one run of a flaky test shows nothing."""

from asyncio import Future
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import ceil, log
from typing import NamedTuple

from rebut_shared.tasks import side_by_side
from rebut_verifier.execution.executor import Executor, Selection, Tree, in_lanes
from rebut_verifier.execution.suite_result import FAILING, SuiteResult
from rebut_verifier.execution.test_ids import Results, aligned, culprit, outcome

ODDS = 1000
"""A proof is accepted when chance would have given it less than once in this many times."""
NEW_FAILURE_SECONDS = 2
"""A new test that fails is the usual lot of unfinished work, and is not worth a long wait."""
OLD_FAILURE_SECONDS = 20
"""Reruns of an old test that fails go on for longer, since a wrong accusation is at stake."""
MANY_FAILURES = 10
"""More failures than this are not bad luck, and get one rerun."""
NEWLY_FLAKY_FAILURES = 4

Tally = dict[str, list[bool]]
"""Whether each test passed, in each rerun that gave it a result."""
Begun = Future[SuiteResult | None]


class Sample(NamedTuple):
    """A tree, and how its tests fared at first."""

    tree: Tree
    results: Results


def passes(suites: list[SuiteResult], reference: Results, tests: list[str]) -> Tally:
    runs = [aligned(suite.results, reference) for suite in suites]
    outcomes = {test: [outcome(results, test) for results in runs] for test in tests}
    return {test: [each == "passed" for each in outcomes[test] if each in ("passed", *FAILING)] for test in tests}


def culprits(results: Results, tests: list[str]) -> Selection:
    """What to run in order to repeat the tests."""
    return list(dict.fromkeys(filter(None, (culprit(results, test) for test in tests))))


def left_to_chance(red: Results, tests: list[str]) -> list[str]:
    """Leaves out a test that does not compile, and a doctest that arrives with its function, and so is not there."""
    causes = {test: culprit(red, test) for test in tests if outcome(red, test) in FAILING}
    return [test for test, cause in causes.items() if cause and not cause.errors]


@dataclass
class Reruns:
    executor: Executor
    limit: int
    flaky: set[str] = field(default_factory=set)
    flaky_only_before: set[str] = field(default_factory=set)
    """Those of them that passed every time after the change."""
    newly_flaky: dict[str, str] = field(default_factory=dict)
    """Tests that were steady on the base, and how often they fail now."""
    need_suite: set[tuple[str, str]] = field(default_factory=set)
    """Trees and tests that gave their first result only among the other tests."""
    planted: Begun | None = None
    """The head's changed tests, run beside a planted one. No result led to that run, so it counts as a rerun."""
    samples: dict[tuple[str, frozenset[str]], SuiteResult] = field(default_factory=dict)
    """By tree and tests, one rerun of those tests on their own."""

    def rounds(self, share: float) -> int:
        """How often tests must fail before and pass after, when they are this share of the candidates for a proof.

        A test that passes at random with probability p survives a round with probability p(1 - p), at most 1/4.
        """
        odds = min(ODDS, 4**self.limit)
        return ceil(round(log(odds / share, 4), 9))

    @property
    def fewest(self) -> int:
        """How often a proof is rerun when every candidate is steady."""
        return min(self.rounds(1), self.limit)

    async def repeat(self, tree: Tree, only: Selection, times: int, timeout: float | None = None) -> list[SuiteResult]:
        """The first `times` reruns. Those that were made before are not made again."""
        rerun = partial(self.executor.run, tree.labelled("rerun"), only, timeout=timeout)
        return await side_by_side(*(rerun(n + 1) for n in range(times)))

    async def alone(self, sample: Sample, tests: list[str], times: int) -> list[SuiteResult]:
        suites = await self.repeat(sample.tree, culprits(sample.results, tests), times) if tests else []
        self.samples |= {(sample.tree.id, frozenset(tests)): suite for suite in suites[:1]}
        return suites

    async def tally(
        self, sample: Sample, tests: list[str], times: int, whole_times: int, begun: Begun | None = None
    ) -> Tally:
        """Reruns the tests on their own, and notes those that turn out to be flaky. One rerun may have `begun`."""
        first, made = {test: outcome(sample.results, test) == "passed" for test in tests}, None
        if begun and times > 1:
            await self.alone(sample, tests, times - 1)
            made = await begun
        earlier = passes([made] if made else [], sample.results, tests)
        alone = passes(await self.alone(sample, tests, times - all(earlier.values())), sample.results, tests)
        tally = {test: alone[test] + earlier[test] for test in tests}
        # A test that never repeats itself on its own may depend on the others. Only the whole suite can say.
        if doubtful := [test for test in tests if first[test] not in alone[test]]:
            tally |= passes(await self.repeat(sample.tree, None, whole_times), sample.results, doubtful)
            self.need_suite |= {(sample.tree.name, test) for test in doubtful}
        self.flaky |= {test for test in tests if (not first[test]) in tally[test]}
        return tally

    async def start_early(self, red: Sample, green: Tree, lanes: int, is_early: Callable[[], bool]) -> None:
        """Begins the reruns that `confirm_proof` will most likely ask for, judging by the planted run."""
        if not (self.planted and (planted := await self.planted)):
            return
        failing = aligned(red.results, planted.results)
        proof = [each for each in planted.having("passed") if outcome(failing, each.id) in FAILING]
        before = culprits(failing, left_to_chance(failing, [each.id for each in proof]))

        async def rerun(tree: Tree, only: Selection, attempt: int) -> None:
            if only and is_early():
                await self.executor.run(tree.labelled("rerun"), only, attempt)

        jobs = [partial(rerun, red.tree, before, n + 1) for n in range(self.fewest)]
        await in_lanes(lanes, *jobs, *(partial(rerun, green, proof, n + 1) for n in range(self.fewest - 1)))

    async def find_flaky(self, red: Sample, tests: list[str]) -> set[str]:
        """Those of the failing tests that can pass too. A later `confirm_proof` finds these reruns made."""
        tally = passes(await self.alone(red, left_to_chance(red.results, tests), self.fewest), red.results, tests)
        return {test for test in tests if set(tally[test]) == {True, False}}

    async def confirm_proof(self, red: Sample, green: Sample, tests: list[str]) -> list[str]:
        """Reruns fail-to-pass tests on both sides. Returns those that are neither confirmed nor known to be flaky."""
        chancy, unsure = left_to_chance(red.results, tests), tests
        for times in range(self.fewest, self.limit + 1):
            tallies = await side_by_side(
                self.tally(red, chancy, times, times), self.tally(green, tests, times, times, self.planted)
            )
            self.flaky_only_before = {test for test in tests if test in self.flaky and set(tallies[1][test]) == {True}}
            steady = [test for test in tests if test not in self.flaky]
            needed = self.rounds(len(steady) / len(tests)) if steady else 0
            unsure = [test for test in steady if any(len(each[test]) < needed for each in tallies if test in each)]
            if not unsure:
                break
        return unsure

    async def confirm_failures(self, head: Sample, base: Sample, tests: list[str]) -> None:
        """Reruns tests that fail after the change, for as long as that is quick."""
        tests = [test for test in tests if outcome(head.results, test) == "failed" and test not in self.flaky]
        if not tests:
            return
        old = [test for test in tests if outcome(base.results, test) == "passed"]
        [probe] = await self.alone(head, tests, 1)
        affordable = int((OLD_FAILURE_SECONDS if old else NEW_FAILURE_SECONDS) / max(probe.seconds, 0.01))
        times = max(1, min(affordable, self.limit)) if len(tests) <= MANY_FAILURES else 1
        after = await self.tally(head, tests, times, whole_times=2)
        failed = {test: after[test].count(False) + 1 for test in old if test in self.flaky}
        shaky = [test for test in failed if failed[test] >= NEWLY_FLAKY_FAILURES]
        for test, passed in (await self.tally(base, shaky, times, whole_times=2)).items():
            if all(passed):
                self.newly_flaky[test] = f"{failed[test]} of {len(after[test]) + 1}"
