"""Asks whether the tests are any good, by putting small faults into the change. The answer only advises."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Literal

from rebut_schemas.evidence import NotRun
from rebut_verifier.change.faults import Fault, faults
from rebut_verifier.execution.executor import CORES, TERSE, Selection, in_lanes
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.execution.reach import Reach
from rebut_verifier.execution.suite_result import SuiteResult
from rebut_verifier.execution.test_ids import aligned, outcome
from rebut_verifier.execution.uncompiled import file_of
from rebut_verifier.techniques.base import Contribution, Verification, is_good

FEWEST_MUTANTS, MOST_MUTANTS = 6, 12
FIRST_TESTS = 20
MOST_NAMES = 500
"""More tests than this are chosen by their files, since a command has only so much room."""
SLOWDOWN = 3
GRACE_SECONDS = 2

Fate = Literal["caught", "survived", "unbuilt", "unknown"]


@dataclass
class Trial:
    """Runs chosen tests of the head on mutants of its source."""

    runs: FourRuns

    @property
    def steady(self) -> set[str]:
        return {result.id for result in self.runs.done["green"].having("passed")} - self.runs.reruns.flaky

    async def execute(self, tests: Collection[str], altered: dict[str, bytes], seconds: float) -> SuiteResult:
        only: Selection = None if set(tests) == self.steady else self.runs.selection(sorted(tests))
        if only and len(only) > MOST_NAMES:
            only = sorted({file_of(test) or "" for test in only})
        head, timeout = self.runs.trees["green"].workspace, SLOWDOWN * seconds + GRACE_SECONDS
        executor = self.runs.executor
        return await executor.execute(head, only, altered=altered, timeout=timeout, manner=TERSE, one_of_many=True)

    async def control(self, tests: Collection[str]) -> SuiteResult:
        """The same tests without a fault, since some fail for want of the others."""
        green, key = self.runs.done["green"], frozenset(tests)
        work, tree = partial(self.execute, tests, {}, green.seconds), self.runs.trees["green"].id
        known = green if key == self.steady else self.runs.reruns.samples.get((tree, key))
        return known or await self.runs.executor.once(("control", tree, key), work)

    def outcomes(self, suite: SuiteResult, tests: Collection[str]) -> dict[str, str]:
        results = aligned(suite.results, self.runs.done["green"].results)
        return {test: outcome(results, test) for test in tests}

    async def fate(self, fault: Fault, tests: Collection[str], seconds: float | None = None) -> Fate:
        """What the tests make of a fault. `seconds` is how long they take without it, if less than the suite."""
        altered = {fault.mutant.path: fault.content}
        suite = await self.execute(tests, altered, seconds or self.runs.done["green"].seconds)
        seen = self.outcomes(suite, tests)
        if failed := [test for test in tests if seen[test] == "failed"]:
            return "caught" if "passed" in self.outcomes(await self.control(tests), failed).values() else "unknown"
        if suite.could_not_load or "unloadable" in seen.values():
            return "unbuilt"
        return "survived" if set(seen.values()) == {"passed"} else "unknown"

    async def fate_in_company(self, fault: Fault, tests: Collection[str], seconds: float | None = None) -> Fate:
        """Asks the whole suite where the tests cannot do without the others."""
        fate = await self.fate(fault, tests, seconds)
        if fate == "unknown" and set(self.outcomes(await self.control(tests), tests).values()) != {"passed"}:
            return await self.fate(fault, self.steady)
        return fate


def applies(verification: Verification) -> bool:
    has_run = "green" in verification.runs.done and not verification.evidence.interim
    return verification.options.mutation_seconds > 0 and has_run and is_good(verification)


async def apply(verification: Verification) -> Contribution:
    return await verification.executor.once(("mutants", verification.evidence.tree), lambda: hunt(verification))


async def hunt(verification: Verification) -> Contribution:
    """Tries each mutant with the likeliest tests, and only then those that live with all that reach them."""
    runs, seconds, proof = verification.runs, verification.options.mutation_seconds, verification.evidence.fail_to_pass
    trial, reach = Trial(runs), Reach(runs.done["green"])
    steady, edits = trial.steady, verification.change.of("source")

    def reaching(fault: Fault) -> set[str]:
        tests = reach.tests(fault.mutant.path, fault.statements)
        return steady if tests is None else steady & tests

    # One that does not build or load says nothing of the tests, and makes way for another.
    supply = islice(faults(edits, bool(proof), lambda fault: bool(reaching(fault))), 2 * MOST_MUTANTS)
    candidates = list(islice(supply, MOST_MUTANTS))
    planned = max(FEWEST_MUTANTS, sum(not fault.is_spare for fault in candidates))
    fates: dict[Fault, Fate] = dict.fromkeys(candidates[:planned], "unknown")
    spares, alive = chain(candidates[planned:], supply), []

    async def first_try(fault: Fault) -> None:
        tests = reaching(fault)
        first = steady.intersection(proof) if tests.intersection(proof) else set(sorted(tests)[:FIRST_TESTS])
        fate = await trial.fate_in_company(fault, first, (await trial.control(first)).seconds)
        if fate == "survived" and not tests <= first:
            alive.append(fault)
            return
        fates[fault] = fate
        if fate == "unbuilt" and (spare := next(spares, None)):
            fates[spare] = "unknown"
            await first_try(spare)

    async def last_try(fault: Fault) -> None:
        fates[fault] = await trial.fate_in_company(fault, reaching(fault))

    lanes = min(2 * CORES, verification.executor.width)  # each core's next checkout is made while it is busy
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds) as limit:
            await in_lanes(lanes, *(partial(first_try, fault) for fault in fates))
            alive.sort(key=lambda fault: len(reaching(fault)))
            await in_lanes(lanes, *(partial(last_try, fault) for fault in alive))
    judged = sum(fate in ("caught", "survived") for fate in fates.values())
    unjudged = sum(fate == "unknown" for fate in fates.values())
    survivors = [fault.mutant for fault, fate in fates.items() if fate == "survived"]
    why = f" within {seconds:g} s (mutation_seconds)" if limit.expired() else ", as the tests hung or crashed on each"
    gap = NotRun(what="mutants", why=f"None gave a result{why}.")
    return Contribution(
        mutants_tried=judged,
        mutants_not_judged=unjudged,
        survivors=sorted(survivors, key=lambda mutant: (mutant.path, mutant.line, mutant.description)),
        not_run=[gap] if unjudged and not judged else [],
    )
