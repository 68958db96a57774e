"""Gets each test's result on each of the four trees, with at most two runs of the whole suite where that will do."""

import asyncio
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from rebut_repo.languages.base import Focus
from rebut_repo.project import Manner
from rebut_schemas.evidence import Declarations
from rebut_verifier.change import statements
from rebut_verifier.change.focus import focus
from rebut_verifier.change.split import Split
from rebut_verifier.execution.baseline import take_baseline
from rebut_verifier.execution.executor import CORES, TERSE, Executor, Timeout, Tree, in_lanes
from rebut_verifier.execution.narrowing import completed, is_complete, lost
from rebut_verifier.execution.reruns import MANY_FAILURES
from rebut_verifier.execution.suite_result import FAILING, SuiteResult
from rebut_verifier.execution.test_ids import Results, aligned, named, outcome
from rebut_verifier.execution.time_limit import TimeLimit

RED_SLOWDOWN = 3
RED_GRACE_SECONDS = 5
"""Red gets RED_SLOWDOWN times as long as green took, and this much more."""
METER_RERUNS = 5
SAME_SOURCE = {"red": "baseline", "hold": "green"}
SAME_TESTS = {"red": "green", "hold": "baseline"}


@dataclass
class FirstRuns:
    executor: Executor
    split: Split
    declarations: Declarations
    trees: dict[str, Tree]
    done: dict[str, SuiteResult] = field(default_factory=dict)
    narrow: dict[str, set[str]] = field(default_factory=dict)
    """The files to which red and hold are limited. For the others, the whole run on the same source speaks."""
    rechecked: set[str] = field(default_factory=set)
    spare_core: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once all four have started, and leave a core free."""
    red_is_over: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def red_seconds(self) -> float:
        return RED_SLOWDOWN * self.done["green"].seconds + RED_GRACE_SECONDS

    @property
    def red_is_remembered(self) -> bool:
        return "red" in self.narrow and self.done["baseline"].cached

    @property
    def named(self) -> list[str]:
        """The tests of the base that the Definition of Done names."""
        items = (each.target for each in self.declarations.validations if "test" in each.kind)
        return [test for item in items for test in named(item, self.done["baseline"].results)]

    @cached_property
    def watched(self) -> dict[str, list[int]]:
        return {} if self.executor.files else statements.watched(self.split.change.of("source"))

    @cached_property
    def focus(self) -> Focus:
        """The tests of the head that stand for their files. An item may name another, so then there are none."""
        return {} if self.declarations.validations else focus(self.split.change)

    def results(self, name: str) -> Results:
        """Those of a run, as if it had been of the whole suite."""
        if name not in self.narrow:
            return self.done[name].results
        part, whole = self.done[name].results if self.done[name].files else {}, self.done[SAME_SOURCE[name]].results
        return completed(part, self.narrow[name], whole, self.focus if name == "red" else {})

    def twin(self, name: str) -> str | None:
        """An earlier run of the same tree, which stands for this one."""
        earlier = {"green": ["baseline"], "red": ["baseline", "green"], "hold": ["green"]}[name]
        earlier += ["baseline"] if name == "hold" and name not in self.narrow else []
        return next((other for other in earlier if self.trees[other].id == self.trees[name].id), None)

    @property
    def lanes(self) -> int:
        return min(CORES, self.executor.width)

    async def run_all(self) -> None:
        """Starts the long runs first, and red last, since it may hang."""
        patience, names = TimeLimit(), [name for name in self.trees if name != "baseline"]
        self.executor.follow(self.done.get("baseline"))

        async def baseline() -> None:
            await self.take_baseline()
            await self.recheck_baseline([result.id for result in self.done["baseline"].having(*FAILING)], {})

        async def run(name: str) -> None:
            if name in names and not self.twin(name):
                await self.run_one(name, patience if name == "red" else None)
                if name == "green":
                    patience.set(self.red_seconds)

        async def red() -> None:
            await run("red")
            self.red_is_over.set()

        async def give_way() -> None:
            self.spare_core.set()

        await in_lanes(self.lanes, baseline, partial(run, "green"), partial(run, "hold"), red, give_way)
        if self.watched and not self.twin("green") and await self.meter_may_matter():
            await self.retake_green()
        await self.fill_in(names)

    async def fill_in(self, names: list[str]) -> None:
        """Gives the runs that were not made the results of those that stand for them."""
        for name in names:
            if twin := self.twin(name):
                self.done[name] = await self.executor.record(self.trees[name], replace(self.done[twin], cached=True))
                if twin != SAME_SOURCE.get(name):
                    self.narrow.pop(name, None)
            elif name not in self.done:  # It has none of the files that differ.
                self.done[name] = self.done[SAME_SOURCE[name]]
        wholes = [self.done[name] for name in ("green", "hold") if name not in self.narrow]
        if self.done["baseline"].cached and not all(suite.exit_is_explained for suite in wholes):
            await self.retake_baseline()

    async def meter_may_matter(self) -> bool:
        """Whether green went wrong in a way that the base did not, and that a run without coverage does not repeat."""
        base, green = self.done["baseline"], self.done["green"]
        if green.exit_code is None:
            return green.timed_out
        if not green.exit_is_explained:
            return (green.exit_code, green.finished) != (base.exit_code, base.finished) or base.exit_is_explained
        results = aligned(base.results, green.results)
        troubled = [*green.having(*FAILING), *green.having("skipped")]
        worse = [each for each in troubled if outcome(results, each.id) != each.outcome][:MANY_FAILURES]
        # A flaky test must not pass for one that the meter upset.
        unrepeated, tree = worse, self.trees["green"].labelled("rerun")
        for attempt in range(1, METER_RERUNS + 1):
            if unrepeated:
                results = aligned((await self.executor.run(tree, worse, attempt)).results, green.results)
                unrepeated = [each for each in unrepeated if outcome(results, each.id) != each.outcome]
        return bool(unrepeated)

    def rename(self, name: str, new: str) -> None:
        """Frees a run's name in the record, for the run that takes its place."""
        next(run for run in self.executor.records if run.name == name).name = new

    async def retake_green(self) -> None:
        self.rename("green", "green with coverage")
        doubts = dict.fromkeys(self.watched, "The tests went wrong while it was taken, and were run again without.")
        coverage = replace(self.done["green"].coverage, doubts=doubts)
        self.done["green"] = replace(await self.executor.run(self.trees["green"]), coverage=coverage)

    async def settle(self) -> None:
        """Runs what it takes for neither the cache nor a narrowed run to decide anything."""
        await self.recheck_differences()
        await self.check_narrow_hold()
        if "red" in self.narrow and not self.is_complete("red"):
            await self.widen("red")
        await self.recheck_differences()

    async def take_baseline(self) -> None:
        if "baseline" not in self.done:
            # A baseline that also shows how the new source fares is evidence, and so is not taken from the cache.
            fresh = "baseline" in (self.twin("green"), self.twin("hold"))
            self.done["baseline"] = await take_baseline(self.executor, self.trees["baseline"], fresh)

    async def retake_baseline(self) -> None:
        self.done["baseline"] = await take_baseline(self.executor, self.trees["baseline"].labelled("again"), fresh=True)

    async def run_one(self, name: str, timeout: Timeout = None) -> None:
        only = await self.chosen(name) if name in self.narrow else None
        if only != []:
            manner = Manner(compiles=True, focus=self.focus) if name == "red" and only else Manner()
            manner = Manner(terse=True, watched=self.watched) if name == "green" else manner
            self.done[name] = suite = await self.executor.run(self.trees[name], only, timeout=timeout, manner=manner)
            # What hangs or crashes on a few files would do so on all.
            if not suite.files or suite.exit_code is None or suite.crashed:
                self.narrow.pop(name, None)

    async def chosen(self, name: str) -> list[str]:
        return sorted(self.narrow[name].intersection(await self.executor.workspaces.files(self.trees[name].workspace)))

    async def widen(self, name: str) -> None:
        del self.narrow[name]
        limit = self.red_seconds if name == "red" else None
        self.done[name] = await self.executor.run(self.trees[name].labelled("in full"), timeout=limit)

    def is_complete(self, name: str) -> bool:
        changed = {edit.path for edit in self.split.change.of("test")}
        return is_complete(self.done[name], changed, self.done[SAME_TESTS[name]].results)

    async def check_narrow_hold(self) -> None:
        """Before hold counts against a test, it has to have run it, and in company in which it passes on the base."""
        if "hold" not in self.narrow or self.twin("hold"):
            return
        baseline, green = self.done["baseline"].results, self.done["green"].results
        files = {baseline[test].file for test in lost(baseline, self.results("hold"))}
        if None not in files and files - self.narrow["hold"]:
            self.narrow["hold"] |= set(filter(None, files))
            await self.run_one("hold")
        if "hold" not in self.narrow:
            return
        if None in files or not self.is_complete("hold"):
            await self.widen("hold")
            return
        held, green = aligned(self.results("hold"), baseline), aligned(green, baseline)
        if doubtful := {test for test in lost(baseline, held) if outcome(held, test) != outcome(green, test)}:
            control = await self.executor.run(self.trees["baseline"].labelled("rerun"), await self.chosen("hold"))
            if doubtful.intersection(lost(baseline, control.results)):
                await self.widen("hold")

    async def recheck_differences(self) -> None:
        baseline, green = self.done["baseline"].results, self.done["green"]
        held = aligned(self.results("hold"), baseline)
        differing = [test for test in baseline | held if outcome(baseline, test) != outcome(held, test)]
        wanted = self.named if self.red_is_remembered else []
        await self.recheck_baseline([*differing, *wanted, *(each.id for each in green.having(*FAILING))], held)

    async def recheck_baseline(self, tests: list[str], later: Results) -> None:
        """Asks the base about tests whose result there is cached or missing, and takes the baseline anew if it errs."""
        tree, baseline = self.trees["baseline"], self.done["baseline"]
        tests = [test for test in tests if test not in self.rechecked]
        self.rechecked.update(tests)
        known = [baseline.results[test] for test in tests if test in baseline.results and baseline.cached]
        unknown = [later[test] for test in tests if test in later and test not in baseline.results]
        if not known and not unknown:
            return
        now = await self.executor.execute(tree.workspace, list(dict.fromkeys(known + unknown)), manner=TERSE)
        await self.executor.record(tree.labelled("rerun"), now)
        results = aligned(now.results, {result.id: result for result in known})
        asked = [*results, *(result.id for result in known)]
        if any(outcome(results, test) != outcome(baseline.results, test) for test in asked):
            await self.retake_baseline()
