"""Chooses, among a project's suites, those by which a change is judged."""

from rebut_repo.project import SetupFailed, Suite
from rebut_repo.project.reach import affected
from rebut_schemas.evidence import NotRun
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.wording import shorten_middle
from rebut_verifier.execution.baseline import try_suite
from rebut_verifier.execution.executor import Executor


async def choose_suites(executor: Executor, workspace: Workspace, focus: bool = False) -> Executor:
    """An executor without the detected suites that do not work on the base. Raises if the change needs one of those.

    With `focus`, it is also without those that the change cannot affect.
    """
    project = executor.project
    project.require_tests()
    if len(project.suites) == 1:
        return executor
    changed = [change.path for change in await executor.workspaces.changes(workspace)]
    wanted = await affected(project, workspace, changed) if focus else project.suites
    tree, errors = await executor.base_tree(workspace), dict[str, RebutError]()
    for suite in (suite for suite in wanted if suite.is_guess and suite.name not in errors):
        if error := await try_suite(executor.narrowed([suite]), tree):
            # The members of a workspace would each repeat the set-up that they share.
            own = project.environments[suite.name]
            sharing = [name for name, each in project.environments.items() if each is own]
            errors |= dict.fromkeys(sharing if isinstance(error, SetupFailed) else [suite.name], error)
    working = [suite for suite in wanted if suite.name not in errors]
    needed = [project.owners(path) for path in changed if project.kind(path) != "docs"]
    for suites in (*needed, wanted):
        if suites and all(suite.name in errors for suite in suites):
            error = errors[suites[0].name]
            raise RebutError(f"In the suite {suites[0].name}: {error.cause}", error.next_step) from error
    chosen = executor.narrowed(working)
    chosen.unaffected = [suite.name for suite in project.suites if suite not in wanted]
    chosen.not_run = [gap(suite, errors[suite.name]) for suite in wanted if suite not in working]
    return chosen


def gap(suite: Suite, error: RebutError) -> NotRun:
    return NotRun(what=f"the suite {suite.name}", why=shorten_middle(" ".join(error.cause.split()), 400))
