"""Runs a project's set-up as seldom as is right."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rebut_repo.project.environment import Environment
from rebut_repo.project.file_kinds import is_manifest, named_files
from rebut_repo.project.manifests import dependencies
from rebut_repo.sandbox import Execution, Mount
from rebut_repo.workspaces import Checkout
from rebut_repo.workspaces.folders import prune
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.locks import locked

if TYPE_CHECKING:
    from rebut_repo.project import Project

WARM_UP_SECONDS = 120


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
        scripts = named_files([project.setup], project.directory, project.files)
        self.scripts = {path for path in scripts if not is_manifest(path)}

    def is_input(self, path: str) -> bool:
        return is_manifest(path) or path in self.scripts

    async def provide(self, workspace: Workspace, checkout: Checkout) -> tuple[Environment, Sequence[Mount]]:
        """Gives a checkout, which holds the workspace's files, what their set-up makes."""
        sandbox = self.project.sandbox
        # Others will use the environment, so it is made from the base, with nothing of the change but its manifests.
        shared = await self.workspaces.compose(workspace, workspace.base, workspace.commit, self.is_input)
        command = await self.project.setup_for(shared)
        if not command:
            return Environment(), []
        if sandbox.name == "none":
            # With no mounts, checkouts lie at different paths, and an environment cannot be moved between them.
            return await self._run(command, workspace, checkout), []
        key = await self._key(command, shared)
        try:
            store, environment = await self._cached(key, command, shared)
            fits = environment.source is None or environment.source == await self._source(workspace)
        except SetupFailed:
            if await self._source(shared) == await self._source(workspace):
                raise
            fits = False
        if not fits:
            source = await self._source(workspace)
            own = await self.workspaces.compose(workspace, workspace.base, workspace.commit, self._is_built)
            store, environment = await self._cached(digest(key, source), command, own)
            environment.source = source
        return environment, await asyncio.to_thread(environment.attach, store, checkout, sandbox)

    async def _cached(self, key: str, command: str, workspace: Workspace) -> tuple[Path, Environment]:
        store = self.workspaces.cache / "environments" / key
        record = store / "environment.json"
        if not record.exists():
            async with locked(store):
                if not record.exists():
                    await prune(store.parent)
                    async with self.workspaces.checkout(workspace) as checkout:
                        environment = await self._run(command, workspace, checkout)
                        await asyncio.to_thread(environment.keep, checkout, store)
                    (store / "draft").write_text(environment.model_dump_json())
                    (store / "draft").replace(record)
        store.touch()
        return store.resolve(), Environment.model_validate_json(record.read_bytes())

    async def _run(self, command: str, workspace: Workspace, checkout: Checkout) -> Environment:
        project = self.project
        before = set(await checkout.changed())
        timeout = project.config.setup_timeout
        done = await project.sandbox.run(
            command, checkout, timeout=timeout, network=True, installing=True, directory=project.directory
        )
        if not done.ok:
            raise SetupFailed(command, done)
        await self._warm_up(checkout)
        tracked = await self.workspaces.files(workspace)
        environment = await Environment.survey(checkout, project.sandbox, tracked, await self._source(workspace))
        environment.copied = [name for name in environment.copied if not is_among(name.removeprefix("files/"), before)]
        return environment

    async def _warm_up(self, checkout: Checkout) -> None:
        project = self.project
        programs = [file.with_name("bin") for file in (checkout.path / project.directory).glob("*/pyvenv.cfg")]
        if programs and project.runner.warm_up and project.sandbox.name != "none":
            await project.sandbox.run(project.runner.warm_up, checkout, timeout=WARM_UP_SECONDS, programs=programs)

    async def _key(self, command: str, workspace: Workspace) -> str:
        paths = list(await self.workspaces.files(workspace))
        inputs = await self.workspaces.read_many(workspace, list(filter(self.is_input, paths)))
        # An editable install remembers the packages that it found.
        packages = [path for path in paths if path.endswith("/__init__.py") and path.count("/") <= 2] if inputs else []
        contents = {path: hashlib.sha256(dependencies(path, content)).hexdigest() for path, content in inputs.items()}
        return digest(command, self.project.directory, self.project.machine, workspace.tag, packages, contents)

    def _is_built(self, path: str) -> bool:
        return self.is_input(path) or self.project.kind(path) in ("source", "docs")

    async def _source(self, workspace: Workspace) -> str:
        files = await self.workspaces.files(workspace)
        return digest({path: entry for path, entry in files.items() if self.project.kind(path) in ("source", "docs")})


def is_among(product: str, paths: set[str]) -> bool:
    return any(f"{path}/".startswith(f"{product}/") for path in paths)
