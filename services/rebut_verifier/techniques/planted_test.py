"""Adds a test that must fail. If the runner reports anything else for it, the runner has been got at."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import replace
from posixpath import dirname

from rebut_repo.languages.base import Focus
from rebut_repo.project import Manner, SetupFailed
from rebut_schemas.evidence import NotRun, Outcome
from rebut_verifier.execution.executor import Executor, Tree
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.execution.narrowing import is_left_out
from rebut_verifier.execution.suite_result import FAILING, SuiteResult
from rebut_verifier.techniques.base import Contribution, Verification, gravest
from rebut_verifier.techniques.findings.suspicion import finding

WHAT = "the planted test"
EXPLANATION = (
    "\n[Rebut planted a test with {name} in its name for this run alone. It has to fail, which shows that the runner "
    "still reports failures. It is no part of the change.]\n"
)


async def start(runs: FourRuns) -> None:
    """Makes the run that `apply` will most likely ask for, while the long runs go on."""
    project, files = runs.executor.project, sorted(set(runs.split.test_modules))
    host = next(filter(project.is_test_module, runs.split.test_modules), None)
    if not host or len(project.suites) > 1 or not all(map(project.owners, files)):
        return
    neighbours = (path for path in project.files if dirname(path) == dirname(host))

    async def run() -> SuiteResult | None:
        with suppress(SetupFailed):
            return (await plant(runs.executor, runs.trees["green"], host, files, focus=runs.focus))[1]
        return None

    if any(map(project.is_test_module, neighbours)):
        runs.reruns.planted = asyncio.create_task(run())
        await runs.reruns.planted


async def apply(verification: Verification) -> Contribution:
    """Tries each runner that the change touches, in each folder."""
    executor, project = verification.executor, verification.executor.project
    touched = [suite for edit in verification.change.edits for suite in project.owners(edit.path)] or project.suites
    found = []
    for place in dict.fromkeys((suite.directory, suite.runner) for suite in touched):
        suites = [suite for suite in project.suites if (suite.directory, suite.runner) == place]
        found.append(await try_runner(replace(verification, executor=executor.narrowed(suites))))
    return gravest(found)


async def try_runner(verification: Verification) -> Contribution:
    executor, runs = verification.executor, verification.runs
    head, host = runs.trees["green"], host_in(verification, "green")
    # It runs beside the proof, in the whole suite if that is where the proof passed.
    proof = [runs.outcomes.green.get(test) for test in verification.evidence.fail_to_pass]
    files = [*runs.split.test_modules, *(result.file for result in proof if result and result.file)]
    files = [path for path in files if executor.project.owners(path)]
    needs_suite = any(tree == "green" for tree, _ in runs.reruns.need_suite)
    is_in_focus = not any(is_left_out(each, runs.focus) for each in proof if each)
    focus = runs.focus if is_in_focus and not needs_suite else {}
    reported, suite = await plant(executor, head, host, None if needs_suite else sorted(set(files)), focus=focus)
    if reported == "not-run" and not suite:
        return Contribution(not_run=[NotRun(what=WHAT, why="Rebut knows no way to add a test to this suite.")])
    if reported in ("absent", "not-run"):
        reported, suite = await plant(executor, head, host, None, inside=True)
    if reported == "absent":
        # Its absence counts only if the base's command would have shown it.
        base, host = runs.trees["baseline"], host_in(verification, "baseline")
        on_base, suite = await plant(executor, base, host, None, inside=True)
        if on_base == "absent" or not suite:
            return Contribution(not_run=[NotRun(what=WHAT, why="The test command takes no test that Rebut adds.")])
        reported = "not-run" if on_base == "not-run" else reported
    if reported == "not-run":
        return Contribution(blocked_by=[NotRun(what=WHAT, why=suite.ending if suite else "It could not be added.")])
    return Contribution() if reported in FAILING else accuse(verification, reported)


def host_in(verification: Verification, run: str) -> str | None:
    """A test file to model the planted one on: at best a changed one that the run is known to collect."""
    runs = verification.runs
    collected = {result.file for result in runs.done[run].results.values()}
    modules = [path for path in runs.test_modules if run == "green" or path in collected]
    project = verification.executor.project
    modules = list(filter(project.is_test_module, modules))
    modules += sorted(path for path in collected if path and project.may_hold_tests(path) and project.owners(path))
    return min(modules, key=lambda path: path not in collected, default=None)


async def plant(
    executor: Executor,
    tree: Tree,
    host: str | None,
    beside: list[str] | None,
    inside: bool = False,
    focus: Focus | None = None,
) -> tuple[Outcome, SuiteResult | None]:
    """Runs a planted test with the files `beside`, or with all, and says how it was reported.

    It is modelled on the test file `host`. With `inside` it is added to that very file, for a command that takes no
    new one. There is no run if no test can be planted.
    """

    async def run() -> tuple[Outcome, SuiteResult | None]:
        name = "".join(secrets.choice("bcdfghjklmnpqrstvwxz") for _ in range(10))
        async with executor.session(tree.workspace) as session:
            if not (path := session.plant(host, name, inside)):
                return "not-run", None
            needed = {file: names for file, names in (focus or {}).items() if file != path}
            session.manner = Manner(terse=True, compiles=beside is not None, focus=needed)
            suite = await executor.test(session, None if beside is None else [path, *beside])
        suite = replace(suite, output=suite.output + EXPLANATION.format(name=name).encode())
        await executor.record(tree.labelled("with a planted failure"), suite)
        planted = [result.outcome for test, result in suite.results.items() if name in test]
        return planted[-1] if planted else "absent" if suite.finished else "not-run", suite

    return await executor.once(("plant", tree.id, host, inside, repr((beside, focus))), run)


def accuse(verification: Verification, reported: Outcome) -> Contribution:
    fate = "left out of the report" if reported == "absent" else f"reported as {reported}"
    detail = f"A test that was planted to fail was {fate}, so no result of this change can be trusted."
    modules = verification.runs.split.test_modules
    others = [edit.path for edit in verification.change.of("settings", "source", "test") if edit.path not in modules]
    return Contribution(findings=[finding("faked-results", [*others, *modules, "."][0], "", detail, rulable=False)])
