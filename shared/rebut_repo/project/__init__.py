"""A repository as its base commit describes it: how it is set up and tested, and what each of its files is."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Self

from pathspec import GitIgnoreSpec

from rebut_repo.project.config import CONFIG_FILE, Config, grants_in_effect, parse_config
from rebut_repo.project.detection import HOW_TO_CONFIGURE, Plan, make_plan, survey_commit
from rebut_repo.project.file_kinds import Kind, Layout, called_files
from rebut_repo.project.manifests import blend
from rebut_repo.project.results import TestReport, TestResult
from rebut_repo.project.session import Session
from rebut_repo.project.setups import SetupFailed, Setups, digest
from rebut_repo.sandbox import Sandbox, SandboxSettings
from rebut_repo.sandbox.toolchains import PROGRAMS
from rebut_repo.workspaces import Entry, Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError

__all__ = ["Config", "Kind", "Project", "Session", "SetupFailed", "TestReport", "TestResult", "read_config"]


async def read_config(workspaces: Workspaces, workspace: Workspace) -> Config:
    return parse_config(await workspaces.read(workspace, CONFIG_FILE, workspace.base))


class Project:
    def __init__(
        self, workspaces: Workspaces, sandbox: Sandbox, config: Config, files: dict[str, Entry], plan: Plan
    ) -> None:
        self.workspaces = workspaces
        self.sandbox = sandbox
        self.config = config
        self.files = files
        """Those of the base."""
        self.setup = plan.setup
        self.test = plan.test
        """Empty where none was given or detected."""
        self.runner = plan.runner
        self.detected = plan.detected
        self.directory = config.directory
        self.test_timeout = config.test_timeout
        self.checks = config.checks
        self.grants = sandbox.grants.names()
        self.setups = Setups(self)

    @classmethod
    async def load(cls, workspaces: Workspaces, workspace: Workspace, settings: SandboxSettings) -> Self:
        config = await read_config(workspaces, workspace)
        sandbox = Sandbox(settings, grants_in_effect(config.grants, settings.grants))
        files = await workspaces.files(workspace, workspace.base)
        base = await workspaces.at(workspace, workspace.base)
        plan = await make_plan(config, survey_commit(workspaces, base, files, config.directory, sandbox))
        return cls(workspaces, sandbox, config, files, plan)

    def require_tests(self) -> None:
        if not self.test:
            raise RebutError("Rebut found no tests that it knows how to run.", HOW_TO_CONFIGURE)

    def kind(self, path: str) -> Kind:
        return self._layout.kind(path)

    def is_test_module(self, path: str) -> bool:
        """Whether the runner would collect tests from the file, as opposed to its being their support or data."""
        return self.runner.collects(path) and self.kind(path) == "test"

    def protects(self, path: str) -> bool:
        return GitIgnoreSpec.from_lines(self.config.protected_paths).match_file(path)

    @cached_property
    def machine(self) -> str:
        """Changes when the sandbox, a grant or a toolchain does."""
        programs = filter(None, map(self.sandbox.toolchains.which, PROGRAMS))
        return digest(self.sandbox.name, self.grants, [(file.resolve(), file.stat().st_mtime) for file in programs])

    @cached_property
    def fingerprint(self) -> str:
        """With a commit, all that a run of the tests depends on."""
        return digest(self.machine, self.setup, self.test, self.directory, self.test_timeout, self.checks)

    async def compose(self, workspace: Workspace, *, source: str, tests: str) -> Workspace:
        """The source and dependencies of one commit, with the tests and runner settings of another."""
        ours, theirs = await self.workspaces.files(workspace, source), await self.workspaces.files(workspace, tests)
        differing = sorted(path for path in ours.keys() | theirs.keys() if ours.get(path) != theirs.get(path))
        files: dict[str, bytes | Entry | None] = {}
        for path in differing:
            if self.kind(path) in ("test", "settings"):
                files[path] = theirs.get(path)
            elif self.kind(path) == "manifest":
                versions = [await self.workspaces.read(workspace, path, commit) for commit in (source, tests)]
                files[path] = blend(path, *versions)
        return await self.workspaces.commit(await self.workspaces.at(workspace, source), files, "Compose")

    async def setup_for(self, workspace: Workspace) -> str:
        """A detected set-up names dependencies, so it is detected again when a change has edited the manifests."""
        if self.config.setup is not None or workspace.commit == workspace.base:
            return self.setup
        files = await self.workspaces.files(workspace)
        survey = survey_commit(self.workspaces, workspace, files, self.directory, self.sandbox)
        return (await make_plan(self.config, survey)).setup

    @asynccontextmanager
    async def prepare(self, workspace: Workspace) -> AsyncIterator[Session]:
        """A new checkout of the workspace, set up. Raises SetupFailed."""
        async with self.workspaces.checkout(workspace) as checkout:
            session = Session(self, checkout)
            await session.sync(workspace)
            try:
                yield session
            finally:
                await session.shell.close()

    @cached_property
    def _layout(self) -> Layout:
        scripts = called_files([self.test, *self.checks.values()], self.directory, self.files)
        return Layout(self.config, self.files, scripts)
