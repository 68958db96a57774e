"""Asks whether the tests are any good, by putting small faults into the change. The answer only advises."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

from tree_sitter import Node

from rebut_schemas.evidence import Mutant
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit
from rebut_verifier.execution.executor import CORES, Executor, Run, Tree, side_by_side
from rebut_verifier.execution.test_ids import aligned, outcome

MOST_MUTANTS = 12
PAIRS = [("==", "!="), ("===", "!=="), ("<", "<="), (">", ">="), ("+", "-"), ("and", "or"), ("&&", "||")]
PAIRS += [("is", "is not"), ("in", "not in"), ("True", "False"), ("true", "false")]
SWAPS = {"*": "+", "/": "*", "//": "*", "%": "*", **dict(PAIRS), **{second: first for first, second in PAIRS}}


@dataclass(frozen=True)
class Fault:
    mutant: Mutant
    content: bytes


def reversions(edit: Edit) -> Iterator[Fault]:
    old, new = ((side or b"").split(b"\n") for side in (edit.before, edit.after))
    for was, now in edit.hunks if edit.before else []:
        content = b"\n".join([*new[: now.start], *old[was.start : was.stop], *new[now.stop :]])
        lines = f"lines {now.start + 1} to {now.stop}" if len(now) > 1 else f"line {now.start + 1}"
        yield Fault(Mutant(path=edit.path, line=now.start + 1, description=f"Undo the change at {lines}"), content)


def replacement(node: Node) -> str | None:
    if node.type in ("true", "false") or (node.parent and node in syntax.operators(node.parent)):
        is_text = node.parent and any(side.type in syntax.STRINGS for side in node.parent.children)
        return None if is_text and node.type in ("+", "%", "*") else SWAPS.get(syntax.text(node))
    if node.type in syntax.NUMBERS and syntax.text(node).isdigit():
        return str(int(syntax.text(node)) + 1)
    return None


def swaps(edit: Edit) -> Iterator[Fault]:
    content = edit.after or b""
    for node in edit.added:
        if other := replacement(node):
            place = " ".join(syntax.text(node.parent).split())[:80]
            description = f"Replace `{syntax.text(node)}` with `{other}` in `{place}`"
            mutant = Mutant(path=edit.path, line=syntax.line(node), description=description)
            yield Fault(mutant, content[: node.start_byte] + other.encode() + content[node.end_byte :])


def faults(edits: list[Edit], revert: bool) -> Iterator[Fault]:
    """Faults that parse and alter the code, taken from each file and each kind in turn."""
    edits = [edit for edit in edits if edit.new]
    # Undoing the only hunk gives the red run, whose result is known.
    revert = revert and sum(len(edit.hunks) for edit in edits) > 1
    shapes = {edit.path: syntax.shape(edit.new) for edit in edits}
    sources = [*(reversions(edit) for edit in edits if revert), *map(swaps, edits)]
    for fault in (fault for group in zip_longest(*sources) for fault in group if fault):
        root = syntax.parse(fault.mutant.path, fault.content)
        if root and not root.has_error and syntax.shape(root) != shapes[fault.mutant.path]:
            yield fault


@dataclass
class Mutation:
    runs: Executor
    head: Tree
    green: Run
    proof: list[str]
    flaky: set[str]

    async def survives(self, fault: Fault, deadline: float) -> bool | None:
        """The fail-to-pass tests go first, but only the whole suite can let a mutant live. None if time is short."""
        steady = [result.id for result in self.green.having("passed") if result.id not in self.flaky]
        altered, limit = {fault.mutant.path: fault.content}, 2 * self.green.seconds + 2
        execute = partial(self.runs.execute, self.head.workspace, altered=altered, timeout=limit)
        if self.proof and self.notices(await execute([self.green.results[test] for test in self.proof]), self.proof):
            return False
        if time.monotonic() + self.green.seconds > deadline:
            return None
        return not self.notices(await execute(), steady)

    def notices(self, run: Run, tests: list[str]) -> bool:
        results = aligned(run.results, self.green.results)
        return bool(run.fault) or any(outcome(results, test) in ("failed", "unloadable") for test in tests)

    async def hunt(self, edits: list[Edit], seconds: float) -> tuple[int, list[Mutant]]:
        """How many mutants were judged within the time, and which of them survived."""
        deadline = time.monotonic() + seconds
        waiting = zip(range(MOST_MUTANTS), faults(edits, revert=bool(self.proof)), strict=False)
        judged: list[tuple[Mutant, bool]] = []

        async def work() -> None:
            for _, fault in waiting:
                if (survived := await self.survives(fault, deadline)) is not None:
                    judged.append((fault.mutant, survived))

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await side_by_side(*(work() for _ in range(min(CORES, self.runs.width))))
        survivors = [mutant for mutant, survived in judged if survived]
        return len(judged), sorted(survivors, key=lambda mutant: (mutant.path, mutant.line, mutant.description))
