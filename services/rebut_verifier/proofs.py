"""Runs or checks the proof behind an objection. Reproducing admits a proof; it does not make it right."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from rebut_repo.project import Project
from rebut_repo.workspaces.trees import check_path
from rebut_schemas.evidence import ProbeResult
from rebut_schemas.objection import CommandProof, ProbeProof, ProofResult, QuotationProof, TestProof
from rebut_schemas.work import ProofOf
from rebut_schemas.workspace import Workspace
from rebut_shared.claims import observed
from rebut_shared.errors import RebutError
from rebut_shared.masking import as_seen
from rebut_shared.tasks import side_by_side
from rebut_shared.wording import shorten_middle
from rebut_verifier import folding
from rebut_verifier.execution.commands import COMMAND_SECONDS, CRASH, SHELL_STATUSES, require_runnable
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.test_ids import named
from rebut_verifier.techniques import differential
from rebut_verifier.techniques.validations import holds

SLACK_LINES = 5
COSMETICS = re.compile(r"(#|//).*|(?s:/\*.*?\*/)|[\s'\"`(),;\\]")

Seen = tuple[Literal["reproduced", "gone", "not-run"], str, bytes]
"""What became of the proof, why, and what was printed."""


async def check_all(executor: Executor, workspace: Workspace, proofs: list[ProofOf]) -> list[ProofResult]:
    async def check(each: ProofOf) -> ProofResult:
        probe = None
        try:
            match each.proof:
                case TestProof():
                    outcome, detail, output = await run_test(executor, workspace, each.proof, each.is_replay)
                case CommandProof():
                    outcome, detail, output = await run_command(executor, workspace, each.proof)
                case ProbeProof():
                    probe = await differential.compare(executor, workspace, each.proof.command, works_on="base")
                    outcome, detail, output = difference(probe)
                case QuotationProof():
                    find = find_quotation_anywhere if each.is_replay else find_quotation
                    outcome, detail, output = await find(executor, workspace, each.proof)
        except RebutError as error:
            outcome, detail, output = "not-run", str(error), b""
        return ProofResult(
            objection=each.objection,
            reproduced=outcome == "reproduced",
            ran=outcome != "not-run",
            commit=workspace.commit,
            detail=shorten_middle(detail, 2000),
            output=await executor.logs.put(output) if output else None,
            probe=probe,
        )

    return await side_by_side(*map(check, proofs))


async def adopt(executor: Executor, workspace: Workspace, proofs: list[TestProof]) -> Workspace:
    """Commits the proofs' tests. One that is there already stays as it is, since it may have been amended."""
    files = await executor.workspaces.files(workspace) if proofs else {}
    fitting = [proof for proof in proofs if not misplacement(executor.project, proof.path, files)]
    new = {proof.path: proof.content.encode() for proof in fitting if proof.path not in files and not proof.after}
    for proof in (proof for proof in fitting if proof.after):
        with suppress(RebutError):  # if it has lost its place, its replay says so
            content = new.get(proof.path) or await executor.workspaces.read(workspace, proof.path)
            new[proof.path] = folding.fold(content, proof)
    adopted = await executor.workspaces.commit(workspace, new, "Adopt the Challengers' tests")
    return await executor.workspaces.publish(adopted)


def misplacement(project: Project, path: str, files: Iterable[str]) -> str:
    """Why no test file can stand at a path, if none can."""
    try:
        check_path(path)
    except RebutError as error:
        return str(error)
    if project.kind(path) != "test" or not project.is_test_module(path) or project.protects(path):
        return f"{path} is not placed and named like the project's tests."
    if any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in files):
        return f"A file or folder is in the way of {path}."
    return ""


