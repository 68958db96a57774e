"""Carries out the baseline, red, green and hold runs of a change, with the reruns that they call for."""

from dataclasses import dataclass, replace
from typing import Self

from rebut_schemas.evidence import Declarations, Outcome
from rebut_verifier.change.split import Split
from rebut_verifier.execution.comparison import Comparison, Outcomes
from rebut_verifier.execution.executor import Executor, Run, Tree, side_by_side
from rebut_verifier.execution.reruns import Reruns
from rebut_verifier.techniques.planted_test import Plant


@dataclass
class FourRuns:
    runs: Executor
    split: Split
    declarations: Declarations
    trees: dict[str, Tree]
    done: dict[str, Run]

    @classmethod
    async def plan(cls, runs: Executor, split: Split, declarations: Declarations) -> Self:
        base, head = split.base, split.head.commit
        plan = {
            "baseline": (await runs.workspaces.at(split.head, base), base, base),
            "green": (split.head, head, head),
            "hold": (await split.hold(), head, base),
        }
        if not declarations.preserves_behaviour or any("test" in each.kind for each in declarations.validations):
            plan["red"] = (await split.red(), base, head)
        return cls(runs, split, declarations, {name: await runs.tree(name, *tree) for name, tree in plan.items()}, {})

    async def run(self) -> None:
        """Side by side, and once only where two of the trees are the same."""
        first = {tree.id: name for name, tree in reversed(self.trees.items())} | {self.trees["green"].id: "green"}
        names = [name for name in self.trees if name in ("baseline", *first.values()) and name not in self.done]
        self.done |= zip(names, await side_by_side(*map(self.run_one, names)), strict=True)
        for name, tree in self.trees.items():
            if name not in self.done:
                self.done[name] = await self.runs.record(tree, replace(self.done[first[tree.id]], cached=True))
        found = self.results().compare()
        if "red" in self.trees and found.unloadable_before and self.split.change.of("manifest"):
            # A test that lacks only a new library on the base says nothing about the source.
            red = self.trees["red"]
            self.trees["red"] = await self.runs.tree("red", await self.split.red(True), red.source, red.tests)
            if self.trees["red"].id != red.id:
                self.done["red"] = await self.runs.whole(replace(self.trees["red"], name="red with new dependencies"))

    async def run_one(self, name: str) -> Run:
        if name == "baseline":
            return await self.runs.baseline(self.trees[name])
        return await self.runs.whole(self.trees[name], Plant(self.host()) if name == "green" else None)

    def host(self) -> str | None:
        """The test file to plant a test next to: a changed one, if there is one."""
        modules = filter(self.runs.project.is_test_module, self.split.change.tests)
        return next(iter([*self.split.test_modules, *modules]), None)

    async def planted(self) -> Outcome:
        """How the planted test was reported. Its absence counts only if the base's command would have shown it."""
        if (outcome := self.done["green"].planted) != "absent":
            return outcome
        for name in ("green", "baseline"):
            files = (result.file for result in self.done[name].results.values())
            modules = [file for file in files if file and self.runs.project.is_test_module(file)]
            host = self.host() if self.host() in modules else next(iter(modules), None)
            run = await self.runs.execute(self.trees[name].workspace, plant=Plant(host, inside=True))
            if run.planted != "absent":
                return run.planted if name == "green" else "absent"
        return "not-run"

    def results(self) -> Outcomes:
        baseline, green, hold = (self.done[name] for name in ("baseline", "green", "hold"))
        red = self.done.get("red", green)
        return Outcomes(
            baseline.results,
            None if red.fault else red.results,
            green.results,
            None if hold.fault else hold.results,
            expected=self.declarations.expect_change,
            edited=self.split.edited_tests(list(green.results)),
        )

    async def settle(self, reruns: Reruns) -> tuple[Outcomes, Comparison]:
        """Reruns what stands against the change and, if none of that is left, what speaks for it."""
        results = self.results()
        results.flaky = reruns.flaky
        base = self.trees["baseline"], self.done["baseline"]
        found = results.compare()
        await side_by_side(
            reruns.confirm_failures(self.trees["hold"], results.hold or {}, list(found.regressions), *base),
            reruns.confirm_failures(self.trees["green"], results.green, list(found.failing), *base),
        )
        aged = {test: replace(results.baseline[test], outcome="failed") for test in reruns.failing_on_base}
        results.baseline = results.baseline | aged
        found = results.compare()
        if not found.regressions and not found.failing and "red" in self.trees:
            failed = [test for test in found.fail_to_pass if test not in found.unloadable_before]
            await side_by_side(
                reruns.confirm_proof(self.trees["red"], results.red or {}, failed),
                reruns.confirm_proof(self.trees["green"], results.green, found.fail_to_pass),
            )
        return results, results.compare()
