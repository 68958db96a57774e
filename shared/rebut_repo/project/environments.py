"""Runs a suite's set-up as seldom as is right, and keeps what it makes."""

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter

from rebut_repo.folders import prune
from rebut_repo.languages.registry import language_of_runner
from rebut_repo.project.config import Config
from rebut_repo.project.detection import find_suites, survey_commit
from rebut_repo.project.environment import Environment, copy
from rebut_repo.project.file_kinds import Layout, is_manifest, lineage
from rebut_repo.project.inputs import Watch
from rebut_repo.project.suite import Suite
from rebut_repo.sandbox import Execution, Mount, Sandbox
from rebut_repo.sandbox.hosts import Traffic
from rebut_repo.sandbox.indexes import index_addresses, index_variables
from rebut_repo.sandbox.toolchains import PROGRAMS
from rebut_repo.workspaces import Checkout, Entry, Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.files import locked, write_atomically
from rebut_shared.progress import progress

PARTIAL_KEPT_SECONDS = 3600
"""What a set-up had to do without may have been a passing fault."""


class SetupFailed(RebutError):
    def __init__(self, command: str, execution: Execution, traffic: Traffic) -> None:
        how = "ran out of time" if execution.timed_out else f"failed with exit code {execution.exit_code}"
        network = f"{traffic.obstacles()} {traffic.refusals()}".strip()
        super().__init__(
            f"The set-up `{command}` {how}:\n{execution.tail()}\n{network}",
            "Mend the project's dependencies, or give `setup` (and `setup_timeout`) in rebut.toml.",
        )
        self.command, self.execution, self.traffic = command, execution, traffic


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:32]


