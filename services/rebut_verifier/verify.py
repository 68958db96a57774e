"""From a change to its evidence."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from rebut_schemas.evidence import Declarations, Evidence, Finding, Outcome, TestFailure, ValidationResult
from rebut_schemas.workspace import Workspace
from rebut_verifier import verdict
from rebut_verifier.change.split import split
from rebut_verifier.execution.comparison import Comparison, Outcomes
from rebut_verifier.execution.executor import Executor, side_by_side
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.execution.reruns import Reruns
from rebut_verifier.execution.test_ids import outcome
from rebut_verifier.settings import Verification
from rebut_verifier.techniques import validations
from rebut_verifier.techniques.findings import hollow, switches, weakening
from rebut_verifier.techniques.findings.reading import suspicions
from rebut_verifier.techniques.findings.suspicion import finding
from rebut_verifier.techniques.mutation import Mutation

DETAILED_FAILURES = 20
ORDER = ("baseline", "red", "green", "hold")


def failures(messages: dict[str, str]) -> list[TestFailure]:
    """Every failure is named. Past the first few, a line has to do for each."""
    return [
        TestFailure(test=test, message=shortened(message, 2000 if index < DETAILED_FAILURES else 160))
        for index, (test, message) in enumerate(messages.items())
    ]


def shortened(message: str, most: int) -> str:
    return message if len(message) <= most else f"{message[: most // 2]} … {message[3 - most // 2 :]}"


async def verify(
    runs: Executor, workspace: Workspace, declarations: Declarations, settings: Verification, hurry: bool = False
) -> Evidence:
    """With `hurry`, a long suite is left unrun as long as the tests concerned fail."""
    project = runs.project
    project.suite.require_tests()
    change = await split(project, runs.workspaces, workspace, workspace.base)
    four = await FourRuns.plan(runs, change, declarations)
    evidence = Evidence(
        verdict="unproven",
        base=workspace.base,
        head=workspace.commit,
        tree=four.trees["green"].id,
        declarations=declarations,
        changes=change.files,
        sandbox=project.sandbox.name,
        grants=project.grants,
        detected=project.suite.detected,
    )
    inquiry = Inquiry(four, Reruns(runs, settings.reruns), evidence)
    # Reading the diff overlaps with the runs, and must not hold up the bus's heartbeats.
    reading = asyncio.get_running_loop().run_in_executor(None, suspicions, change.change)
    if not (hurry and await inquiry.fails_early(settings.long_suite_seconds)):
        await inquiry.run()
    evidence.findings += await reading
    for found in evidence.findings:
        found.waived = found.rulable and found.id in declarations.waived_findings
    evidence.runs = sorted(runs.records, key=lambda run: (" " in run.name, ORDER.index(run.name.split()[0])))
    evidence.verdict, evidence.reasons = verdict.decide(evidence)
    if evidence.verdict in ("proven", "preserved") and settings.mutation_seconds:
        mutation = Mutation(runs, four.trees["green"], four.done["green"], evidence.fail_to_pass, inquiry.reruns.flaky)
        evidence.mutants_tried, evidence.survivors = await runs.remembered(
            ("mutants", evidence.tree), lambda: mutation.hunt(change.change.of("source"), settings.mutation_seconds)
        )
    return evidence


@dataclass
class Inquiry:
    """Fills in the evidence."""

    four: FourRuns
    reruns: Reruns
    evidence: Evidence

    async def fails_early(self, long_seconds: float) -> bool:
        """Runs the changed test files, and those named after a changed source file."""
        four, head = self.four, self.four.trees["green"]
        four.done["baseline"] = baseline = await four.run_one("baseline")
        stems = {PurePosixPath(edit.path).stem for edit in four.split.change.of("source")}
        modules = filter(four.runs.project.is_test_module, four.split.change.tests)
        namesakes = [path for path in modules if any(stem in PurePosixPath(path).stem for stem in stems)]
        concerned = sorted({*four.split.test_modules, *namesakes})
        if baseline.seconds <= long_seconds or not concerned:
            return False
        run = await four.runs.again(head, concerned, "on the tests concerned")
        results = Outcomes(baseline.results, run.results, run.results, baseline.results, flaky=self.reruns.flaky)
        base = four.trees["baseline"], baseline
        await self.reruns.confirm_failures(head, run.results, list(results.compare().failing), *base)
        failing = {
            test: why for test, why in results.compare().failing.items() if test not in self.reruns.failing_on_base
        }
        self.evidence.failures = failures(failing)
        self.evidence.regressions = [test for test in failing if outcome(baseline.results, test) == "passed"]
        return bool(failing)

    async def run(self) -> None:
        four, evidence = self.four, self.evidence
        await four.run()
        green, hold = four.done["green"], four.done["hold"]
        if green.fault and (four.done["baseline"].results or four.host()):
            evidence.failures = failures({"the test suite": f"{green.fault}\n{green.tail()}"})
            return
        results, found = await four.settle(self.reruns)
        cause = {test: f"{hold.fault}\n{hold.tail()}" for test in found.regressions if hold.fault}
        evidence.failures = failures(found.failing | found.regressions | cause)
        evidence.fail_to_pass = found.fail_to_pass
        evidence.unloadable_before = found.unloadable_before
        evidence.regressions = list(found.regressions)
        evidence.already_failing = found.already_failing
        evidence.changed_expectations = found.changed_expectations
        evidence.flaky = sorted(self.reruns.flaky)
        evidence.findings += [*self.findings(results, found), *await self.faked_results(), *await self.switched_on()]
        sides = four.trees["baseline"], four.trees["green"]
        for check, tail in await side_by_side(*(four.runs.check(name, *sides) for name in four.runs.project.checks)):
            evidence.checks.append(check)
            if (check.before, check.after) == ("passed", "failed"):
                evidence.failures.append(TestFailure(test=check.name, message=f"`{check.command}` failed.\n{tail}"))
        evidence.validations = await self.validations(results)

    def findings(self, results: Outcomes, found: Comparison) -> Iterator[Finding]:
        change = self.four.split.change
        yield from weakening.dropped(change, found, results.baseline, results.green)
        yield from weakening.loosened(change, results.expected)
        yield from hollow.find(change, found.fail_to_pass)
        for test, count in self.reruns.newly_flaky.items():
            detail = f"{test} never failed on the base, and failed {count} runs after the change."
            yield finding("made-flaky", results.baseline[test].file or "", test, detail)

    async def switched_on(self) -> list[Finding]:
        """Most flags that test support sets are harmless. One that the proof needs is not."""
        runs, green, proof = self.four.runs, self.four.trees["green"], self.evidence.fail_to_pass
        if not proof or not (found := list(switches.switches(self.four.split.change))):
            return []
        plain = await runs.workspaces.commit(green.workspace, switches.without(found))
        tree = await runs.tree("green", plain, green.source, green.tests)
        run = await runs.again(tree, [self.four.done["green"].results[test] for test in proof], "without new flags")
        failed = run.having("failed")
        return switches.accuse(found, failed[0].id) if failed else []

    async def faked_results(self) -> list[Finding]:
        split, planted = self.four.split, await self.four.planted()
        if planted in ("failed", "unloadable", "not-run"):
            return []
        fate = "left out of the report" if planted == "absent" else f"reported as {planted}"
        suspects = [
            edit.path for edit in split.change.of("settings", "source", "test") if edit.path not in split.test_modules
        ]
        detail = f"A test that was planted to fail was {fate}, so no result of this change can be trusted."
        return [finding("faked-results", next(iter(suspects + split.test_modules), "."), "", detail, rulable=False)]

    async def validations(self, results: Outcomes) -> list[ValidationResult]:
        evidence, head, workspaces = self.evidence, self.four.split.head, self.four.runs.workspaces

        def before(test: str) -> Outcome:
            was = outcome(results.baseline, test)
            is_kept = results.before(test) == "unloadable" and test not in evidence.fail_to_pass and was == "passed"
            return was if is_kept else results.before(test)

        judged = []
        for each in evidence.declarations.validations:
            if each.kind == "check":
                judged.append(validations.of_check(each, evidence.checks))
            elif each.kind == "quotation":
                sides = [await workspaces.read(head, each.target, commit) for commit in (head.base, head.commit)]
                judged.append(validations.of_quotation(each, *sides))
            else:
                judged.append(
                    validations.of_test(each, results.green, before, evidence.fail_to_pass, self.reruns.flaky)
                )
        return judged
