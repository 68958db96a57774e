"""Asks whether the tests are any good, by putting small faults into the change. The answer only advises."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from typing import NamedTuple

from tree_sitter import Node

from rebut_schemas.evidence import Mutant, NotRun
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit
from rebut_verifier.execution.executor import CORES, side_by_side
from rebut_verifier.execution.suite_result import FAILING, SuiteResult
from rebut_verifier.execution.test_ids import aligned, outcome
from rebut_verifier.techniques.base import Contribution, Verification, is_good

MOST_MUTANTS = 12
PAIRS = [("==", "!="), ("===", "!=="), ("<", "<="), (">", ">="), ("+", "-"), ("and", "or"), ("&&", "||")]
PAIRS += [("is", "is not"), ("in", "not in"), ("True", "False"), ("true", "false")]
SWAPS = {"*": "+", "/": "*", "//": "*", "%": "*", **dict(PAIRS), **{second: first for first, second in PAIRS}}


class Fault(NamedTuple):
    mutant: Mutant
    content: bytes


def reversions(edit: Edit) -> Iterator[Fault]:
    old, new = ((side or b"").split(b"\n") for side in (edit.before, edit.after))
    for was, now in edit.hunks if edit.before else []:
        content = b"\n".join([*new[: now.start], *old[was.start : was.stop], *new[now.stop :]])
        lines = f"lines {now.start + 1} to {now.stop}" if len(now) > 1 else f"line {now.start + 1}"
        yield Fault(Mutant(path=edit.path, line=now.start + 1, description=f"Undo the change at {lines}"), content)


def replacement(node: Node) -> str | None:
    is_boolean = node.type in ("true", "false") or (node.type == "identifier" and node.text in (b"true", b"false"))
    if is_boolean or (node.parent and node in syntax.operators(node.parent)):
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
    """Yields faults that parse and alter the code, taken from each file and each kind in turn."""
    edits = [edit for edit in edits if edit.new]
    # Undoing the only hunk gives the red run, whose result is known.
    revert = revert and sum(len(edit.hunks) for edit in edits) > 1
    by_path = {edit.path: edit for edit in edits}
    shapes = {edit.path: syntax.shape(edit.new) for edit in edits}
    sources = [*(reversions(edit) for edit in edits if revert), *map(swaps, edits)]
    for fault in (fault for group in zip_longest(*sources) for fault in group if fault):
        root = syntax.parse(fault.mutant.path, fault.content)
        if root and not root.has_error and syntax.shape(root) != shapes[fault.mutant.path]:
            yield fault._replace(content=by_path[fault.mutant.path].with_tests(fault.content))


def applies(verification: Verification) -> bool:
    return verification.options.mutation_seconds > 0 and is_good(verification)


async def apply(verification: Verification) -> Contribution:
    return await verification.executor.once(("mutants", verification.evidence.tree), lambda: hunt(verification))


async def hunt(verification: Verification) -> Contribution:
    seconds, edits = verification.options.mutation_seconds, verification.change.of("source")
    deadline = time.monotonic() + seconds
    planned = list(islice(faults(edits, revert=bool(verification.evidence.fail_to_pass)), MOST_MUTANTS))
    waiting = iter(planned)
    judged: list[tuple[Mutant, bool]] = []

    async def work() -> None:
        for fault in waiting:
            if (survived := await survives(verification, fault, deadline)) is not None:
                judged.append((fault.mutant, survived))

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await side_by_side(*(work() for _ in range(min(CORES, verification.executor.width))))
    survivors = [mutant for mutant, survived in judged if survived]
    gap = NotRun(what="mutants", why=f"None gave a result within {seconds:g} s (mutation_seconds).")
    return Contribution(
        mutants_tried=len(judged),
        mutants_not_judged=len(planned) - len(judged),
        survivors=sorted(survivors, key=lambda mutant: (mutant.path, mutant.line, mutant.description)),
        not_run=[gap] if planned and not judged else [],
    )


async def survives(verification: Verification, fault: Fault, deadline: float) -> bool | None:
    """Tries the fail-to-pass tests first, but only the whole suite can let a mutant live. None if it is not judged."""
    runs, proof = verification.runs, verification.evidence.fail_to_pass
    green, head = runs.done["green"], runs.trees["green"].workspace
    steady = [result.id for result in green.having("passed") if result.id not in runs.reruns.flaky]
    altered = {fault.mutant.path: fault.content}
    execute = partial(verification.executor.execute, head, altered=altered, timeout=2 * green.seconds + 2)

    def outcomes(suite: SuiteResult) -> set[str]:
        results = aligned(suite.results, green.results)
        return {outcome(results, test) for test in steady}

    if proof:
        quick = await execute(runs.selection(proof))
        if outcomes(quick).intersection(FAILING):
            return False
        if quick.timed_out:
            return None
    if time.monotonic() + green.seconds > deadline:
        return None
    seen = outcomes(await execute())
    if seen.intersection(FAILING):
        return False
    return True if seen == {"passed"} else None
