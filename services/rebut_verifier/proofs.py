"""Runs or checks the proof behind an objection. Reproducing admits a proof; it does not make it right."""

from rebut_repo.workspaces.trees import check_path
from rebut_schemas.objection import CommandProof, ProofResult, QuotationProof, TestProof
from rebut_schemas.work import ProofOf
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.wording import shorten_middle
from rebut_verifier.execution.executor import Executor, side_by_side
from rebut_verifier.execution.test_ids import named
from rebut_verifier.techniques.validations import holds

SLACK_LINES = 5
COMMAND_SECONDS = 120

Seen = tuple[bool, str, bytes]
"""Whether the proof reproduced, why, and what was printed."""


async def check_all(runs: Executor, workspace: Workspace, proofs: list[ProofOf]) -> list[ProofResult]:
    async def check(each: ProofOf) -> ProofResult:
        try:
            match each.proof:
                case TestProof():
                    reproduced, detail, output = await run_test(runs, workspace, each.proof)
                case CommandProof():
                    reproduced, detail, output = await run_command(runs, workspace, each.proof)
                case QuotationProof():
                    reproduced, detail, output = await find_quotation(runs, workspace, each.proof)
        except RebutError as error:
            reproduced, detail, output = False, str(error), b""
        log = await runs.logs.put(output) if output else None
        return ProofResult(
            objection=each.objection, reproduced=reproduced, detail=shorten_middle(detail, 2000), output=log
        )

    return await side_by_side(*map(check, proofs))


async def adopt(runs: Executor, workspace: Workspace, proofs: list[TestProof]) -> Workspace:
    """Commits the proofs' files. One that is there already stays as it is, since it may have been amended."""
    files = await runs.workspaces.files(workspace) if proofs else {}
    new = {proof.path: proof.content.encode() for proof in proofs if proof.path not in files}
    for path in new:
        require_test_path(runs, path)
    return await runs.workspaces.publish(await runs.workspaces.commit(workspace, new, "Adopt the Challengers' tests"))


def require_test_path(runs: Executor, path: str) -> None:
    check_path(path)
    if runs.project.kind(path) != "test" or not runs.project.is_test_module(path) or runs.project.protects(path):
        raise RebutError(f"{path} is not a test file.", "Place and name it like the project's other tests.")


async def run_test(runs: Executor, workspace: Workspace, proof: TestProof) -> Seen:
    require_test_path(runs, proof.path)
    files, content = await runs.workspaces.files(workspace), proof.content.encode()
    is_taken = any(path.startswith(f"{proof.path}/") or proof.path.startswith(f"{path}/") for path in files)
    # A proof that was adopted is checked again in place.
    if is_taken or await runs.workspaces.read(workspace, proof.path) not in (None, content):
        return False, f"{proof.path} exists already. A proof must be a new file.", b""
    run = await runs.execute(await runs.workspaces.commit(workspace, {proof.path: content}), [proof.path])
    if run.fault:
        return False, f"{run.fault}\n{run.tail()}", run.output
    own = {test: each for test, each in run.results.items() if each.file in (proof.path, None)}
    rows = [own[test] for test in named(proof.test, own)]
    if failed := [row for row in rows if row.outcome == "failed"]:
        return True, f"{failed[0].id} failed: {failed[0].message}", run.output
    if broken := [each for each in rows or own.values() if each.outcome == "unloadable"]:
        return False, f"The test could not be loaded: {broken[0].message}", run.output
    return False, f"{rows[0].id} {rows[0].outcome}." if rows else f"No test named {proof.test!r} ran.", run.output


async def run_command(runs: Executor, workspace: Workspace, proof: CommandProof) -> Seen:
    if "\0" in proof.command:
        return False, "The command holds a null character.", b""
    async with runs.turn, runs.project.prepare(workspace) as session:
        execution = await session.run(proof.command, timeout=min(COMMAND_SECONDS, runs.project.test_timeout))
    if execution.timed_out:
        return False, f"The command was stopped after {execution.seconds:.0f} s.", execution.output
    if execution.exit_code != proof.exit_code:
        reproduced, detail = False, f"The command exited with {execution.exit_code}, not {proof.exit_code}."
    elif proof.output_contains not in execution.output.decode(errors="replace"):
        reproduced, detail = False, f"The command did not print {proof.output_contains[:200]!r}."
    else:
        reproduced, detail = True, f"The command exited with {execution.exit_code}, as predicted."
    printed = execution.tail(1000)
    return reproduced, f"{detail} It printed:\n{printed}" if printed else detail, execution.output


async def find_quotation(runs: Executor, workspace: Workspace, proof: QuotationProof) -> Seen:
    check_path(proof.path)
    content = await runs.workspaces.read(workspace, proof.path)
    if content is None:
        return False, f"There is no file {proof.path}.", b""
    last = max(proof.end_line, proof.start_line + proof.text.count("\n"), 0) + SLACK_LINES
    near = b"\n".join(content.split(b"\n")[max(proof.start_line - 1 - SLACK_LINES, 0) : last])
    if holds(near, proof.text) == "passed":
        return True, f"The text stands at {proof.path}:{proof.start_line}. It was cited, not executed.", b""
    elsewhere = " It stands elsewhere in that file." * (holds(content, proof.text) == "passed")
    return False, f"The text does not stand at {proof.path}:{proof.start_line}.{elsewhere}", b""
