"""The verifier's answers about a change: its red run, its proofs and its evidence."""

from rebut_schemas.evidence import Declarations
from rebut_schemas.results import ChangeVerified, ProofsChecked, RedRan
from rebut_schemas.work import CheckProofs, RunRed, VerifyChange
from rebut_schemas.workspace import Workspace
from rebut_shared.presentation import is_only_presentation
from rebut_verifier import frozen_tests, proofs
from rebut_verifier.change.split import split
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.suite_result import FAILING
from rebut_verifier.execution.suites import choose_suites
from rebut_verifier.red import run_red
from rebut_verifier.settings import VerifierOptions
from rebut_verifier.verify import verify


async def judge(
    executor: Executor, request: RunRed | CheckProofs | VerifyChange, options: VerifierOptions
) -> RedRan | ProofsChecked | ChangeVerified:
    match request:
        case RunRed():
            return await judge_tests(executor, request, options.reruns)
        case CheckProofs():
            return ProofsChecked(proofs=await proofs.check_all(executor, request.workspace, request.proofs))
        case VerifyChange():
            return await judge_change(executor, request, options)


async def judge_tests(executor: Executor, request: RunRed, reruns: int) -> RedRan:
    if executor.project.test_command:
        executor = await choose_suites(executor, request.workspace)
    workspace = await proofs.adopt(executor, request.workspace, request.adopt)
    red = await run_red(executor, workspace, request.source, request.validations, reruns)
    if request.frozen:
        amendment = await split(executor.project, executor.workspaces, workspace, request.frozen)
        red.altered = frozen_tests.altered(amendment.change)
    if request.delivered:
        tests = [each for each in request.validations if each.kind in ("test", "kept-test")]
        again = await run_red(executor, workspace, request.delivered, tests, reruns)
        red.failures = again.failures
        red.failing_on_delivered = [each.target for each in again.validations if each.before in FAILING]
    return red


async def judge_change(executor: Executor, request: VerifyChange, options: VerifierOptions) -> ChangeVerified:
    workspaces = executor.workspaces
    workspace = await proofs.adopt(executor, request.workspace, request.adopt)
    declarations = await as_testable(executor, workspace, request.declarations)
    follow_up = await split(executor.project, workspaces, workspace, request.delivered) if request.delivered else None
    return ChangeVerified(
        workspace=workspace,
        evidence=await verify(executor, workspace, declarations, options, hurry=True, interim=request.interim),
        diff=await workspaces.blobs.put(await workspaces.diff(workspace)),
        proofs=await proofs.check_all(executor, workspace, request.proofs),
        since_delivered=follow_up.files if follow_up else None,
    )


async def as_testable(executor: Executor, workspace: Workspace, declared: Declarations) -> Declarations:
    """Whatever a model calls it, a change to styles or prose alone is never delivered as preserved."""
    if declared.preserves_behaviour and not declared.claims:
        change = await split(executor.project, executor.workspaces, workspace, workspace.base)
        if is_only_presentation(change.files):
            return declared.model_copy(update={"preserves_behaviour": False, "untestable": True})
    return declared
