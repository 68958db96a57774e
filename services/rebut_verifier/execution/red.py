"""The red run on its own, to see new tests fail before any change is written."""

from rebut_schemas.evidence import Outcome, Validation, ValidationResult
from rebut_schemas.results import RedRan
from rebut_schemas.workspace import Workspace
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit
from rebut_verifier.change.split import split
from rebut_verifier.execution.comparison import FAILING
from rebut_verifier.execution.executor import Executor, Run, side_by_side
from rebut_verifier.execution.test_ids import culprit, home_of, leaf, outcome
from rebut_verifier.techniques import validations
from rebut_verifier.verify import failures


def ids_in(edit: Edit) -> list[str]:
    """The ids that a file's tests will have once it loads. A file that does not even parse never will."""
    if not edit.new or edit.new.has_error:
        return []
    return [
        "::".join([home_of(edit.path), *syntax.owners(node), name]) for name, node in syntax.declared_tests(edit.new)
    ]


def outcomes_of(red: Run, baseline: Run, edits: list[Edit]) -> dict[str, Outcome]:
    """Tests that wait for code that is not written yet have no result of their own, but they do exist."""

    def is_waiting(test: str) -> bool:
        return bool(red.fault) or (test not in red.results and culprit(red.results, test) is not None)

    old = {test: result.outcome for test, result in baseline.results.items() if is_waiting(test)}
    known = {(test.partition("::")[0], leaf(test)) for test in [*old, *red.results]}
    declared = (test for edit in edits for test in ids_in(edit) if is_waiting(test))
    new = [test for test in declared if (test.partition("::")[0], leaf(test)) not in known]
    return {**old, **dict.fromkeys(new, "unloadable"), **{test: each.outcome for test, each in red.results.items()}}


async def run_red(runs: Executor, workspace: Workspace, source: str, wanted: list[Validation]) -> RedRan:
    change = await split(runs.project, runs.workspaces, workspace, source)
    base = await runs.tree("baseline", await runs.workspaces.at(workspace, workspace.base), *[workspace.base] * 2)
    tree = await runs.tree("red", await change.red(), source, workspace.commit)
    baseline, red = await side_by_side(runs.baseline(base), runs.whole(tree))
    edited = change.edited_tests(list(red.results))
    failing = {
        result.id: result.message
        for result in red.having(*FAILING)
        if outcome(baseline.results, result.id) not in FAILING or leaf(result.id) in edited
    }
    if red.fault:
        failing = {"the test suite": f"{red.fault}\n{red.tail()}"}
    outcomes = outcomes_of(red, baseline, change.change.of("test"))

    def ready(each: Validation) -> ValidationResult:
        if "test" in each.kind:
            return validations.ready(each, outcomes)
        if each.kind == "check" and each.target not in runs.project.checks:
            return validations.result(each, "absent", "not-run", validations.unknown_check(each, runs.project.checks))
        is_empty = each.kind == "quotation" and not each.text.strip()
        return validations.result(each, "not-run", "not-run", "A quotation needs its text." * is_empty)

    return RedRan(workspace=workspace, failures=failures(failing), validations=list(map(ready, wanted)))