@dataclass
class Environments:
    workspaces: Workspaces
    sandbox: Sandbox
    config: Config
    layout: Layout
    suite: Suite
    _hosts_by_base: dict[str, set[str]] = field(default_factory=dict, init=False)
    _left_out_by_base: dict[str, set[str]] = field(default_factory=dict, init=False)

    @cached_property
    def machine(self) -> str:
        """A digest that changes when the sandbox, a grant, a package index or a toolchain does."""
        files = filter(None, map(self.sandbox.toolchains.which, PROGRAMS))
        programs = [(file.resolve(), file.stat().st_mtime) for file in files]
        indexes = sorted(index_addresses(index_variables(private=True)))
        return digest(self.sandbox.name, self.sandbox.grants.names(), indexes, programs)

    async def provide(self, workspace: Workspace, checkout: Checkout) -> tuple[Environment, Sequence[Mount]]:
        """Gives a checkout, which holds the workspace's files, what their set-up makes."""
        command = await self._command(workspace)
        if not command:
            return Environment(), []
        if not self.sandbox.isolates:
            # With no mounts, checkouts lie at different paths, and an environment cannot be moved between them.
            return await self._run(command, workspace, checkout), []
        store, environment = await self._obtain(command, workspace)
        store.touch()
        return environment, await asyncio.to_thread(environment.attach, store, checkout, self.sandbox)

    async def _obtain(self, command: str, workspace: Workspace) -> tuple[Path, Environment]:
        files = await self.workspaces.files(workspace)
        repository = workspace.repository or workspace.base
        declared = [(path, entry) for path, entry in files.items() if is_manifest(path)]
        key = digest(
            repository,
            command,
            self.suite.root,
            self.suite.toolchain,
            self.machine,
            workspace.tag,
            workspace.linked,
            declared,
        )
        shelf = self.workspaces.cache / "environments" / key
        found, _ = self._find(shelf, workspace, files, await self._hosts_of_base(workspace))
        if not found:
            async with locked(shelf):
                found = await self._find_or_make(shelf, command, workspace)
        return found

    async def _hosts_of_base(self, workspace: Workspace) -> set[str] | None:
        """The hosts that the base's set-up uses, to which a change's is held. None where nothing is held."""
        if workspace.commit == workspace.base or self.sandbox.shares_network():
            return None
        if workspace.base not in self._hosts_by_base:
            base = await self.workspaces.at(workspace, workspace.base)
            try:
                command = await self._command(base)
                environment = (await self._obtain(command, base))[1] if command else Environment()
                traffic, self._left_out_by_base[workspace.base] = environment.traffic, environment.left_out
            except SetupFailed as failure:  # the change may be what mends it
                traffic = failure.traffic
            self._hosts_by_base[workspace.base] = traffic.hosts
        return self._hosts_by_base[workspace.base]

    def _may_leave_out(self, parts: set[str], workspace: Workspace, hosts: set[str] | None) -> bool:
        """A change's set-up may do without only what the base's does without."""
        return hosts is None or parts <= self._left_out_by_base.get(workspace.base, set())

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

    def _find(
        self, shelf: Path, workspace: Workspace, files: dict[str, Entry], hosts: set[str] | None
    ) -> tuple[tuple[Path, Environment] | None, set[str]]:
        """A kept environment that fits the files, or else the paths that the others do not fit."""
        misfits: set[str] = set()
        for record in shelf.parent.glob(f"{shelf.name}-*-kept/environment.json"):
            environment = Environment.model_validate(json.loads(record.read_bytes()))
            if not environment.traffic.holds_for(hosts):
                continue
            is_old = environment.left_out and time.time() - record.stat().st_mtime > PARTIAL_KEPT_SECONDS
            if is_old or not self._may_leave_out(environment.left_out, workspace, hosts):
                continue
            differences = environment.inputs.differences(files, self.layout.kind)
            if not differences:
                return (record.parent.resolve(), environment), set()
            misfits |= differences
        return None, misfits

    async def _find_or_make(self, shelf: Path, command: str, workspace: Workspace) -> tuple[Path, Environment]:
        """Others will use the environment, so it is made from the base with only as much of the change as it needs."""
        files = await self.workspaces.files(workspace)
        changed = {change.path for change in await self.workspaces.changes(workspace)}
        taken, hosts = set(filter(is_manifest, changed)), await self._hosts_of_base(workspace)
        while True:
            found, misfits = self._find(shelf, workspace, files, hosts)
            if found:
                return found
            taken |= misfits & changed
            needed = await self.workspaces.compose(workspace, workspace.base, workspace.commit, taken.__contains__)
            try:
                await self._keep(shelf.with_name(f"{shelf.name}-{uuid4().hex}-kept"), command, needed, hosts)
            except SetupFailed:
                if taken == changed:
                    raise
                taken = changed

    async def _keep(self, store: Path, command: str, workspace: Workspace, hosts: set[str] | None) -> None:
        await asyncio.to_thread(prune, store.parent)
        async with self.workspaces.checkout(workspace) as checkout:
            environment = await self._run(command, workspace, checkout, hosts)
            # It fills caches that tell by themselves when they are stale, so what it reads is no input.
            if warm_up := self.suite.runner.warm_up:
                await self._execute(warm_up, checkout, programs=environment.programs(checkout, self.suite.directory))
            await asyncio.to_thread(environment.keep, checkout, store)
        # Pydantic's own JSON has no place for a file name that is not UTF-8.
        write_atomically(store / "environment.json", json.dumps(environment.model_dump(), default=list).encode())

    async def _run(
        self, command: str, workspace: Workspace, checkout: Checkout, hosts: set[str] | None = None
    ) -> Environment:
        from rebut_repo.project.setup_network import SetupNetwork  # a project with no set-up does not load the proxy

        before = set(await checkout.changed())
        files = await self.workspaces.files(workspace)
        watch = await asyncio.to_thread(Watch, checkout, files)
        network, timeout = SetupNetwork(self.workspaces, self.sandbox, workspace), self.config.setup_timeout
        run = partial(
            network.run,
            checkout=checkout,
            of_base=hosts,
            timeout=timeout,
            directory=self.suite.root,
            mounts=self._own_git(checkout),
            toolchains=list(filter(None, [self.suite.toolchain])),
        )
        left_out: set[str] = set()
        async with progress("Set-up" if self.suite.root == "." else f"Set-up in {self.suite.root}", command):
            done, traffic = await run(command)
            trial = self.suite.runner.trial_build
            trial = trial if trial and trial.command in command and not done.timed_out else None
            if not done.ok and not (trial and trial.excuses(done.output)):
                if hosts is None or self._left_out_by_base.get(workspace.base):
                    left_out = await self._try_again(command, done, traffic, run)
                if not left_out or not self._may_leave_out(left_out, workspace, hosts):
                    raise SetupFailed(command, done, traffic)
        environment = await Environment.survey(checkout, self.sandbox, files, command, watch.touched())
        environment.traffic, environment.left_out = traffic, left_out
        if trial:
            environment.forget_build(trial, done.ok, keeps_products=not self.sandbox.isolates, kind=self.layout.kind)
        own = {f"files/{place}" for path in before for place in lineage(path)}
        environment.copied = [name for name in environment.copied if name not in own]
        environment.inputs.state = environment.inputs.state_of(files, self.layout.kind)
        return environment

    async def _try_again(
        self,
        command: str,
        failed: Execution,
        traffic: Traffic,
        run: Callable[[str], Awaitable[tuple[Execution, Traffic]]],
    ) -> set[str]:
        """What a failed set-up has to do without in order to succeed. Empty if that does not help."""
        second_try = language_of_runner(self.suite.runner).second_try
        again = second_try(command, failed.output) if second_try and not self.sandbox.shares_network() else None
        if again:
            done, more = await run(again)
            traffic.add(more)
            with suppress(ValueError):
                return (
                    TypeAdapter(set[str]).validate_json(done.output.rstrip().rpartition(b"\n")[2]) if done.ok else set()
                )
        return set()

    def _own_git(self, checkout: Checkout) -> list[Mount]:
        """A copy of .git that is thrown away, since install scripts write hooks and settings there."""
        if not self.sandbox.isolates:
            return []
        git = checkout.path / ".git"
        copy(git, own := checkout.folder / "git-of-set-up")
        return [Mount(own, self.sandbox.inside(checkout, git), writable=True)]

    async def _execute(self, command: str, checkout: Checkout, **options: Any) -> Execution:
        timeout = self.config.setup_timeout
        return await self.sandbox.run(
            command,
            checkout,
            timeout=timeout,
            directory=self.suite.root,
            toolchains=filter(None, [self.suite.toolchain]),
            **options,
        )
