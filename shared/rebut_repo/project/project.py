"""A repository as its base commit describes it: its suite, its checks and its files."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from pathspec import GitIgnoreSpec

from rebut_repo.project.config import Config, grants_in_effect, read_config
from rebut_repo.project.detection import find_suite, survey_commit
from rebut_repo.project.environments import Environments, digest
from rebut_repo.project.file_kinds import Kind, Layout, called_files
from rebut_repo.project.manifests import blend
from rebut_repo.project.services import Services
from rebut_repo.project.session import Session
from rebut_repo.project.suite import Suite
from rebut_repo.sandbox import Sandbox, SandboxSettings
from rebut_repo.workspaces import Entry, Workspaces
from rebut_schemas.workspace import Workspace


class Project:
    def __init__(self, workspaces: Workspaces, sandbox: Sandbox, config: Config, files: dict[str, Entry], suite: Suite):
        self.workspaces, self.sandbox, self.config, self.suite = workspaces, sandbox, config, suite
        self.files = files
        """The files of the base."""
        self.test_timeout, self.checks, self.grants = config.test_timeout, config.checks, sandbox.grants.names()
        self.services = Services(sandbox, config).names()
        self.layout = Layout(config, files, called_files([suite.test, *config.checks.values()], suite.directory, files))
        self.environments = Environments(workspaces, sandbox, config, self.layout, suite)

    @classmethod
    async def load(cls, workspaces: Workspaces, workspace: Workspace, settings: SandboxSettings) -> Self:
        config = await read_config(workspaces, workspace)
        sandbox = settings.make_sandbox(grants_in_effect(config.grants, settings.grants))
        base = await workspaces.at(workspace, workspace.base)
        suite = await find_suite(config, await survey_commit(workspaces, base, config.directory, sandbox))
        return cls(workspaces, sandbox, config, await workspaces.files(base), suite)

    def kind(self, path: str) -> Kind:
        return self.layout.kind(path)

    def is_test_module(self, path: str) -> bool:
        return self.layout.is_test_module(path, self.suite.runner)

    def protects(self, path: str) -> bool:
        return GitIgnoreSpec.from_lines(self.config.protected_paths).match_file(path)

    @property
    def fingerprint(self) -> str:
        """A digest of all that a run of the tests depends on, but for its commit."""
        commands = (self.suite.setup, self.suite.test, self.suite.directory)
        return digest(self.environments.machine, commands, self.test_timeout, self.checks, self.config.services)

    async def compose(self, workspace: Workspace, *, source: str, tests: str) -> Workspace:
        """The source and dependencies of one commit, with the tests and runner settings of another."""
        ours, theirs = await self.workspaces.files(workspace, source), await self.workspaces.files(workspace, tests)
        files: dict[str, bytes | Entry | None] = {}
        for path in sorted({path for path, _ in ours.items() ^ theirs.items()}):
            if self.kind(path) in ("test", "settings"):
                files[path] = theirs.get(path)
            elif self.kind(path) == "manifest":
                versions = [await self.workspaces.read(workspace, path, commit) for commit in (source, tests)]
                files[path] = blend(path, *versions)
        return await self.workspaces.commit(await self.workspaces.at(workspace, source), files, "Compose")

    @asynccontextmanager
    async def prepare(self, workspace: Workspace) -> AsyncIterator[Session]:
        """A new checkout of the workspace, set up. Raises SetupFailed."""
        async with self.workspaces.checkout(workspace) as checkout:
            session = Session(self.environments, checkout)
            await session.sync(workspace)
            try:
                yield session
            finally:
                await session.shell.close()
