"""A checkout with its project set up, in which commands and tests can run."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from rebut_repo.project.environment import Environment
from rebut_repo.project.file_kinds import is_manifest, named_files
from rebut_repo.project.results import TestReport, TestResult, read_report
from rebut_repo.project.runners.runner import JUNIT, Job
from rebut_repo.sandbox import Execution, Mount, Shell
from rebut_repo.workspaces import Checkout
from rebut_repo.workspaces.folders import is_plain
from rebut_schemas.workspace import Workspace

if TYPE_CHECKING:
    from rebut_repo.project import Project

REPORTERS = Path(__file__).with_name("reporters")
INNER_REPORTERS = Path("/run/reporters")
MOST_FILES_CHOSEN = 200


class Session:
    def __init__(self, project: "Project", checkout: Checkout) -> None:
        self.project = project
        self.checkout = checkout
        self.path = checkout.path
        self.shell = Shell()
        self._environment = Environment()
        self._mounts: Sequence[Mount] = []
        self._watched = set(filter(is_manifest, project.files))
        self._stamps: list[object] = []

    async def sync(self, workspace: Workspace) -> None:
        """Gives the checkout the environment of the workspace, unless the one that it has still fits."""
        inputs, files = self._environment.inputs, await self.project.workspaces.files(workspace)
        if not inputs.state or inputs.differences(files, self.project.kind):
            await self.shell.close()  # its mounts are about to be replaced
            self._environment, self._mounts = await self.project.setups.provide(workspace, self.checkout)
            self.checkout.products |= self._environment.products
            # A set-up that is repeated in place may skip files that it has already built from.
            renewed = self._environment.inputs
            renewed.read |= inputs.read
            renewed.state = renewed.state_of(files, self.project.kind) if inputs.read else renewed.state
        self._watched |= self._environment.inputs.read
        self._stamps = self._stamp()

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        read_only: bool = False,
        stdin: bytes | None = None,
        env: Mapping[str, str] | None = None,
        mounts: Sequence[Mount] = (),
        network: bool | None = None,
        quickly: bool = False,
    ) -> Execution:
        """Runs in the project's directory, with its .venv and node_modules first on the PATH.

        Set-up is repeated first if a manifest was edited, or another file that set-up read. A command that runs
        `quickly` shares its sandbox with earlier ones, so its result is no evidence.
        """
        if self._environment.inputs.generates or self._stamps != self._stamp():
            await self.sync(await self.checkout.capture(self._may_be_input))
        return await self.project.sandbox.run(
            command,
            self.checkout,
            timeout=timeout or self.project.test_timeout,
            network=network,
            # A file that is rewritten within a second, at the same size, would keep its stale bytecode.
            env={"PYTHONDONTWRITEBYTECODE": "1", **(env or {})},
            stdin=stdin,
            mounts=[*self._mounts, *mounts],
            read_only=read_only,
            shell=self.shell if quickly else None,
            directory=self.project.directory,
            programs=self._environment.programs(self.checkout, self.project.directory),
        )

    async def test(
        self,
        only: Sequence[TestResult | str] | None = None,
        timeout: float | None = None,
        paths: set[str] | None = None,
    ) -> TestReport:
        """Runs the suite, or at least the given tests and test files.

        A caller that knows the checkout's `paths` spares asking git for them.
        """
        self.project.require_tests()
        paths = paths or set(await self.checkout.files())
        project, checkout = self.project, self.checkout
        report = checkout.tmp / f"{uuid4().hex}.xml"
        files = [each if isinstance(each, str) else each.file for each in only or ()]
        chosen = sorted({file for file in files if file}) if all(files) else []
        tests = [each for each in only or () if isinstance(each, TestResult) and each.id != each.file]
        job = Job(
            command=project.test,
            directory=project.directory,
            paths=paths,
            read=self._read,
            files=chosen if len(chosen) <= MOST_FILES_CHOSEN else [],
            tests=tests if chosen and len(tests) == len(files) else [],
            root=project.sandbox.inside(checkout, self.path),
            home=project.sandbox.inside(checkout, checkout.home),
            report=project.sandbox.inside(checkout, report),
            reporters=REPORTERS if project.sandbox.name == "none" else INNER_REPORTERS,
        )
        invocation = project.runner.invoke(job)
        if f"{JUNIT}/" in project.test:
            report.mkdir()
        command = invocation.command.replace(JUNIT, shlex.quote(str(job.report)))
        done = await self.run(command, timeout=timeout, env=invocation.env, mounts=[Mount(REPORTERS, INNER_REPORTERS)])
        read = project.runner.read_junit if JUNIT in project.test else project.runner.read
        results, problem = read_report(report, lambda content: read(content, job))
        if only and not results and not problem:
            problem = f"No test ran from {', '.join(chosen[:5]) or 'the selection'}."
        whole = invocation == project.runner.invoke(replace(job, files=[], tests=[]))
        return TestReport(results, done, project.test, problem, whole)

    def plant(self, beside: str | None, name: str) -> str | None:
        """Writes a test that must fail, with `name` in its id, beside a test file. None if the runner is unknown."""
        modules = (path for path in self.project.files if self.project.is_test_module(path))
        beside = beside or next(modules, None)
        if beside is None:
            return None
        planted = self.project.runner.failing_test(beside, re.sub(r"\W", "_", name), self._read(beside))
        if not planted:
            return None
        # A command that names its test files would not run a new one.
        named = named_files([self.project.test], self.project.directory, self.project.files)
        path = beside if beside in named else planted[0]
        file = self.checkout.locate(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as text:
            text.write(f"\n{planted[1]}")
        return path

    def _read(self, path: str) -> str:
        file = self.path / path
        return file.read_text(encoding="utf-8-sig", errors="replace") if is_plain(file) else ""

    def _may_be_input(self, path: str) -> bool:
        """New tests are left out: one is planted in every verification."""
        return path in self._watched or self.project.kind(path) != "test"

    def _stamp(self) -> list[object]:
        files = (self.path / path for path in self._watched)
        return [os.path.lexists(file) and file.lstat().st_mtime_ns for file in files]
