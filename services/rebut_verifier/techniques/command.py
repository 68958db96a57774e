"""Takes the test command's own word: its exit status counts, whatever its report says."""

from rebut_schemas.evidence import NotRun
from rebut_verifier.execution.messages import failures
from rebut_verifier.execution.suite_result import SuiteResult
from rebut_verifier.techniques.base import Contribution, Verification, gravest
from rebut_verifier.techniques.checks import under_base_settings

WHAT = "the test command"


def applies(verification: Verification) -> bool:
    return "green" in verification.runs.done


async def apply(verification: Verification) -> Contribution:
    runs, executor = verification.runs, verification.executor
    base, head, tree = runs.done["baseline"], runs.done["green"], runs.trees["green"]
    is_refused = head.refusals and head.exit_code is None and not head.timed_out
    if runs.head_is_broken and (is_refused or head.overflowed):
        # It was Rebut that stopped the set-up or the tests, which may be honest ones.
        return Contribution(blocked_by=[NotRun(what="the test suite", why=head.account())])
    if runs.head_is_broken:
        return Contribution(failures=failures({"the test suite": head.account()}))
    if verification.evidence.failures and head.exit_is_explained:
        return Contribution()
    if head.exit_code == 0 and (hold := runs.done["hold"]).exit_code and hold.results:
        # The change may have relaxed the script or the settings that would have failed it.
        tree = (await under_base_settings(verification)).labelled("with the base's settings")
        strict = head if tree.id == runs.trees["green"].id else await executor.run(tree)
        if strict.fault and not hold.exit_is_explained:
            return Contribution(blocked_by=[NotRun(what=f"{WHAT} with the base's settings", why=strict.fault)])
        if not strict.fault and not strict.exit_is_explained:
            head = strict
    # A flaky test that fails hides whatever else would have failed the command.
    for times in range(1, verification.options.reruns + 1):
        if base.exit_code == 0 and head.exit_code and head.exit_is_explained:
            head = (await runs.reruns.repeat(tree, None, times))[-1]
    sides = zip(executor.project.suites, base.parts or [base], head.parts or [head], strict=False)
    found = [judge(old, new, suite.runner.recognises(new.command.rpartition("&&")[0])) for suite, old, new in sides]
    return gravest(found)


def judge(base: SuiteResult, head: SuiteResult, has_later_steps: bool) -> Contribution:
    if head.exit_code == 0 and not head.fault:
        return Contribution()
    if not base.results and not head.results:
        return Contribution(not_run=[NotRun(what="the tests", why="The project has none yet.")])
    if head.exit_is_explained:
        if base.exit_code == 0:
            why = "It succeeds on the base, but flaky tests failed it in every run after the change."
            return Contribution(blocked_by=[NotRun(what=f"{WHAT} to its end", why=why)])
        why = "Tests that fail with and without the change stop the command before them."
        return Contribution(not_run=[NotRun(what=f"the later steps of {WHAT}", why=why)] if has_later_steps else [])
    if base.exit_code == 0 or (head.crashed and not base.crashed):
        return Contribution(failures=failures({WHAT: head.account()}))
    gap = NotRun(what=f"{WHAT} to its end", why=f"{head.ending} No test explains that, and it fails on the base too.")
    is_as_before = base.exit_code == head.exit_code and not base.exit_is_explained
    return Contribution(not_run=[gap]) if is_as_before else Contribution(blocked_by=[gap])
