"""Compares the baseline, red, green and hold runs of a change, and makes the reruns that they call for."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Self

from rebut_repo.project import TestResult
from rebut_schemas.evidence import Declarations, NotRun
from rebut_schemas.workspace import Workspace
from rebut_shared.tasks import side_by_side
from rebut_verifier.change.scope import scope
from rebut_verifier.change.split import Split
from rebut_verifier.execution.comparison import Comparison, Outcomes
from rebut_verifier.execution.executor import Executor, Job, Tree
from rebut_verifier.execution.first_runs import SAME_SOURCE, FirstRuns
from rebut_verifier.execution.isolation import Isolation
from rebut_verifier.execution.messages import DETAILED_FAILURES
from rebut_verifier.execution.reruns import Reruns, Sample
from rebut_verifier.execution.suite_result import FAILING
from rebut_verifier.execution.test_ids import aligned, culprit, grouped, leaf, outcome


@dataclass
class FourRuns(FirstRuns):
    reruns: Reruns = field(kw_only=True)
    outcomes: Outcomes = field(default_factory=lambda: Outcomes({}, {}, {}, None))
    found: Comparison = field(default_factory=Comparison)
    blocked_by: list[NotRun] = field(default_factory=list)
    """What the comparison needed, and did not get."""
    not_run: list[NotRun] = field(default_factory=list)
    """What it could do without."""

    @classmethod
    async def plan(cls, executor: Executor, split: Split, declarations: Declarations, reruns: int) -> Self:
        base, head = split.base, split.head.commit

        async def composed(name: str, making: Callable[[], Awaitable[Workspace]], source: str, tests: str) -> Tree:
            return await executor.tree(name, await making(), source, tests)

        jobs = [executor.base_tree(split.head), executor.tree("green", split.head, head, head)]
        jobs.append(composed("hold", split.hold, head, base))
        if declarations.needs_failing_test or any("test" in each.kind for each in declarations.validations):
            jobs.append(composed("red", split.red, base, head))
        trees = {tree.name: tree for tree in await side_by_side(*jobs)}
        runs = cls(executor, split, declarations, trees, reruns=Reruns(executor, reruns))
        for name, whole in SAME_SOURCE.items():
            files = await scope(split, trees[name].workspace, trees[whole].workspace) if name in trees else None
            runs.narrow |= {} if files is None else {name: files}
        return runs

    @cached_property
    def test_modules(self) -> list[str]:
        """Every test file of the head, the changed ones first."""
        modules = filter(self.executor.project.is_test_module, self.split.change.tests)
        return list(dict.fromkeys([*self.split.test_modules, *modules]))

    @property
    def head_is_broken(self) -> bool:
        """Whether green gave no results, in a project that has tests."""
        green = self.done.get("green")
        return bool(green and green.fault and (self.done["baseline"].results or self.test_modules))

    def selection(self, tests: list[str]) -> list[TestResult | str]:
        """Tests or files of the head, as the executor takes them."""
        return [self.done["green"].results.get(test, test) for test in tests]

    async def concerned(self, long_seconds: float) -> list[str]:
        """If the suite is long: the changed test files, those named after changed source, and those of the items."""
        await self.take_baseline()
        baseline = self.done["baseline"]
        stems = {PurePosixPath(edit.path).stem for edit in self.split.change.of("source")}
        namesakes = [path for path in self.test_modules if any(stem in PurePosixPath(path).stem for stem in stems)]
        files = {*self.split.test_modules, *namesakes, *(baseline.results[test].file or "" for test in self.named)}
        can_choose = all(result.file for result in baseline.results.values())
        return sorted(files) if can_choose and baseline.seconds > long_seconds else []

    async def fail_early(self, concerned: list[str]) -> bool:
        """Runs some test files ahead of the suite, and says if any fail."""
        head = self.trees["green"]
        results = (await self.executor.run(head.labelled("on the tests concerned"), concerned)).results
        await self.recheck_baseline([test for test, result in results.items() if result.outcome in FAILING], results)
        base = Sample(self.trees["baseline"], self.done["baseline"].results)
        early = Outcomes(base.results, results, results, None, flaky=self.reruns.flaky)
        await self.reruns.confirm_failures(Sample(head, results), base, list(early.compare().failing))
        if failing := early.compare().failing:
            broken = {test: failing.pop(test) for test in list(failing) if outcome(base.results, test) == "passed"}
            self.found = Comparison(regressions=broken, failing=failing)
            self.blocked_by.append(NotRun(what="the whole suite", why="It is long, and waits until these tests pass."))
            return True
        return False

    async def run(self, *meanwhile: Job) -> None:
        """The other jobs start when the first runs leave a core free, and the reruns do not wait for them."""

        async def later(job: Job) -> None:
            await self.spare_core.wait()
            await job()

        await side_by_side(self.run_and_judge(), *map(later, [*meanwhile, self.rerun_early]))

    async def rerun_early(self) -> None:
        """Uses the cores that a whole run leaves free, for as long as it goes on."""
        await self.red_is_over.wait()
        if "red" in self.done and self.done["red"].finished:
            red, lanes = Sample(self.trees["red"], self.done["red"].results), max(1, self.lanes - 2)
            await self.reruns.start_early(red, self.trees["green"], lanes, lambda: "green" not in self.done)

    async def run_and_judge(self) -> None:
        await self.run_all()
        if self.head_is_broken:
            return
        await self.judge()
        if self.lacks_proof and self.focus and "red" in self.narrow:
            # A new test may fail only after its neighbours have run.
            self.focus = {}
            self.rename("red", "red of the altered tests")
            await self.run_one("red", self.red_seconds)
            await self.judge()
        if self.lacks_proof and self.red_is_remembered:
            # An old test may have begun to fail on the base since.
            await self.retake_baseline()
            await self.judge()

    @property
    def lacks_proof(self) -> bool:
        has_news = self.found.fail_to_pass or self.found.regressions or self.found.failing
        return self.declarations.needs_failing_test and not has_news

    async def judge(self) -> None:
        self.not_run = []
        await self.settle()
        self.compare()
        if self.split.change.of("manifest") and (self.found.unloadable_before or self.red_is_unfinished):
            await self.give_red_new_dependencies()
        await self.confirm_failures()
        if "red" in self.trees and not self.found.regressions and not self.found.failing:
            await self.confirm_proof()
        await self.explain_failures()

    @property
    def red_is_unfinished(self) -> bool:
        return "red" in self.done and not self.done["red"].finished

    def compare(self) -> None:
        baseline, green, hold = (self.done[name] for name in ("baseline", "green", "hold"))
        is_lost = hold.fault and not hold.could_not_load and baseline.results
        self.outcomes = Outcomes(
            baseline.results,
            self.results("red" if "red" in self.done else "green"),
            green.results,
            None if is_lost else self.results("hold"),
            self.declarations,
            edited=self.split.edited_tests(list(green.results)),
            flaky=self.reruns.flaky,
            arriving=self.split.arriving_tests(),
        )
        self.found = self.outcomes.compare()
        self.blocked_by = [NotRun(what="the base's tests on the new source", why=hold.fault)] if is_lost else []

    async def give_red_new_dependencies(self) -> None:
        """Repeats red, because a test that lacks only a new library on the base says nothing about the source."""
        old = self.trees["red"]
        self.trees["red"] = red = await self.executor.tree("red", await self.split.red(True), old.source, old.tests)
        if red.id != old.id:
            self.done["red"] = await self.executor.run(red.labelled("with new dependencies"), timeout=self.red_seconds)
            self.narrow.pop("red", None)
            self.compare()

    async def confirm_failures(self) -> None:
        outcomes, trees = self.outcomes, self.trees
        base = Sample(trees["baseline"], outcomes.baseline)
        await side_by_side(
            self.reruns.confirm_failures(Sample(trees["hold"], outcomes.hold or {}), base, [*self.found.regressions]),
            self.reruns.confirm_failures(Sample(trees["green"], outcomes.green), base, [*self.found.failing]),
        )
        self.found = outcomes.compare()

    async def explain_failures(self) -> None:
        """Green leaves out tracebacks, which are slow if many tests fail on the base too. New failures get theirs."""
        green, found = self.done["green"], self.found
        terse = {
            test: cause
            for test, message in list((found.failing | found.regressions).items())[:DETAILED_FAILURES]
            if green.terse and (cause := culprit(green.results, test)) and cause.message == message
        }
        if terse:
            again = await self.executor.run(self.trees["green"].labelled("rerun"), list(dict.fromkeys(terse.values())))
            results = aligned(again.results, green.results)
            for test, cause in terse.items():
                if outcome(results, cause.id) == cause.outcome:
                    (found.failing if test in found.failing else found.regressions)[test] = results[cause.id].message

    async def confirm_proof(self) -> None:
        outcomes, green = self.outcomes, Sample(self.trees["green"], self.outcomes.green)
        suspects = self.suspects() if self.red_is_unfinished else []
        isolation = Isolation(self.reruns, self.trees["red"], green, suspects)
        await isolation.run()
        outcomes.red |= isolation.results
        outcomes.unstarted, outcomes.stuck = isolation.unloadable, isolation.stuck
        why = f"It has no result on the old source. {self.done['red'].ending}"
        gaps = [NotRun(what=test, why=why) for test in suspects if outcomes.before(test) == "absent"]
        proof = [test for test in outcomes.compare().fail_to_pass if test not in isolation.unloadable + isolation.stuck]
        outcomes.unconfirmed = await self.reruns.confirm_proof(Sample(self.trees["red"], outcomes.red), green, proof)
        if "red" in self.narrow and any(tree == "green" for tree, _ in self.reruns.need_suite):
            # A test that needs the others may have failed on red only for lack of them.
            await self.widen("red")
            self.compare()
            await self.confirm_proof()
            return
        gaps += [NotRun(what=test, why="Too few of its reruns gave a result.") for test in outcomes.unconfirmed]
        self.found = outcomes.compare()
        has_proof = self.found.fail_to_pass or not self.declarations.needs_failing_test
        (self.not_run if has_proof else self.blocked_by).extend(gaps)

    def suspects(self) -> list[str]:
        """The tests without a result on red that could be a proof: the new and edited, or all of a changed file."""
        outcomes = self.outcomes
        passed = (result.id for result in self.done["green"].having("passed"))
        by_file = grouped(passed, lambda test: outcomes.green[test].file or "")
        suspects: list[str] = []
        for file, tests in by_file.items():
            new = [t for t in tests if leaf(t) in outcomes.edited or outcome(outcomes.baseline, t) != "passed"]
            suspects += new or (tests if file in self.split.test_modules else [])
        if not suspects and self.split.change.of("test"):
            suspects = [test for tests in by_file.values() for test in tests]  # Only their support has changed.
        return [test for test in suspects if outcome(outcomes.red, test) == "absent"]
