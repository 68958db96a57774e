"""From a change to its evidence: compare the tests, apply the techniques, decide."""

import json
from functools import partial

from rebut_schemas.evidence import Declarations, Evidence, NotRun
from rebut_schemas.workspace import Workspace
from rebut_verifier import verdict
from rebut_verifier.change.split import split
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.execution.messages import failures
from rebut_verifier.execution.suites import choose_suites
from rebut_verifier.settings import VerifierOptions
from rebut_verifier.techniques import TECHNIQUES
from rebut_verifier.techniques.base import Contribution, Verification

ORDER = ("baseline", "red", "green", "hold")


async def verify(
    executor: Executor,
    workspace: Workspace,
    declarations: Declarations,
    options: VerifierOptions,
    hurry: bool = False,
    interim: bool = False,
) -> Evidence:
    """Verifies a change. With `hurry`, a long suite is left unrun as long as the tests concerned fail.

    With `interim` it is left unrun even if they pass, and the evidence says so.
    """
    # A named test or check may lie in a suite that the change does not reach.
    focus = not any(each.kind in ("kept-test", "check") for each in declarations.validations)
    has_tests = bool(executor.project.test_command) or not declarations.untestable
    executor = await choose_suites(executor, workspace, focus) if has_tests else executor
    change = await split(executor.project, executor.workspaces, workspace, workspace.base)
    runs = await FourRuns.plan(executor, change, declarations, options.reruns)
    concerned = await runs.concerned(options.long_suite_seconds) if has_tests and hurry else []
    if concerned and interim:
        few = await FourRuns.plan(executor.limited(concerned), change, declarations, options.reruns)
        await run(few)
        if (evidence := await judged(few, options)).verdict != "unproven":
            return evidence
    if has_tests and not (concerned and await runs.fail_early(concerned)):
        await run(runs)
    return await judged(runs, options)


async def run(runs: FourRuns) -> None:
    await runs.run(*(partial(each.start, runs) for each in TECHNIQUES if each.start))


async def judged(runs: FourRuns, options: VerifierOptions) -> Evidence:
    executor, change, declarations, evidence = runs.executor, runs.split, runs.declarations, compared(runs)
    for technique in (each for each in TECHNIQUES if each.is_asked(declarations)):
        verification = Verification(executor, change.change, runs, options, evidence)
        if technique.applies(verification):
            evidence = extended(evidence, technique.name, await technique.apply(verification))
        else:
            evidence.techniques[technique.name] = "not-run"
    steadied = {test for claim in evidence.claims for test in claim.tests}
    for tests in (evidence.flaky, evidence.flaky_only_before, evidence.already_failing):
        tests[:] = [test for test in tests if test not in steadied]
    evidence.verdict, evidence.reasons = verdict.decide(evidence)
    # What went wrong may be the machine's passing trouble, so the next request tries it anew.
    if not (evidence.flaky or verdict.refutations(evidence) or verdict.gaps(evidence)):
        executor.keep()
    evidence.runs = sorted(executor.records, key=lambda run: (" " in run.name, ORDER.index(run.name.split()[0])))
    # A file's name need not be UTF-8, and the evidence has to be.
    return Evidence.model_validate_json(json.dumps(evidence.model_dump(), ensure_ascii=False).encode(errors="replace"))


def compared(runs: FourRuns) -> Evidence:
    """The evidence of the four runs alone."""
    project, head, found = runs.executor.project, runs.split.head, runs.found
    hold = runs.done.get("hold")
    causes = {test: hold.account() for test in found.regressions if hold and hold.fault}
    green = runs.done.get("green")
    refused = [NotRun(what="part of the set-up", why=green.refusals)] if green and green.refusals else []
    why = "The model-written recipe names no suite in its folder."
    dropped = [NotRun(what=f"the detected suite {name}", why=why) for name in project.dropped]
    why = "It is long, and waits until the review is over."
    waiting = [NotRun(what="the rest of the suite", why=why)] if runs.executor.files else []
    return Evidence(
        verdict="unproven",
        base=head.base,
        head=head.commit,
        tree=runs.trees["green"].id,
        declarations=runs.declarations,
        changes=runs.split.files,
        fail_to_pass=found.fail_to_pass,
        unloadable_before=found.unloadable_before,
        regressions=list(found.regressions),
        already_failing=found.already_failing,
        flaky=sorted(runs.reruns.flaky),
        flaky_only_before=sorted(runs.reruns.flaky_only_before),
        changed_expectations=found.changed_expectations,
        excused=found.excused,
        failures=failures(found.failing | found.regressions | causes),
        interim=bool(waiting),
        not_run=runs.blocked_by + waiting + runs.executor.not_run + dropped + runs.not_run + refused,
        blocked_by=runs.blocked_by,
        runs=runs.executor.records,
        sandbox=project.sandbox.name,
        grants=project.grants,
        services=project.services,
        detected=project.detected,
        recipe=head.recipe,
        unaffected_suites=runs.executor.unaffected,
    )


def extended(evidence: Evidence, technique: str, contribution: Contribution) -> Evidence:
    """The evidence with a technique's contribution added."""
    waived = evidence.declarations.waived_findings
    added = vars(contribution) | {
        "not_run": contribution.blocked_by + contribution.not_run,
        "findings": [
            found.model_copy(update={"technique": technique, "waived": found.rulable and found.id in waived})
            for found in contribution.findings
        ],
    }
    update = {name: getattr(evidence, name) + value for name, value in added.items()}
    return evidence.model_copy(update=update | {"techniques": evidence.techniques | {technique: contribution.outcome}})
