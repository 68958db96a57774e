"""Runs a project's set-up as seldom as is right."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from rebut_repo.project.environment import Environment
from rebut_repo.project.file_kinds import is_manifest
from rebut_repo.project.inputs import Watch
from rebut_repo.sandbox import Execution, Mount
from rebut_repo.workspaces import Checkout, Entry
from rebut_repo.workspaces.folders import prune
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.files import locked, write_atomically

if TYPE_CHECKING:
    from rebut_repo.project import Project


class SetupFailed(RebutError):
    def __init__(self, command: str, execution: Execution) -> None:
        how = "ran out of time" if execution.timed_out else f"failed with exit code {execution.exit_code}"
        super().__init__(
            f"The set-up `{command}` {how}:\n{execution.tail()}\n",
            "Mend the project's dependencies, or give `setup` (and `setup_timeout`) in rebut.toml.",
        )
        self.execution = execution


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:32]


class Setups:
    def __init__(self, project: "Project") -> None:
        self.project = project
        self.workspaces = project.workspaces

    async def provide(self, workspace: Workspace, checkout: Checkout) -> tuple[Environment, Sequence[Mount]]:
        """Gives a checkout, which holds the workspace's files, what their set-up makes."""
        project, sandbox = self.project, self.project.sandbox
        manifests = await self.workspaces.compose(workspace, workspace.base, workspace.commit, is_manifest)
        command = await project.setup_for(manifests)
        if not command:
            return Environment(), []
        if sandbox.name == "none":
            # With no mounts, checkouts lie at different paths, and an environment cannot be moved between them.
            return await self._run(command, workspace, checkout), []
        files = await self.workspaces.files(workspace)
        repository = workspace.repository or workspace.base
        declared = [(path, entry) for path, entry in files.items() if is_manifest(path)]
        key = digest(repository, command, project.directory, project.machine, workspace.tag, declared)
        shelf = self.workspaces.cache / "environments" / key
        found, _ = self._find(shelf, files)
        if not found:
            async with locked(shelf):
                found = await self._find_or_make(shelf, command, workspace)
        store, environment = found
        store.touch()
        return environment, await asyncio.to_thread(environment.attach, store, checkout, sandbox)

    def _find(self, shelf: Path, files: dict[str, Entry]) -> tuple[tuple[Path, Environment] | None, set[str]]:
        """A kept environment that fits the files, or else the paths that the others do not fit."""
        misfits: set[str] = set()
        for record in shelf.parent.glob(f"{shelf.name}-*-kept/environment.json"):
            environment = Environment.model_validate(json.loads(record.read_bytes()))
            differences = environment.inputs.differences(files, self.project.kind)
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
        await prune(store.parent)
        async with self.workspaces.checkout(workspace) as checkout:
            environment = await self._run(command, workspace, checkout)
            await self._warm_up(environment, checkout)
            await asyncio.to_thread(environment.keep, checkout, store)
        # Pydantic's own JSON has no place for a file name that is not UTF-8.
        write_atomically(store / "environment.json", json.dumps(environment.model_dump(), default=list).encode())

    async def _run(self, command: str, workspace: Workspace, checkout: Checkout) -> Environment:
        project = self.project
        before = set(await checkout.changed())
        files = await self.workspaces.files(workspace)
        watch = await asyncio.to_thread(Watch, checkout, files)
        timeout = project.config.setup_timeout
        done = await project.sandbox.run(
            command, checkout, timeout=timeout, network=True, installing=True, directory=project.directory
        )
        if not done.ok:
            raise SetupFailed(command, done)
        environment = await Environment.survey(checkout, project.sandbox, files, command, watch.touched())
        environment.copied = [name for name in environment.copied if not is_among(name.removeprefix("files/"), before)]
        environment.inputs.state = environment.inputs.state_of(files, project.kind)
        return environment

    async def _warm_up(self, environment: Environment, checkout: Checkout) -> None:
        """Fills caches that tell by themselves when they are stale, so what it reads is no input."""
        project, directory = self.project, self.project.directory
        if command := project.runner.warm_up:
            programs, timeout = environment.programs(checkout, directory), project.config.setup_timeout
            await project.sandbox.run(command, checkout, timeout=timeout, programs=programs, directory=directory)


def is_among(product: str, paths: set[str]) -> bool:
    return any(f"{path}/".startswith(f"{product}/") for path in paths)