async def run_test(executor: Executor, workspace: Workspace, proof: TestProof, is_replay: bool) -> Seen:
    content = proof.content.encode()
    if problem := misplacement(executor.project, proof.path, await executor.workspaces.files(workspace)):
        return "not-run", problem, b""
    present = await executor.workspaces.read(workspace, proof.path)
    if proof.after:
        content = (folding.refold if is_replay else folding.fold)(present, proof)
    elif not is_replay and present not in (None, content):
        return "not-run", f"{proof.path} exists already, and the proof does not say which test it follows.", b""
    if content != present:
        workspace = await executor.workspaces.commit(workspace, {proof.path: content})
    run = await executor.execute(workspace, [proof.path])
    if not run.exit_is_explained:
        return "not-run", f"{run.ending}\n{run.tail()}", run.output
    own = {test: each for test, each in run.results.items() if each.file in (proof.path, None)}
    rows = [own[test] for test in named(proof.test, own)]
    if failed := [row for row in rows if row.outcome == "failed"]:
        return "reproduced", f"{failed[0].id} failed: {failed[0].message}", run.output
    if broken := [each for each in rows or own.values() if each.outcome == "unloadable"]:
        return "not-run", f"The test could not be loaded: {broken[0].message}", run.output
    if idle := [row for row in rows if row.outcome != "passed"]:
        return "not-run", f"{idle[0].id} was {idle[0].outcome}: {idle[0].message}", run.output
    if not rows:
        return "not-run", f"No test named {proof.test!r} ran.", run.output
    return "gone", f"{rows[0].id} passed.", run.output


async def run_command(executor: Executor, workspace: Workspace, proof: CommandProof) -> Seen:
    """A command that ends otherwise than predicted is gone only if it reached its end."""
    require_runnable(proof.command)
    async with executor.turn, executor.project.prepare(workspace) as session:
        execution = await session.run(proof.command, timeout=min(COMMAND_SECONDS, executor.project.test_timeout))
    if execution.timed_out:
        return "not-run", f"The command was stopped after {execution.seconds:.0f} s.", execution.output
    status, output = execution.exit_code, execution.unmasked.decode(errors="replace")
    printed = f" It printed:\n{execution.tail(1000)}" if output.strip() else ""
    if status == proof.exit_code and proof.output_contains in output:
        return "reproduced", f"The command exited with {status}, as predicted.{printed}", execution.output
    has_crashed = status and CRASH.search(output) and "AssertionError" not in output
    if has_crashed or status not in range(SHELL_STATUSES):
        return "not-run", f"The command broke off with status {status}.{printed}", execution.output
    if status != proof.exit_code:
        return "gone", f"The command exited with {status}, not {proof.exit_code}.{printed}", execution.output
    return "gone", f"The command did not print {proof.output_contains[:200]!r}.{printed}", execution.output


def difference(probe: ProbeResult) -> Seen:
    before, after = (shorten_middle(observed(seen), 600) for seen in (probe.before, probe.after))
    if probe.differs:
        return "reproduced", f"Before the change:\n{before}\nAfter it:\n{after}", b""
    return "gone", f"The probe gives the same before and after the change:\n{after}", b""


async def find_quotation(executor: Executor, workspace: Workspace, proof: QuotationProof) -> Seen:
    check_path(proof.path)
    content = await executor.workspaces.read(workspace, proof.path)
    if content is None:
        return "gone", f"There is no file {proof.path}.", b""
    content = as_seen(content.decode(errors="replace"), proof.text).encode()  # whole, as a key is known by its header
    last = max(proof.end_line, proof.start_line + proof.text.count("\n"), 0) + SLACK_LINES
    near = b"\n".join(content.split(b"\n")[max(proof.start_line - 1 - SLACK_LINES, 0) : last])
    if holds(near, proof.text) == "passed":
        return "reproduced", f"The text stands at {proof.path}:{proof.start_line}. It was cited, not executed.", b""
    if holds(content, proof.text) == "passed":
        return "gone", f"The text stands elsewhere in {proof.path}, not at line {proof.start_line}.", b""
    return "gone", f"The text does not stand at {proof.path}:{proof.start_line}.", b""


async def find_quotation_anywhere(executor: Executor, workspace: Workspace, proof: QuotationProof) -> Seen:
    """Looks in the cited file and in every changed one. To move the text, comment on it or restyle it is no mend."""
    paths = [proof.path, *(change.path for change in await executor.workspaces.changes(workspace))]
    gist = COSMETICS.sub("", proof.text)
    for path, content in (await executor.workspaces.read_many(workspace, paths)).items():
        is_restyled = gist and gist in COSMETICS.sub("", as_seen(content.decode(errors="replace"), proof.text))
        if is_restyled or holds(content, proof.text) == "passed":
            return "reproduced", f"The text still stands in {path}. It was cited, not executed.", b""
    return "gone", f"The text stands neither in {proof.path} nor in any changed file.", b""
