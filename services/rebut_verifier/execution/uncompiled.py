"""Where one test that does not compile stops all the others, sets it aside and runs the rest."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from rebut_repo.project import Session, TestReport, TestResult, inline_tests
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import parse

ROUNDS = 8
"""A compiler finds errors in stages, and each stage takes a build."""
FINE_ROUNDS = 4
"""After these, whole files are set aside."""
DROPPABLE, LISTS = syntax.node_types("droppable"), syntax.node_types("droppable_list")

Span = tuple[int, int]


async def run_what_compiles(
    session: Session,
    only: Sequence[TestResult | str] | None = None,
    timeout: float | None = None,
    paths: set[str] | None = None,
) -> dict[str, TestReport]:
    """Like `session.test_suites`. Tests that do not compile are unloadable. Source that does not gives no results."""
    reports = await session.test_suites(only, timeout, paths)
    for suite in session.suites:
        if (first := reports.get(suite.name)) and any(result.errors for result in first.results.values()):
            own = [each for each in only or () if suite.holds(file_of(each) or suite.directory)]
            again = partial(session.test, own, timeout and max(timeout - first.execution.seconds, 1), paths, suite)
            reports[suite.name] = await run_the_rest(session, first, own, again)
    return reports


def file_of(test: TestResult | str) -> str | None:
    return test if isinstance(test, str) else test.file


async def run_the_rest(
    session: Session, first: TestReport, only: Sequence[TestResult | str], again: Callable[[], Awaitable[TestReport]]
) -> TestReport:
    reports = [first]
    originals: dict[str, bytes] = {}
    lost: dict[str, TestResult] = {}
    try:
        while broken := [result for result in reports[-1].results.values() if result.errors]:
            if reports[-1].execution.timed_out:
                break
            for result in broken:
                file = session.checkout.locate(result.id)
                content = file.read_bytes()
                is_test_file = session.layout.kind(result.id) == "test"
                spans, tests = set_aside(result, content, is_test_file, len(reports) <= FINE_ROUNDS)
                if (rest := inline_tests.blanked(content, spans)) == content or len(reports) == ROUNDS:
                    return joined(reports, {}, f"{result.id} does not compile.")
                originals.setdefault(result.id, content)
                file.write_bytes(rest)
                lost |= {test.id: test for test in tests}
            if only and all(isinstance(each, TestResult) and {each.id, each.file} & lost.keys() for each in only):
                reports[-1] = replace(reports[-1], results={})
                break
            reports.append(await again())
    finally:
        for path, content in originals.items():
            session.checkout.locate(path).write_bytes(content)
    if only and not first.whole:
        wanted = set(map(file_of, only))
        lost = {test: result for test, result in lost.items() if result.file in wanted}
        if lost and reports[-1].execution.ok:  # The selection may have held nothing else.
            return joined(reports, lost | reports[-1].results, "")
    return joined(reports, {} if reports[-1].problem else lost | reports[-1].results, reports[-1].problem)


def joined(reports: list[TestReport], results: dict[str, TestResult], problem: str) -> TestReport:
    """One report for all the builds. It fails as the first did, which is the command's own word."""
    runs = [report.execution for report in reports]
    output = b"\n[Rebut set aside what does not compile, and ran the tests again.]\n".join(run.output for run in runs)
    code = runs[-1].exit_code or runs[0].exit_code
    execution = replace(runs[-1], exit_code=code, unmasked=output, seconds=sum(run.seconds for run in runs))
    return replace(reports[-1], results=results, execution=execution, problem=problem)


def set_aside(
    broken: TestResult, content: bytes, is_test_file: bool, finely: bool
) -> tuple[list[Span], list[TestResult]]:
    """What to blank in a file with errors, and the tests that are lost by it.

    Only a test or an import goes alone. Without anything else, such as a set-up method, tests would fail for that.
    """
    path, lines = broken.id, content.splitlines(keepends=True)
    inline = [test[:2] for test in inline_tests.outline(path, content).tests if not test.example]
    whole = [(0, len(content))] if is_test_file else inline
    root = parse(path, content)
    declared = {syntax.extent(node): [*syntax.owners(node), name] for name, node in syntax.declared_tests(root)}
    spans, tests = [], []
    for error in broken.errors:
        line = b"".join(lines[error.line - 1 : error.line])
        column = len(line.decode(errors="replace")[: max(error.column - 1, 0)].encode())
        at = sum(map(len, lines[: error.line - 1])) + max(column, len(line) - len(line.lstrip()))
        if not any(start <= at <= end for start, end in whole):
            return [], []
        if test := next((span for span in declared if span[0] <= at < span[1]), None):
            spans.append(test)
            lost = TestResult.of(path, "::".join(declared[test]), "unloadable", error.message)
            tests.append(replace(lost, errors=(error,)))
        elif root and (span := import_at(root, at)):
            spans.append(span)
        else:
            finely = False
    return (spans, tests) if finely else (whole, [broken])


def import_at(root: Node, at: int) -> Span | None:
    """The import at a place or, if it lists several names, the one name."""
    node = root.descendant_for_byte_range(at, at + 1)
    while node and not (node.type in DROPPABLE and node.is_named):
        if node.parent and node.parent.type in LISTS:
            comma = node.next_sibling
            return node.start_byte, (comma if comma and comma.type == "," else node).end_byte
        node = node.parent
    return syntax.extent(node) if node else None
