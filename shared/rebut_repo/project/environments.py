"""Runs a suite's set-up as seldom as is right, and keeps what it makes."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from rebut_repo.folders import prune
from rebut_repo.project.config import Config
from rebut_repo.project.detection import find_suites, survey_commit
from rebut_repo.project.environment import Environment
from rebut_repo.project.file_kinds import Layout, is_manifest, lineage
from rebut_repo.project.inputs import Watch
from rebut_repo.project.suite import Suite
from rebut_repo.sandbox import Execution, Mount, Sandbox
from rebut_repo.sandbox.toolchains import PROGRAMS
from rebut_repo.workspaces import Checkout, Entry, Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.files import locked, write_atomically


class SetupFailed(RebutError):
    def __init__(self, command: str, execution: Execution) -> None:
        how = "ran out of time" if execution.timed_out else f"failed with exit code {execution.exit_code}"
        super().__init__(
            f"The set-up `{command}` {how}:\n{execution.tail()}\n",
            "Mend the project's dependencies, or give `setup` (and `setup_timeout`) in rebut.toml.",
        )
        self.command, self.execution = command, execution


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:32]


@dataclass
class Environments:
    workspaces: Workspaces
    sandbox: Sandbox
    config: Config
    layout: Layout
    suite: Suite

    @cached_property
    def machine(self) -> str:
        """A digest that changes when the sandbox, a grant or a toolchain does."""
        files = filter(None, map(self.sandbox.toolchains.which, PROGRAMS))
        programs = [(file.resolve(), file.stat().st_mtime) for file in files]
        return digest(self.sandbox.name, self.sandbox.grants.names(), programs)

    async def provide(self, workspace: Workspace, checkout: Checkout) -> tuple[Environment, Sequence[Mount]]:
        """Gives a checkout, which holds the workspace's files, what their set-up makes."""
        command = await self._command(workspace)
        if not command:
            return Environment(), []
        if not self.sandbox.isolates:
            # With no mounts, checkouts lie at different paths, and an environment cannot be moved between them.
            return await self._run(command, workspace, checkout), []
        files = await self.workspaces.files(workspace)
        repository = workspace.repository or workspace.base
        declared = [(path, entry) for path, entry in files.items() if is_manifest(path)]
        key = digest(repository, command, self.suite.root, self.machine, workspace.tag, workspace.linked, declared)
        shelf = self.workspaces.cache / "environments" / key
        found, _ = self._find(shelf, files)
        if not found:
            async with locked(shelf):
                found = await self._find_or_make(shelf, command, workspace)
        store, environment = found
        store.touch()
        return environment, await asyncio.to_thread(environment.attach, store, checkout, self.sandbox)

    async def _command(self, workspace: Workspace) -> str:
        """The set-up. A detected one names dependencies, so it is detected again when a change edits the manifests."""
        edited = await self.workspaces.compose(workspace, workspace.base, workspace.commit, is_manifest)
        if edited.commit == workspace.base:
            return self.suite.setup
        suites = await find_suites(self.config, await survey_commit(self.workspaces, edited, self.sandbox))
        beside = [suite for suite in suites if (suite.directory, suite.root) == (self.suite.directory, self.suite.root)]
        same = [suite for suite in beside if suite.name == self.suite.name] or beside
        return next(
            (suite for suite in same if suite.runner is self.suite.runner), same[0] if len(same) == 1 else self.suite
        ).setup

    def _find(self, shelf: Path, files: dict[str, Entry]) -> tuple[tuple[Path, Environment] | None, set[str]]:
        """A kept environment that fits the files, or else the paths that the others do not fit."""
        misfits: set[str] = set()
        for record in shelf.parent.glob(f"{shelf.name}-*-kept/environment.json"):
            environment = Environment.model_validate(json.loads(record.read_bytes()))
            differences = environment.inputs.differences(files, self.layout.kind)
            if not differences:
                return (record.parent.resolve(), environment), set()
            misfits |= differences
        return None, misfits

    async def _find_or_make(self, shelf: Path, command: str, workspace: Workspace) -> tuple[Path, Environment]:
        """Others will use the environment, so it is made from the base with only as much of the change as it needs."""
        files = await self.workspaces.files(workspace)
        changed = {change.path for change in await self.workspaces.changes(workspace)}
        taken = set(filter(is_manifest, changed))
        while True:
            found, misfits = self._find(shelf, files)
            if found:
                return found
            taken |= misfits & changed
            needed = await self.workspaces.compose(workspace, workspace.base, workspace.commit, taken.__contains__)
            try:
                await self._keep(shelf.with_name(f"{shelf.name}-{uuid4().hex}-kept"), command, needed)
            except SetupFailed:
                if taken == changed:
                    raise
                taken = changed

    async def _keep(self, store: Path, command: str, workspace: Workspace) -> None:
        await asyncio.to_thread(prune, store.parent)
        async with self.workspaces.checkout(workspace) as checkout:
            environment = await self._run(command, workspace, checkout)
            # It fills caches that tell by themselves when they are stale, so what it reads is no input.
            if warm_up := self.suite.runner.warm_up:
                await self._execute(warm_up, checkout, programs=environment.programs(checkout, self.suite.directory))
            await asyncio.to_thread(environment.keep, checkout, store)
        # Pydantic's own JSON has no place for a file name that is not UTF-8.
        write_atomically(store / "environment.json", json.dumps(environment.model_dump(), default=list).encode())

    async def _run(self, command: str, workspace: Workspace, checkout: Checkout) -> Environment:
        before = set(await checkout.changed())
        files = await self.workspaces.files(workspace)
        watch = await asyncio.to_thread(Watch, checkout, files)
        done = await self._execute(command, checkout, network=True, installing=True)
        if not done.ok:
            raise SetupFailed(command, done)
        environment = await Environment.survey(checkout, self.sandbox, files, command, watch.touched())
        own = {f"files/{place}" for path in before for place in lineage(path)}
        environment.copied = [name for name in environment.copied if name not in own]
        environment.inputs.state = environment.inputs.state_of(files, self.layout.kind)
        return environment

    async def _execute(self, command: str, checkout: Checkout, **options: Any) -> Execution:
        timeout = self.config.setup_timeout
        return await self.sandbox.run(command, checkout, timeout=timeout, directory=self.suite.root, **options)
