"""Runs again every test whose result decides the verdict, because one run of a flaky test shows nothing."""

import time
from dataclasses import dataclass, field

from rebut_verifier.execution.executor import Executor, Run, Tree, side_by_side
from rebut_verifier.execution.test_ids import Results, aligned, outcome

PROOF_SECONDS = 2
"""Reruns of the fail-to-pass tests go on for this long, since every good change pays for them."""
FAILURE_SECONDS = 20
"""Reruns of failures go on for longer, since a wrong accusation is at stake."""
MANY_FAILURES = 10
"""More failures than this are not bad luck, and get one rerun."""
NEWLY_FLAKY_FAILURES = 4

Tally = dict[str, list[bool]]
"""Whether each test passed, run by run."""


def passes(run: Run, reference: Results, tests: list[str]) -> dict[str, bool]:
    """Whether each test passed. One that the run did not reach is left out."""
    results = aligned(run.results, reference)
    outcomes = {test: outcome(results, test) for test in tests}
    return {test: result == "passed" for test, result in outcomes.items() if result in ("passed", "failed")}


@dataclass
class Reruns:
    runs: Executor
    limit: int
    flaky: set[str] = field(default_factory=set)
    newly_flaky: dict[str, str] = field(default_factory=dict)
    """Tests that were steady on the base, and how often they fail now."""
    failing_on_base: set[str] = field(default_factory=set)
    """Tests that passed when the baseline was taken, and no longer pass there."""

    async def tally(self, tree: Tree, results: Results, tests: list[str], times: int, seconds: float) -> Tally:
        """Runs the tests on their own, at least once. `results` holds how they fared in the whole suite."""

        async def rerun() -> Tally:
            tally = {test: [results[test].outcome == "passed"] for test in tests}
            start = time.monotonic()
            for done in range(1, times + 1):
                run = await self.runs.again(tree, [results[test] for test in tests])
                for test, passed in passes(run, results, tests).items():
                    tally[test].append(passed)
                if (time.monotonic() - start) * (done + 1) / done > seconds:
                    break
            # A test that always does the opposite on its own may depend on the others. Only the whole suite can say.
            if doubtful := [test for test, (first, *rest) in tally.items() if rest and first not in rest]:
                wholes = await side_by_side(*(self.runs.again(tree, None) for _ in range(2)))
                for test in doubtful:
                    verdicts = [passes(run, results, [test]).get(test, tally[test][0]) for run in wholes]
                    tally[test] = tally[test][:1] + verdicts + (tally[test][1:] if verdicts[0] != verdicts[1] else [])
            return tally

        tally = await self.runs.remembered((tree.id, *tests), rerun) if tests else {}
        self.flaky |= {test for test, passed in tally.items() if len(set(passed)) > 1}
        return tally

    async def confirm_proof(self, tree: Tree, results: Results, tests: list[str]) -> None:
        await self.tally(tree, results, [test for test in tests if test in results], self.limit, PROOF_SECONDS)

    async def confirm_failures(self, tree: Tree, results: Results, tests: list[str], base: Tree, baseline: Run) -> None:
        tests = [test for test in tests if outcome(results, test) == "failed" and test not in self.flaky]
        old = [test for test in tests if outcome(baseline.results, test) == "passed"]
        times = self.limit if len(tests) <= MANY_FAILURES else 1
        # A new test that fails is the usual lot of unfinished work, and is not worth a long wait.
        tally = await self.tally(tree, results, tests, times, FAILURE_SECONDS if old else PROOF_SECONDS)
        shaky = [test for test in old if test in self.flaky and tally[test].count(False) >= NEWLY_FLAKY_FAILURES]
        # A cached baseline may have aged: a test can start to fail with the date.
        stale = [test for test in old if baseline.cached and test not in self.flaky]
        before = await self.tally(base, baseline.results, shaky + stale, times if shaky else 1, FAILURE_SECONDS)
        for test, passed in before.items():
            if test in shaky and all(passed) and len(passed) >= len(tally[test]):
                self.newly_flaky[test] = f"{tally[test].count(False)} of {len(tally[test])}"
            elif test in stale and len(passed) > 1 and not any(passed[1:]):
                self.failing_on_base.add(test)
                self.flaky.discard(test)
