"""`--faster`: the base's own benchmark succeeds on both sides, and takes less time on the head beyond noise."""

import re
import time
from dataclasses import dataclass
from statistics import median

from rebut_repo.project import Session
from rebut_repo.sandbox import Execution
from rebut_schemas.evidence import ClaimResult, NotRun, Speedup
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.wording import clip, listed
from rebut_verifier.change.benchmark import under_old_benchmark
from rebut_verifier.execution.commands import CRASH, SHELL_STATUSES, require_runnable
from rebut_verifier.execution.executor import Executor
from rebut_verifier.techniques.base import Contribution, Verification

LOOKS = {11: 0, 21: 2, 41: 9}
"""After so many pairs of runs, how many the head may have lost. A noisy machine gets the later looks.

This is a sign test, which needs no model of the noise: all the looks together let equal sides through less than once
in a thousand times. Without that many at either end, the ratios span the interval of their median.
"""
MARGIN = 1.03
"""Two checkouts of the same code can differ by a little, in every pair."""
TIMES = re.compile(rb"\d\s*([mnu]?s|secs?|seconds?)\b|(?i:time|took|elapsed)")


class Fails(RebutError):
    """The benchmark came to its end, and did not do its work."""


@dataclass
class Bench:
    side: str
    session: Session
    command: str
    timeout: float

    async def run(self) -> Execution:
        done = await self.session.run(["bash", "-o", "pipefail", "-c", self.command], timeout=self.timeout)
        if done.timed_out or done.overflow:
            raise RebutError(f"On the {self.side}, it was stopped at {done.overflow or f'{done.seconds:.0f} s'}.")
        if done.exit_code:
            error = Fails if done.exit_code in range(SHELL_STATUSES) else RebutError
            raise error(f"On the {self.side}, the benchmark ends with status {done.exit_code}. {done.tail(500)}")
        return done


def speedup(ratios: list[float]) -> Speedup:
    ordered, aside = sorted(ratios), LOOKS[len(ratios)]
    ratio, low, high = (float(f"{each:.3g}") for each in (median(ordered), ordered[aside], ordered[-1 - aside]))
    return Speedup(ratio=ratio, low=low, high=high, pairs=len(ratios))


async def apply(verification: Verification) -> Contribution:
    return await verification.executor.once(
        ("faster", verification.evidence.declarations.faster, verification.evidence.tree), lambda: judge(verification)
    )


async def judge(verification: Verification) -> Contribution:
    executor, command = verification.executor, verification.evidence.declarations.faster
    base, seconds = verification.runs.trees["baseline"], verification.options.claim_seconds
    head, restored = await under_old_benchmark(verification.runs.split, command)
    note = f" Edits to {listed(restored)} were left out, as data, prose or used only by it." if restored else ""
    try:
        require_runnable(command)
        if await executor.workspaces.tree(head) == base.id:
            raise Fails("The change alters no source that the benchmark could time.")
        # One turn holds both checkouts, which keep what their first run has built.
        async with (
            executor.turn,
            executor.project.prepare(base.workspace) as old,
            executor.project.prepare(head) as new,
        ):
            limit = min(seconds, executor.limit)
            measured = await measure(Bench("base", old, command, limit), Bench("head", new, command, limit), seconds)
    except Fails as error:
        return Contribution(claims=[ClaimResult(kind="faster", target=command, met=False, detail=error.cause + note)])
    except RebutError as error:
        return Contribution(blocked_by=[NotRun(what=f"the benchmark `{clip(command, 100)}`", why=error.cause)])
    detail = (
        f"The base's benchmark ran {measured.ratio:g} times as fast after the change (99.8% interval "
        f"{measured.low:g} to {measured.high:g}, from {measured.pairs} interleaved pairs of whole runs).{note}"
    )
    return Contribution(claims=[ClaimResult(kind="faster", target=command, met=True, detail=detail, speedup=measured)])


async def measure(base: Bench, head: Bench, seconds: float) -> Speedup:
    """Times pairs of runs, in which the sides take turns to go first."""
    deadline = time.monotonic() + seconds
    for bench in (base, head):
        await bench.run()  # It may have to build first.
    runs: list[tuple[Execution, Execution]] = []
    ratios: list[float] = []
    while True:
        done = {bench.side: await bench.run() for bench in ((base, head) if len(runs) % 2 else (head, base))}
        runs.append((done["base"], done["head"]))
        ratios.append(done["base"].seconds / done["head"].seconds)
        lost = sum(ratio < MARGIN for ratio in ratios)
        if not (pairs := next((pairs for pairs, most in LOOKS.items() if lost <= most), 0)):
            raise Fails(
                f"The head was not clearly faster in {lost} of {len(runs)} pairs of runs (median ratio "
                f"{median(ratios):.2f}). The whole command is timed, so it must do a fixed amount of work."
            )
        if len(runs) == pairs:
            require_same_work({run.unmasked for run, _ in runs}, {run.unmasked for _, run in runs})
            return speedup(ratios)
        each = min(old.seconds + new.seconds for old, new in runs)
        if time.monotonic() + each * (pairs - len(runs)) > deadline:
            raise RebutError(f"{pairs} pairs of runs, at {each:.1f} s each, do not fit in claim_seconds ({seconds:g}).")


def require_same_work(base: set[bytes], head: set[bytes]) -> None:
    """A benchmark that prints its result shows whether both sides reached it. One that prints times cannot."""
    old, new = (any(CRASH.search(output.decode(errors="replace")) for output in side) for side in (base, head))
    if new and not old:
        raise Fails("On the head, the benchmark prints an error that it does not on the base.")
    if len(base) == 1 and head != base and not TIMES.search(min(base)):
        raise Fails("The benchmark always prints the same on the base, and something else on the head.")


async def try_on_base(executor: Executor, workspace: Workspace, command: str) -> str:
    """Why the command is no benchmark of the base, if it is none."""
    try:
        require_runnable(command)
        async with executor.session(await executor.workspaces.at(workspace, workspace.base)) as session:
            await Bench("base", session, command, executor.limit).run()
    except RebutError as error:
        return error.cause
    return ""
