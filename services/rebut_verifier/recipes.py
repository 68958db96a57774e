"""Decides whether a recipe works, and whether a model could mend one that does not."""

import re

from rebut_repo.project import Project, SetupFailed
from rebut_repo.project.readiness import start_services, toolchain_versions
from rebut_repo.project.recipe import as_toml
from rebut_repo.sandbox import ServiceFailed
from rebut_schemas.results import RecipeFailed
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.wording import shorten_middle
from rebut_verifier.execution.baseline import MEND_COMMANDS, REMEDIES, take_baseline
from rebut_verifier.execution.executor import Executor, Tree

CAUSE_CHARS = 8000
HINTS_AT_TESTS = re.compile(r"(?i:(^|[\W_])(tests?|specs?|checks?)([\W_]|$))|[a-z](Test|Spec)s?\.|\.(t|bats|feature)$")


def has_no_tests(project: Project) -> bool:
    """Whether there is no runner, and nothing for a model to write a recipe for."""
    hints = (path for path in project.files if project.kind(path) == "test" or HINTS_AT_TESTS.search(path))
    return not project.test_command and not any(hints)


async def require_real_tests(executor: Executor, tree: Tree) -> None:
    """Raises unless each suite of a model's recipe has tests that pass, and that depend on the project's files."""
    project = executor.project
    code = [path for path, entry in project.files.items() if entry.is_file and project.kind(path) in ("source", "test")]
    for suite in project.suites:
        own = executor.narrowed([suite])
        passed = {test.id for test in (await take_baseline(own, tree)).having("passed")}
        if not passed:
            raise RebutError(f"`{suite.test}` reports no test that passes.", MEND_COMMANDS)
        try:
            hollow = await own.execute(tree.workspace, altered=dict.fromkeys(code, b""))
        except ServiceFailed:
            continue
        if passed == {test.id for test in hollow.having("passed")}:
            raise RebutError(
                f"`{suite.test}` reports the same passes when all source and test files are empty.",
                "It must run the project's own tests on the checkout's own source.",
            )


async def for_repair(error: RebutError, project: Project | None, workspace: Workspace) -> RecipeFailed:
    """The failure as a role is told of it. Raises if no recipe can mend it. `project` is None if it did not load."""
    if error.kind != "error":
        raise error
    if not workspace.recipe:
        if not project or project.config.names_commands or isinstance(error.__cause__ or error, ServiceFailed):
            raise error
        if error.next_step == REMEDIES["service"] and project.sandbox.grants.reach_outside:
            raise error  # the operator's own service is down
        await toolchain_versions(project, workspace)
        await start_services(project, workspace)
    return RecipeFailed(
        cause=shorten_middle(error.cause, CAUSE_CHARS),
        next_step=error.next_step,
        tried=workspace.recipe or as_toml([suite for suite in project.suites if suite.test] if project else []),
        sets_up=bool(project) and not isinstance(error.__cause__ or error, SetupFailed | ServiceFailed),
    )
