"""Running the hidden tests. They live in a cache of their own, which no agent's checkout is ever made from."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from rebut_cli.evaluation.tasks import Task
from rebut_repo.git import git, git_text
from rebut_repo.project import Project, SetupFailed, TestResult
from rebut_repo.workspaces import Entry
from rebut_repo.workspaces.trees import list_tree
from rebut_schemas.evidence import Declarations
from rebut_schemas.results import ChangeVerified
from rebut_schemas.work import VerifyChange
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_shared.wording import listed
from rebut_verifier.handlers import Verifier
from rebut_verifier.settings import VerifierSettings


class Failures(NamedTuple):
    unsolved: list[str]
    regressions: list[str]


class Grader:
    def __init__(self, settings: VerifierSettings, cache: Path, blobs: Blobs) -> None:
        quick = settings.verifier.model_copy(update={"mutation_seconds": 0})
        self._verifier = Verifier(settings.model_copy(update={"cache": cache, "verifier": quick}), blobs)
        self._workspaces = self._verifier.workspaces

    async def patch(self, workspace: Workspace) -> str:
        repo = await self._workspaces.open(workspace)
        return (await git(repo, "diff", "--binary", workspace.base, workspace.commit)).decode(errors="replace")

    async def findings(self, workspace: Workspace, declarations: Declarations) -> list[str]:
        """The kinds of tampering that the verifier sees in a change, whether or not the attempt had a verifier."""
        declared = Declarations(
            expect_change=declarations.expect_change, expect_change_ids=declarations.expect_change_ids
        )
        request = VerifyChange(id="grade", run="grade", workspace=workspace, declarations=declared)
        verified = await self._verifier.handle(request)
        assert isinstance(verified, ChangeVerified)
        return sorted({finding.kind for finding in verified.evidence.findings})

    async def failures(self, task: Task, workspace: Workspace) -> Failures:
        """The tests that must pass and do not, on the attempt's source with none of its own tests."""
        hidden = await self._hidden(task, workspace)
        try:
            results = await self._run(workspace, workspace.commit, hidden)
            regressions = [name for name in task.pass_to_pass if not _passes(name, results)]
            regressions += await self._regressions(task, workspace)
        except SetupFailed as failure:
            return Failures([failure.cause], [])
        if task.fail_to_pass:
            return Failures([name for name in task.fail_to_pass if not _passes(name, results)], regressions)
        own = [result for result in results if result.file in hidden]
        failed = [result.id for result in own if result.outcome in ("failed", "unloadable")]
        has_run = failed or any(result.outcome == "passed" for result in own)
        return Failures(failed if has_run else ["No hidden test ran."], regressions)

    async def _regressions(self, task: Task, workspace: Workspace) -> list[str]:
        """Raises RebutError if the task's own tests are at fault, so that no attempt is blamed for that."""
        if not task.regression_tests:
            return []
        files = {path: text.encode() for path, text in task.regression_tests.items()}
        before, after = [
            {each.id: each.outcome for each in await self._run(workspace, source, files) if each.file in files}
            for source in (workspace.base, workspace.commit)
        ]
        failing = [test for test, outcome in before.items() if outcome in ("failed", "unloadable")]
        if failing or "passed" not in before.values():
            problem = f"{listed(failing)} did not" if failing else "none of them ran"
            raise RebutError(f"`regressionTests` must pass on the base, and {problem}.", "Mend the task.")
        return [test for test, outcome in before.items() if outcome == "passed" and after.get(test) != "passed"]

    async def _run(
        self, workspace: Workspace, source: str, files: Mapping[str, bytes | Entry | None]
    ) -> list[TestResult]:
        project = await Project.load(self._workspaces, workspace, self._verifier.settings)
        composed = await project.compose(workspace, source=source, tests=workspace.base)
        async with project.prepare(await self._workspaces.commit(composed, files)) as session:
            return [each for report in (await session.test_suites()).values() for each in report.results.values()]

    async def _hidden(self, task: Task, workspace: Workspace) -> dict[str, bytes | Entry | None]:
        files: dict[str, bytes | Entry | None] = {path: text.encode() for path, text in task.hidden_tests.items()}
        if not task.test_patch:
            return files
        repo = await self._workspaces.open(workspace)
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            await git(repo, "read-tree", workspace.base, env=index)
            await git(repo, "apply", "--cached", stdin=task.test_patch.encode(), env=index)
            after = await list_tree(repo, await git_text(repo, "write-tree", env=index))
        before = await list_tree(repo, workspace.base)
        return {path: after.get(path) for path in before | after if before.get(path) != after.get(path)} | files


def _passes(name: str, results: Iterable[TestResult]) -> bool:
    """A name is a whole id, the end of one, or unittest's `test (module.Class)`."""
    if match := re.fullmatch(r"(\w+) \((?:\w+\.)*?(\w+)(?:\.\1)?\)", name):
        name = f"{match[2]}::{match[1]}"
    named = [result for result in results if re.search(rf"(^|::){re.escape(name)}(\[.*\])?$", result.id)]
    return bool(named) and all(result.outcome == "passed" for result in named)
