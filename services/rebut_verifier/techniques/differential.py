"""Before and after: runs one probe on the base and on the head, and records what each side printed."""

from typing import Literal

from rebut_repo.project import SetupFailed
from rebut_schemas.evidence import NotRun, Observation, ProbeResult
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.masking import mask
from rebut_shared.tasks import side_by_side
from rebut_shared.wording import clip, shorten_middle
from rebut_verifier.execution.commands import COMMAND_SECONDS, SHELL_STATUSES, require_runnable
from rebut_verifier.execution.executor import Executor
from rebut_verifier.techniques.base import Contribution, Verification

ROUNDS = 6
"""A coin shows one face this often on the base and the other on the head once in 2,048 times."""
OUTPUT_CHARS = 2000

Side = Literal["base", "head"]


async def apply(verification: Verification) -> Contribution:
    found = Contribution()
    for command in verification.evidence.declarations.probes:
        try:
            found.probes.append(await compare(verification.executor, verification.runs.split.head, command, "head"))
        except RebutError as error:
            found.not_run.append(NotRun(what=f"the probe `{clip(command, 100)}`", why=error.cause))
    return found


async def compare(executor: Executor, head: Workspace, command: str, works_on: Side) -> ProbeResult:
    """Raises unless each side ends alike every time. The probe must succeed on one, which shows that it is sound."""
    require_runnable(command)
    sides: dict[Side, Workspace] = {"base": await executor.workspaces.at(head, head.base), "head": head}
    first: dict[Side, Observation] = {}
    for _ in range(ROUNDS):
        observations = await side_by_side(*(observe(executor, sides[side], side, command) for side in sides))
        for side, seen in zip(sides, observations, strict=True):
            if side == works_on and seen.exit_code:
                printed = shorten_middle(mask(seen.output), 1000)
                raise RebutError(f"The probe itself fails on the {side}, with status {seen.exit_code}.\n{printed}")
            if first.setdefault(side, seen) != seen:
                raise RebutError(f"On the {side}, the probe's output differs from run to run.")
    before, after = (
        Observation(exit_code=seen.exit_code, output=shorten_middle(mask(seen.output), OUTPUT_CHARS))
        for seen in first.values()
    )
    return ProbeResult(command=command, before=before, after=after, differs=first["base"] != first["head"])


async def observe(executor: Executor, workspace: Workspace, side: Side, command: str) -> Observation:
    """One run in a new checkout, so that nothing that the probe leaves behind bears on the next."""
    try:
        async with executor.session(workspace) as session:
            done = await session.run(command, timeout=min(COMMAND_SECONDS, executor.limit))
            top = session.sandbox.inside(session.checkout, session.path)
    except SetupFailed:
        raise RebutError(f"The {side} could not be set up.") from None
    if done.timed_out or done.overflow:
        raise RebutError(f"On the {side}, the probe was stopped at {done.overflow or f'{done.seconds:.0f} s'}.")
    if done.exit_code not in range(SHELL_STATUSES):
        raise RebutError(f"On the {side}, the probe broke off with status {done.exit_code}.\n{done.tail(1000)}")
    output = done.unmasked.decode(errors="backslashreplace")
    return Observation(exit_code=done.exit_code, output=output.replace(f"{top}/", "").replace(str(top), "."))
