"""Names the new and edited tests that were skipped, or that the runner never collected."""

import posixpath
from collections.abc import Iterator

from tree_sitter import Node

from rebut_repo.project.file_kinds import TEST_MODULE
from rebut_schemas.evidence import NotRun
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit
from rebut_verifier.execution.comparison import Outcomes
from rebut_verifier.execution.messages import error_in
from rebut_verifier.execution.test_ids import family, leaf
from rebut_verifier.techniques.base import Contribution, Verification, has_proof


async def apply(verification: Verification) -> Contribution:
    outcomes, modules = verification.runs.outcomes, verification.runs.test_modules
    edits = [
        edit
        for edit in verification.change.of("test")
        if edit.path in modules or TEST_MODULE.match(posixpath.basename(edit.path))
    ]
    lost = list(vanished(outcomes))
    missing = [*skipped(outcomes), *(gap for edit in edits for gap in uncollected(edit, outcomes))]
    if has_proof(verification):
        return Contribution(blocked_by=lost, not_run=missing)
    return Contribution(blocked_by=lost + missing)


def skipped(outcomes: Outcomes) -> Iterator[NotRun]:
    old = {leaf(family(test)) for test in outcomes.baseline}
    for test, result in outcomes.green.items():
        if result.outcome == "skipped" and (leaf(test) in outcomes.edited or leaf(family(test)) not in old):
            yield NotRun(what=test, why=f"It was skipped: {error_in(result.message)}")


def vanished(outcomes: Outcomes) -> Iterator[NotRun]:
    """New tests that the old source runs, and the new source does not."""
    known = {family(test) for test in [*outcomes.baseline, *outcomes.green]}
    for test, result in outcomes.red.items():
        if leaf(test) in outcomes.edited and family(test) not in known and result.file not in outcomes.green:
            yield NotRun(what=test, why="It has a result before the change, and none after it.")


def uncollected(edit: Edit, outcomes: Outcomes) -> Iterator[NotRun]:
    ran = {leaf(test) for test in [*outcomes.green, *outcomes.red]}
    file_ran = any(result.file in (edit.path, None) for result in outcomes.green.values())
    whole_file = outcomes.green.get(edit.path)
    declared = [name for name, node in syntax.declared_tests(edit.new) if not is_helper(node)]
    missing = [name for name in declared if name in outcomes.edited and name not in ran]
    if whole_file:
        why = f"Its file is {whole_file.outcome}: {error_in(whole_file.message)}"
    elif file_ran:
        # A title in prose may be a template, which the runner fills in.
        why, missing = "The runner did not collect it.", [name for name in missing if name.isidentifier()]
    else:
        why = "The test command ran no test of its file."
        if declared and not missing and ran.isdisjoint(declared):
            yield NotRun(what=edit.path, why="The test command ran none of its tests.")
    yield from (NotRun(what=f"{edit.path}::{name}", why=why) for name in missing)


def is_helper(function: Node) -> bool:
    """Whether a function only has a test's name: a fixture, one inside another, or Go's TestMain."""
    if function.type not in syntax.FUNCTIONS or not function.parent:
        return False
    decorators = [syntax.text(each) for each in function.parent.children if each.type == "decorator"]
    is_main = syntax.text(function.child_by_field_name("name")) == "TestMain"
    return is_main or "fixture" in "".join(decorators) or syntax.enclosing(function, syntax.FUNCTIONS) is not None
