"""A repository as its base commit describes it: its suites, its checks and its files."""

import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy
from typing import Self

from rebut_repo.languages.base import JUNIT
from rebut_repo.languages.registry import language_of
from rebut_repo.project import inline_tests
from rebut_repo.project.config import CONFIG_FILE, Config, grants_in_effect, read_config
from rebut_repo.project.detection import find_suites, survey_commit
from rebut_repo.project.environments import Environments, digest
from rebut_repo.project.file_kinds import Kind, Layout, called_files, is_manifest
from rebut_repo.project.manifests import blend
from rebut_repo.project.recipe import keep_checks, with_recipe
from rebut_repo.project.services import Services
from rebut_repo.project.session import Session
from rebut_repo.project.suite import Suite
from rebut_repo.sandbox import Sandbox, SandboxSettings
from rebut_repo.workspaces import Entry, Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.path_patterns import PathPatterns

HOW_TO_CONFIGURE = f"""Run `rebut init`, or commit a {CONFIG_FILE} with lines like these:

    setup = "make deps"               # installs the dependencies; only this has the network
    test = "make test REPORT={JUNIT}"  # any command that writes JUnit XML to {JUNIT}
    directory = "services/api"        # only if the project is not at the top of the repository
"""


class Project:
    def __init__(
        self, workspaces: Workspaces, sandbox: Sandbox, config: Config, files: dict[str, Entry], suites: list[Suite]
    ) -> None:
        self.workspaces, self.sandbox, self.config, self.suites = workspaces, sandbox, config, suites
        self.files = files
        """The files of the base."""
        self.test_timeout, self.grants = config.test_timeout, sandbox.grants.names()
        self.services = Services(sandbox, config).names()
        self.directory = suites[0].directory if len({suite.directory for suite in suites}) == 1 else "."
        """Where checks, proofs and the roles' commands start."""
        self.recipe = ""
        """Where the settings came from, if not from the base."""
        self.dropped: list[str] = []
        """The detected suites in folders for which a model-written recipe names none."""
        commands = [(suite.directory, command) for suite in suites for command in (suite.test, *suite.checks.values())]
        commands += [(self.directory, command) for command in config.checks.values()]
        self.scripts = {path for folder, command in commands for path in called_files([command], folder, files)}
        self.layout = Layout(config, files, self.scripts, (suite.directory for suite in suites))
        shared = {
            (suite.root, suite.setup): Environments(workspaces, sandbox, config, self.layout, suite)
            for suite in reversed(suites)
        }
        self.environments = {suite.name: shared[suite.root, suite.setup] for suite in suites}
        """By suite. The members of a workspace share theirs."""

    @classmethod
    async def load(
        cls, workspaces: Workspaces, workspace: Workspace, settings: SandboxSettings, config: Config | None = None
    ) -> Self:
        """The project under the base's rebut.toml, or under `config` in its place, and the workspace's recipe."""
        config = config or await read_config(workspaces, workspace)
        sandbox = settings.make_sandbox(grants_in_effect(config.grants, settings.grants))
        base = await workspaces.at(workspace, workspace.base)
        survey, files = await survey_commit(workspaces, base, sandbox), await workspaces.files(base)
        found = await find_suites(config, survey)
        if not workspace.recipe:
            return cls(workspaces, sandbox, config, files, found)
        config = with_recipe(config, workspace.recipe)
        project = cls(workspaces, sandbox, config, files, keep_checks(await find_suites(config, survey), found))
        project.recipe, named = "a model-written recipe", {suite.directory for suite in project.suites}
        project.dropped = [suite.name for suite in found if suite.test and suite.directory not in named]
        return project

    def narrowed(self, suites: list[Suite]) -> Self:
        """The same project, in which only some of the suites are run."""
        project = copy(self)
        project.suites = suites
        return project

    @property
    def checks(self) -> dict[str, tuple[str, Suite | None]]:
        """Each command by name, with the suite that it was detected with. `[checks]` replaces the linters."""
        detects_linters = "checks" not in self.config.model_fields_set
        roots = [suite._replace(directory=suite.root, checks=suite.root_checks) for suite in self.suites]
        detected: dict[str, tuple[str, Suite | None]] = {
            f"{name} in {suite.directory}" if suite.directory != self.directory else name: (command, suite)
            for suite in (*roots, *self.suites)
            for name, command in suite.checks.items()
            if detects_linters or is_manifest(name)
        }
        return detected | {name: (command, None) for name, command in self.config.checks.items()}

    @property
    def test_command(self) -> str:
        """For display."""
        return "\n".join(
            suite.test if suite.directory == self.directory else f"(cd {shlex.quote(suite.directory)} && {suite.test})"
            for suite in self.suites
        )

    @property
    def detected(self) -> str:
        """Where the commands came from."""
        several = len(self.environments) > 1
        origins = "; ".join(f"{suite.name}: {suite.detected}" if several else suite.detected for suite in self.suites)
        return f"{self.recipe}, not the base's settings: {origins}" if self.recipe else origins

    def require_tests(self) -> None:
        for suite in self.suites:
            if not suite.test:
                where = f" in the suite {suite.name}" if len(self.suites) > 1 else ""
                raise RebutError(f"Rebut found no tests that it knows how to run{where}.", HOW_TO_CONFIGURE)

    def owners(self, path: str) -> list[Suite]:
        """The innermost suites around a file, of its own language if any is."""
        around = [suite for suite in self.suites if suite.holds(path)]
        around = [suite for suite in around if suite.runner in language_of(path).runners] or around
        return [suite for suite in around if suite.depth == max(each.depth for each in around)]

    def kind(self, path: str) -> Kind:
        return self.layout.kind(path)

    def is_test_module(self, path: str) -> bool:
        suites = [suite for suite in self.suites if suite.holds(path) or len(self.environments) == 1]
        return any(self.layout.is_test_module(path, suite.runner) for suite in suites)

    def may_hold_tests(self, path: str) -> bool:
        """Whether it is source in a language that has tests inside its source files."""
        return inline_tests.may_hold(path) and self.kind(path) == "source"

    def protects(self, path: str) -> bool:
        return PathPatterns(self.config.protected_paths, wary=True).match(path)

    @property
    def fingerprint(self) -> str:
        """A digest of all that a run of the tests depends on, but for its commit."""
        commands = [(suite.root, suite.setup, suite.directory, suite.test, suite.toolchain) for suite in self.suites]
        return digest(self.environments[self.suites[0].name].machine, commands, self.test_timeout, self.config.services)

    async def compose(self, workspace: Workspace, *, source: str, tests: str) -> Workspace:
        """The source and dependencies of one commit, with the tests and runner settings of another."""
        ours, theirs = await self.workspaces.files(workspace, source), await self.workspaces.files(workspace, tests)
        files: dict[str, bytes | Entry | None] = {}
        differing = sorted({path for path, _ in ours.items() ^ theirs.items()})
        if mixed := list(filter(self.may_hold_tests, differing)):
            own, other = [await self.workspaces.read_many(workspace, mixed, commit) for commit in (source, tests)]
            moved = inline_tests.moved_tests(own, other)
            files |= {path: inline_tests.graft(path, text, other.get(path), moved) for path, text in own.items()}
        for path in differing:
            if self.kind(path) in ("test", "settings"):
                files[path] = theirs.get(path)
            elif self.kind(path) == "manifest":
                versions = [await self.workspaces.read(workspace, path, commit) for commit in (source, tests)]
                files[path] = blend(path, *versions)
        if files == {path: theirs.get(path) for path in differing}:
            return await self.workspaces.at(workspace, tests)
        return await self.workspaces.commit(await self.workspaces.at(workspace, source), files, "Compose")

    @asynccontextmanager
    async def prepare(self, workspace: Workspace) -> AsyncIterator[Session]:
        """A new checkout of the workspace, set up. Raises SetupFailed if no suite can be."""
        async with self.workspaces.checkout(workspace) as checkout:
            session = Session(self.suites, self.environments, self.directory, checkout)
            await session.sync(workspace)
            try:
                yield session
            finally:
                await session.shell.close()
