"""Names the changed lines that no test ran, which advises, and finds a proof that runs none of them."""

from collections.abc import Iterator

from tree_sitter import Node

from rebut_repo.languages.coverage import ANYONE
from rebut_repo.languages.registry import language_of
from rebut_repo.project import Manner
from rebut_schemas.evidence import Finding, NotRun, UncoveredLines
from rebut_shared.wording import listed
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.change.statements import changed_statements
from rebut_verifier.change.unused_imports import introduced
from rebut_verifier.execution.reach import Reach
from rebut_verifier.execution.test_ids import grouped
from rebut_verifier.techniques.base import Contribution, Verification, has_results
from rebut_verifier.techniques.findings.suspicion import finding

DECLARATIONS = ("package_", "import_", "use_", "mod_", "type_", "struct_", "enum_", "interface_")


def applies(verification: Verification) -> bool:
    return has_results(verification) and not verification.evidence.interim


async def apply(verification: Verification) -> Contribution:
    reach, uncovered, unknown = Reach(verification.runs.done["green"]), [], {}
    coverage = reach.suite.coverage
    for edit in verification.change.of("source"):
        statements, meter = changed_statements(edit), language_of(edit.path).meter
        missed = [line for line, statement in statements.items() if reach.seen(edit.path, statement) == set()]
        if edit.path in coverage.doubts and (missed or edit.path not in coverage.ran):
            unknown[edit.path] = coverage.doubts[edit.path]
        elif missed:
            uncovered.append(UncoveredLines(path=edit.path, lines=missed))
        elif edit.path not in coverage.ran and not all(s.type.startswith(DECLARATIONS) for s in statements.values()):
            unknown[edit.path] = f"Measuring it takes {meter.tool}." if meter else "Rebut has no meter for it."
    gaps = grouped(unknown, unknown.__getitem__).items()
    return Contribution(
        uncovered_lines=uncovered,
        not_run=[NotRun(what=f"the coverage of {listed(paths)}", why=why) for why, paths in gaps],
        findings=await hollow(verification, reach),
    )


async def hollow(verification: Verification, reach: Reach) -> list[Finding]:
    runs, evidence, proof = verification.runs, verification.evidence, set(verification.evidence.fail_to_pass)
    statements = list(acting(verification.change))
    edits = verification.change.of("source", "manifest")
    is_found = any(found.kind == "hollow-proof" for found in evidence.findings)
    if not proof or not statements or is_found or not all(map(is_only_new_statements, edits)):
        return []

    def may_have_run(reach: Reach, tests: set[str]) -> bool:
        seen = (reach.seen(*statement) for statement in statements)
        return bool(reach.suite.coverage.doubts) or any(each is None or each & tests for each in seen)

    # A file that is never loaded may be compiled or bundled into one that is.
    if may_have_run(reach, proof) or not reach.suite.coverage.loaded.issuperset(runs.watched):
        return []
    if any(reach.seen(*statement) for statement in statements):
        # It may have been the proof's doing, or the proof may have used what another test left.
        manner, green = Manner(terse=True, watched=runs.watched), runs.trees["green"]
        alone = await runs.executor.run(green.labelled("metered rerun"), runs.selection(sorted(proof)), manner=manner)
        if alone.exit_code != 0 or may_have_run(Reach(alone), {ANYONE, *alone.results}):
            return []
    path, statement = statements[0]
    detail = "The tests that go from fail to pass execute none of the changed source."
    return [finding("hollow-proof", path, "unexecuted", detail, syntax.line(statement))]


def is_only_new_statements(edit: Edit) -> bool:
    """Whether an edit can have no effect unless one of its statements runs. Taking code away has."""
    if not edit.new or any(len(old) > len(new) for old, new in edit.hunks):
        return False
    words = {syntax.line(node) for node in edit.added if node.is_named and not node.children}
    return words <= changed_statements(edit).keys()


def acting(change: Change) -> Iterator[tuple[str, Node]]:
    """The changed statements, but for those that only give a new function its name."""
    new = {name for name in introduced(change) if not name.startswith("__")}
    for edit in change.of("source"):
        for statement in changed_statements(edit).values():
            declared = statement.child_by_field_name("declaration") or statement
            is_new = declared.type in syntax.FUNCTIONS and syntax.text(declared.child_by_field_name("name")) in new
            if not is_new or statement.start_point[0] == statement.end_point[0]:
                yield edit.path, statement
