"""A checkout with its project set up, in which commands and tests can run."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from rebut_repo.folders import is_plain
from rebut_repo.languages.base import JUNIT, Job, TestResult
from rebut_repo.languages.junit import JUnit
from rebut_repo.project.environment import Environment
from rebut_repo.project.environments import Environments
from rebut_repo.project.file_kinds import is_manifest, named_files
from rebut_repo.project.report import TestReport, read_report
from rebut_repo.project.services import Services
from rebut_repo.sandbox import Execution, Mount, Shell
from rebut_repo.workspaces import Checkout
from rebut_schemas.workspace import Workspace

REPORTERS = Path("/run/reporters")
MOST_FILES_CHOSEN = 200


class Session:
    def __init__(self, environments: Environments, checkout: Checkout) -> None:
        self.environments, self.checkout, self.path = environments, checkout, checkout.path
        self.suite, self.sandbox, self.layout = environments.suite, environments.sandbox, environments.layout
        self.shell = Shell()
        self._environment = Environment()
        self._mounts: Sequence[Mount] = []
        self._watched = set(filter(is_manifest, self.layout.paths))
        self._stamps: list[object] = []

    async def sync(self, workspace: Workspace) -> None:
        """Gives the checkout the environment of the workspace, unless the one that it has still fits."""
        inputs, files = self._environment.inputs, await self.checkout.workspaces.files(workspace)
        if not inputs.state or inputs.differences(files, self.layout.kind):
            await self.shell.close()  # its mounts are about to be replaced
            self._environment, self._mounts = await self.environments.provide(workspace, self.checkout)
            self.checkout.products |= self._environment.products
            # A set-up that is repeated in place may skip files that it has already built from.
            renewed = self._environment.inputs
            renewed.read |= inputs.read
            renewed.state = renewed.state_of(files, self.layout.kind) if inputs.read else renewed.state
        self._watched |= self._environment.inputs.read
        self._stamps = self._stamp()

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        mounts: Sequence[Mount] = (),
        quickly: bool = False,
        **options: Any,
    ) -> Execution:
        """Runs in the suite's directory, with its installed programs first on the PATH. The options are the sandbox's.

        Set-up is repeated first if a manifest was edited, or another file that set-up read. A command that runs
        `quickly` shares its sandbox with earlier ones, so its result is no evidence.
        """
        if self._environment.inputs.generates or self._stamps != self._stamp():
            await self.sync(await self.checkout.capture(self._may_be_input))
        return await Services(self.sandbox, self.environments.config).run(
            command,
            self.checkout,
            timeout=timeout or self.environments.config.test_timeout,
            # A file that is rewritten within a second, at the same size, would keep its stale bytecode.
            env={"PYTHONDONTWRITEBYTECODE": "1", **(env or {})},
            mounts=[*self._mounts, *mounts],
            shell=self.shell if quickly else None,
            directory=self.suite.directory,
            programs=self._environment.programs(self.checkout, self.suite.directory),
            **options,
        )

    async def test(
        self,
        only: Sequence[TestResult | str] | None = None,
        timeout: float | None = None,
        paths: set[str] | None = None,
    ) -> TestReport:
        """Runs the suite, or at least the given tests and test files. The checkout's `paths` spare a call to git."""
        self.suite.require_tests()
        checkout, runner, test = self.checkout, self.suite.runner, self.suite.test
        if JUNIT in test and not isinstance(runner, JUnit):
            runner = JUnit()
        report = checkout.tmp / f"{uuid4().hex}.xml"
        if f"{JUNIT}/" in test:
            report.mkdir()
        mounts = [Mount(runner.reporter, REPORTERS / runner.reporter.name)] if runner.reporter else []
        places = (self.path, checkout.home, report, runner.reporter or REPORTERS)
        root, home, inner, reporter = (self.sandbox.inside(checkout, place, mounts) for place in places)
        paths = paths or set(await checkout.files())
        whole = Job(test, self.suite.directory, paths, self._read, root, home, inner, reporter)
        job = narrowed(whole, only or ())
        command, env = runner.invoke(job)
        done = await self.run(command.replace(JUNIT, shlex.quote(str(inner))), timeout=timeout, env=env, mounts=mounts)
        results, problem = read_report(report, lambda content: runner.read(content, job))
        if only and not results and not problem:
            problem = f"No test ran from {', '.join(job.files[:5]) or 'the selection'}."
        return TestReport(results, done, test, problem, whole=(command, env) == runner.invoke(whole))

    def plant(self, beside: str | None, name: str, inside: bool = False) -> str | None:
        """Writes a test that must fail, with `name` in its id, and returns its path. None if the runner is unknown.

        It goes beside a test file or, if asked and the runner allows it, inside that file.
        """
        suite, layout = self.suite, self.layout
        beside = beside or next((path for path in layout.paths if layout.is_test_module(path, suite.runner)), None)
        planted = beside and suite.runner.failing_test(beside, re.sub(r"\W", "_", name), self._read(beside))
        if not beside or not planted:
            return None
        # A command that names its test files would not run a new one.
        is_named = beside in named_files([suite.test], suite.directory, layout.paths)
        path = beside if is_named or (inside and suite.runner.plants_inside) else planted[0]
        file = self.checkout.locate(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as opened:
            opened.write(f"\n{planted[1]}")
        return path

    def _read(self, path: str) -> str:
        file = self.path / path
        return file.read_text(encoding="utf-8-sig", errors="replace") if is_plain(file) else ""

    def _may_be_input(self, path: str) -> bool:
        """New tests are left out: one is planted in every verification."""
        return path in self._watched or self.layout.kind(path) != "test"

    def _stamp(self) -> list[object]:
        files = (self.path / path for path in self._watched)
        return [os.path.lexists(file) and file.lstat().st_mtime_ns for file in files]


def narrowed(job: Job, only: Sequence[TestResult | str]) -> Job:
    """The job for a selection, unless that holds a test whose file is unknown, or too many files."""
    files = {each if isinstance(each, str) else each.file or "" for each in only}
    if "" in files or len(files) > MOST_FILES_CHOSEN:
        return job
    tests = [each for each in only if isinstance(each, TestResult) and each.id != each.file]
    return job._replace(files=sorted(files), tests=tests if len(tests) == len(only) else [])
