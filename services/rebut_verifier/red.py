"""The red run on its own, to see new tests fail before any change is written."""

from rebut_repo.project import Manner, TestResult
from rebut_schemas.evidence import Outcome, Validation, ValidationResult
from rebut_schemas.results import RedRan
from rebut_schemas.workspace import Workspace
from rebut_shared.tasks import side_by_side
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit
from rebut_verifier.change.renames import renamed_tests
from rebut_verifier.change.scope import scope
from rebut_verifier.change.split import Split, split
from rebut_verifier.execution.baseline import take_baseline
from rebut_verifier.execution.executor import Executor, Tree
from rebut_verifier.execution.messages import failures
from rebut_verifier.execution.narrowing import is_complete
from rebut_verifier.execution.reruns import MANY_FAILURES, Reruns, Sample
from rebut_verifier.execution.suite_result import FAILING, SuiteResult
from rebut_verifier.execution.test_ids import Results, culprit, home_of, leaf, named, outcome
from rebut_verifier.techniques import faster, validations

SLOWDOWN = 5
GRACE_SECONDS = 60
"""The new tests hang if they make the suite take SLOWDOWN times as long as the baseline, and this much more."""


def ids_in(edit: Edit) -> list[str]:
    """The ids that a file's tests will have once it loads. A file that does not even parse never will."""
    if not edit.new or edit.new.has_error:
        return []
    tests = syntax.declared_tests(edit.new)
    return ["::".join([home_of(edit.path), *syntax.owners(node), name]) for name, node in tests]


def outcomes_of(red: Results, baseline: Results, edits: list[Edit], edited: set[str]) -> dict[str, Outcome]:
    """Gives each test an outcome. One that waits for code that is not written yet has no result, but does exist."""
    rewritten = {result.file for result in red.values() if result.id != result.file}
    old = {test: outcome(baseline, test) for test, result in baseline.items() if result.file not in rewritten}
    old |= {test: outcome(red, test) for test in old if leaf(test) in edited and culprit(red, test)}
    known = {(test.partition("::")[0], leaf(test)) for test in [*old, *red]}
    declared = (test for edit in edits for test in ids_in(edit) if culprit(red, test))
    new = {test: outcome(red, test) for test in declared if (test.partition("::")[0], leaf(test)) not in known}
    return old | new | {test: each.outcome for test, each in red.items()}


async def file_by_file(executor: Executor, tree: Tree, paths: list[str], limit: float) -> Results:
    """Runs each file alone. One that does not finish even so stands as unloadable, until a fix shows if it is."""

    async def results_of(path: str) -> Results:
        suite = await executor.run(tree.labelled("rerun"), [path], timeout=limit)
        if suite.finished or not (suite.timed_out or suite.exit_code):
            return suite.results
        return {path: TestResult.of(path, "", "unloadable", suite.account())}

    return {test: each for results in await side_by_side(*map(results_of, paths)) for test, each in results.items()}


def files_named(wanted: list[Validation], baseline: Results) -> set[str]:
    tests = (test for each in wanted if "test" in each.kind for test in named(each.target, baseline))
    return {baseline[test].file or "" for test in tests}


async def run_what_differs(executor: Executor, change: Split, tree: Tree, more: set[str], limit: float) -> SuiteResult:
    """Runs the changed tests and some more files, or else the whole suite."""
    files = await scope(change, tree.workspace, await executor.workspaces.at(change.head, change.base))
    present = await executor.workspaces.files(tree.workspace)
    if files is not None and "" not in more and (only := sorted((files | more).intersection(present))):
        red = await executor.run(tree, only, timeout=limit, manner=Manner(compiles=True))
        if red.timed_out or red.crashed or is_complete(red, only, red.results):
            return red
    return await executor.run(tree, timeout=limit)


async def run_tests(
    executor: Executor, change: Split, wanted: list[Validation], baseline: SuiteResult, reruns: int
) -> tuple[dict[str, str], dict[str, Outcome], dict[str, Outcome]]:
    """The new failures, each test's outcome, and that of the old form of the tests in which only names changed."""
    workspace, source = change.head, change.base
    tree = await executor.tree("red", await change.red(), source, workspace.commit)
    limit = SLOWDOWN * baseline.seconds + GRACE_SECONDS
    red = await run_what_differs(executor, change, tree, files_named(wanted, baseline.results), limit)
    results = red.results if red.finished else await file_by_file(executor, tree, change.test_modules, limit)
    edited = change.edited_tests(list(results))
    failing = {
        test: result.message
        for test, result in results.items()
        if result.outcome in FAILING and (outcome(baseline.results, test) not in FAILING or leaf(test) in edited)
    }
    outcomes = outcomes_of(results, baseline.results, change.change.of("test"), edited)
    if not red.finished:
        failing["the test suite"] = red.account()
    elif proofs := [test for each in wanted if each.kind == "test" for test in named(each.target, results)]:
        # Once the tests are frozen, the implementer could do nothing about one that fails by chance.
        failed = [test for test in failing if results[test].outcome == "failed"]
        failed = failed if len(failed) <= MANY_FAILURES else [test for test in failed if test in proofs]
        outcomes |= dict.fromkeys(await Reruns(executor, reruns).find_flaky(Sample(tree, results), failed), "flaky")
    renamed = {(path, name) for path, name, _ in renamed_tests(change.change)}
    old = baseline.results
    old_forms = {test: outcome(old, test) for test in old if (old[test].file, leaf(test)) in renamed}
    return failing, outcomes, old_forms


async def run_red(
    executor: Executor, workspace: Workspace, source: str, wanted: list[Validation], reruns: int
) -> RedRan:
    change = await split(executor.project, executor.workspaces, workspace, source)
    has_runner = executor.project.test_command
    baseline = await take_baseline(executor, await executor.base_tree(change.head)) if has_runner else None
    found = await run_tests(executor, change, wanted, baseline, reruns) if baseline else None
    failing, outcomes, old_forms = found or ({}, {}, {})

    async def ready(each: Validation) -> ValidationResult:
        checks = executor.project.checks
        if "test" in each.kind:
            known = outcomes | old_forms if each.kind == "kept-test" else outcomes
            return validations.ready(each, known, baseline.results if baseline else ())
        if each.kind == "benchmark":
            problem = await faster.try_on_base(executor, workspace, each.target)
            return validations.result(each, "failed" if problem else "passed", "not-run", problem)
        if each.kind == "check" and each.target not in checks:
            return validations.result(each, "absent", "not-run", validations.unknown_check(each, checks))
        if each.kind == "quotation":
            before = await executor.workspaces.read(workspace, each.target, source)
            return validations.ready_quotation(each, before, executor.project.kind(each.target) == "test")
        return validations.result(each, "not-run", "not-run", "")

    judged = validations.by_item([await ready(each) for each in wanted])
    if all(each.met for each in judged):
        executor.keep()
    return RedRan(workspace=workspace, failures=failures(failing), validations=judged)
