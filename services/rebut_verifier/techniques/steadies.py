"""`--steadies`: a test fails at random on the base, and no longer does."""

import time
from collections import Counter
from dataclasses import dataclass, field
from math import ceil, log2

from rebut_schemas.evidence import ClaimResult, NotRun
from rebut_shared.tasks import side_by_side
from rebut_shared.wording import count, listed
from rebut_verifier.execution.messages import error_in
from rebut_verifier.execution.reruns import ODDS
from rebut_verifier.execution.test_ids import Results, aligned, is_declared, leaf, named, outcome
from rebut_verifier.techniques.base import Contribution, Verification
from rebut_verifier.techniques.findings import eased

MOST_ROUNDS = 500
PATIENCE = 3
"""The base may fall this many failures behind the pace that would be enough within MOST_ROUNDS."""
FAILURES_THAT_ARE_NO_CHANCE = 50
"""A test that fails this often and never passes is broken, and not flaky."""


@dataclass
class Race:
    """Runs tests on both sides in turn, until the head fails once or the base has failed often enough.

    If the change made no difference, each failure would be as likely on one side as on the other. So chance gives the
    base the first k of them once in 2^k times, however rare they are and whenever the race is stopped.
    """

    tests: list[str]
    rounds: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    passes: Counter[str] = field(default_factory=Counter)

    @property
    def needed(self) -> int:
        return ceil(log2(ODDS * len(self.tests)))

    @property
    def shown(self) -> list[str]:
        return [test for test in self.tests if self.failures[test] >= self.needed and self.passes[test]]

    def lap(self, base: Results, head: Results) -> str:
        """Counts one run of each side. Says why the claim does not hold, once that is known."""
        self.rounds += 1
        for test in self.tests:
            if (now := outcome(head, test)) != "passed":
                why = error_in(head[test].message) if test in head else ""
                return f"{test} {'still failed' if now == 'failed' else f'was {now}'} in run {self.rounds}. {why}"
            self.failures[test] += outcome(base, test) == "failed"
            self.passes[test] += outcome(base, test) == "passed"
        [(worst, most)] = self.failures.most_common(1)
        if self.shown:
            return ""
        if most >= FAILURES_THAT_ARE_NO_CHANCE:
            return f"{worst} failed in all of {most} runs on the base, so it is not flaky. Drop the claim."
        if self.rounds >= MOST_ROUNDS or most + PATIENCE < self.needed * self.rounds / MOST_ROUNDS:
            return f"Run alone on the base, {worst} failed {self.tally(worst)}, and {self.needed} failures are needed."
        return ""

    def tally(self, test: str) -> str:
        return f"{self.failures[test]} of {count(self.failures[test] + self.passes[test], 'run')}"


async def apply(verification: Verification) -> Contribution:
    outcomes, found = verification.runs.outcomes, Contribution()
    known, names = list(outcomes.baseline | outcomes.green), set[str]()
    for glob in verification.evidence.declarations.steadies:
        tests = [test for test in known if is_declared(test, [glob])] or named(glob, known)
        names.update(map(leaf, tests))
        key = ("steadies", glob, verification.evidence.tree)
        result = await verification.executor.once(key, lambda: judge(verification, glob, tests))  # noqa: B023
        if isinstance(result, NotRun):
            found.blocked_by.append(result)
        else:
            found.claims.append(result)
    found.findings.extend(eased.find(verification.change, names))
    return found


async def judge(verification: Verification, glob: str, tests: list[str]) -> ClaimResult | NotRun:
    executor, runs, outcomes = verification.executor, verification.runs, verification.runs.outcomes
    sides = [(runs.trees["baseline"].workspace, outcomes.baseline), (runs.trees["green"].workspace, outcomes.green)]

    def unmet(detail: str) -> ClaimResult:
        return ClaimResult(kind="steadies", target=glob, met=False, detail=detail.strip())

    if stopped := [test for test in tests if outcome(outcomes.green, test) in ("absent", "skipped")]:
        return unmet(f"A test that is skipped, renamed or removed is not steadied: {listed(stopped)}.")
    if not (tests := [test for test in tests if test in outcomes.baseline and test in outcomes.green]):
        return unmet(f"No test of the base is named {glob!r}.")
    race, seconds = Race(tests), verification.options.claim_seconds
    what, deadline = f"the claim that {glob} is steadied", time.monotonic() + seconds
    while not race.shown:
        if time.monotonic() > deadline:
            return NotRun(what=what, why=f"{count(race.rounds, 'run')} in {seconds:g} s (claim_seconds) were too few.")
        base, head = await side_by_side(
            *(executor.execute(workspace, [results[test] for test in tests]) for workspace, results in sides)
        )
        if not head.finished:
            return NotRun(what=what, why=head.ending)
        # A run of the base that gives no result counts neither as a pass nor as a failure.
        if problem := race.lap(aligned(base.results, outcomes.baseline), aligned(head.results, outcomes.green)):
            return unmet(problem)
    tallies = listed([f"{test} failed {race.tally(test)}" for test in race.shown])
    how = " The change edits the tests, too." if verification.change.of("test", "settings") else ""
    detail = f"{tallies} on the base, and none of {race.rounds} after the change: by chance, under 1 in {ODDS:,}.{how}"
    return ClaimResult(kind="steadies", target=glob, met=True, detail=detail, tests=race.shown)
