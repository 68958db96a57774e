"""Runs a project's tests and checks on one tree at a time, and remembers what came of it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from pydantic import ConfigDict, TypeAdapter

from rebut_repo.project import Project, SetupFailed, TestReport, TestResult
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import CheckResult, Outcome, SuiteRun
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_verifier.execution.test_ids import Results
from rebut_verifier.techniques.planted_test import Plant

CORES = os.cpu_count() or 1
T = TypeVar("T")


@dataclass(frozen=True)
class Tree:
    """The source of one commit with the tests of another."""

    name: str
    workspace: Workspace
    id: str
    source: str
    tests: str


@dataclass(frozen=True)
class Run:
    __pydantic_config__ = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)

    results: Results
    command: str
    seconds: float
    output: bytes
    fault: str = ""
    """Why the results are missing or cannot be relied on."""
    planted: Outcome = "not-run"
    """How the runner reported a test that was planted to fail."""
    cached: bool = False

    def having(self, *outcomes: str) -> list[TestResult]:
        return [result for result in self.results.values() if result.outcome in outcomes]

    def tail(self) -> str:
        return self.output[-8000:].decode(errors="replace").strip()[-2000:]


@dataclass
class Executor:
    project: Project
    workspaces: Workspaces
    logs: Blobs
    memory: dict[object, Any] = field(default_factory=dict)
    """What was already done for this change's run, by tree."""
    records: list[SuiteRun] = field(default_factory=list)
    turn: asyncio.Semaphore = field(init=False)

    def __post_init__(self) -> None:
        # Tests that have the network share its ports and its databases.
        self.width = 1 if self.project.sandbox.grants.network else 4
        self.turn = asyncio.Semaphore(self.width)

    async def tree(self, name: str, workspace: Workspace, source: str, tests: str) -> Tree:
        return Tree(name, workspace, await self.workspaces.tree(workspace), source, tests)

    async def remembered(self, key: object, work: Callable[[], Awaitable[T]]) -> T:
        key = (self.project.fingerprint, key)
        if key not in self.memory:
            self.memory[key] = await work()
        return self.memory[key]  # type: ignore[no-any-return]

    async def baseline(self, tree: Tree) -> Run:
        """The whole suite on the base, from the cache if it is there. Raises if the tests cannot start."""
        adapter = TypeAdapter(Run)
        key = sha256(f"{self.project.fingerprint} {tree.id}".encode()).hexdigest()
        file = self.workspaces.cache / "baselines" / f"{key}.json"
        with suppress(OSError, ValueError):
            return await self.record(tree, replace(adapter.validate_json(file.read_bytes()), cached=True))
        run = await self.execute(tree.workspace, must_set_up=True)
        if run.fault or not run.having("passed", "failed", "skipped"):
            has_tests = any(map(self.project.is_test_module, await self.workspaces.files(tree.workspace)))
            if has_tests and run.fault:
                raise RebutError(
                    f"The tests cannot run on the base commit. {run.fault} `{run.command}` printed:\n{run.tail()}\n",
                    "Mend `setup`, `test` or `test_timeout` in rebut.toml, and commit that to the base.",
                )
            run = replace(run, fault="")
        store(file, adapter.dump_json(run))
        return await self.record(tree, run)

    async def whole(self, tree: Tree, plant: Plant | None = None) -> Run:
        key = (self.project.fingerprint, tree.id, plant is None)
        if run := self.memory.get(key):
            return await self.record(tree, replace(run, cached=True))
        run = await self.execute(tree.workspace, plant=plant)
        if not run.fault:
            self.memory[key] = run
        return await self.record(tree, run)

    async def again(self, tree: Tree, only: Sequence[TestResult | str] | None, name: str = "rerun") -> Run:
        return await self.record(replace(tree, name=f"{tree.name} {name}"), await self.execute(tree.workspace, only))

    async def execute(
        self,
        workspace: Workspace,
        only: Sequence[TestResult | str] | None = None,
        *,
        plant: Plant | None = None,
        altered: Mapping[str, bytes] | None = None,
        timeout: float | None = None,
        must_set_up: bool = False,
    ) -> Run:
        # A suite that fits its limit alone must still fit it when the runs share the cores.
        timeout = timeout or self.project.test_timeout * max(1, self.width / CORES)
        try:
            async with self.turn, self.project.prepare(workspace) as session:
                for path, content in (altered or {}).items():
                    session.checkout.locate(path).write_bytes(content)
                name = plant and plant.into(session)
                paths = None if name else set(await self.workspaces.files(workspace))
                suite = await session.test(list(only) if only else None, timeout, paths)
        except SetupFailed as error:
            if must_set_up:
                raise
            return Run({}, self.project.suite.setup, 0, error.cause.encode(errors="replace"), "Set-up failed.")
        own = (result for result in suite.results.values() if not name or name not in result.id)
        results = {result.id: result for result in map(storable, own)}
        planted: Outcome = "absent" if name else "not-run"
        for test in (test for test in suite.results if name and name in test):
            planted = suite.results[test].outcome
        output, seconds = suite.execution.output, suite.execution.seconds
        return Run(results, suite.command, seconds, output, fault(suite), planted)

    async def record(self, tree: Tree, run: Run) -> Run:
        self.records.append(
            SuiteRun(
                name=tree.name,
                source=tree.source,
                tests=tree.tests,
                command=run.command,
                passed=len(run.having("passed")),
                failed=len(run.having("failed", "unloadable")),
                skipped=len(run.having("skipped")),
                seconds=round(run.seconds, 2),
                output=await self.logs.put(run.output),
                cached=run.cached,
            )
        )
        return run

    async def check(self, name: str, base: Tree, head: Tree) -> tuple[CheckResult, str]:
        """One of the repository's checks on both sides, and the end of what it printed on the head."""
        command = self.project.checks[name]

        async def on(tree: Tree) -> tuple[Outcome, bytes]:
            try:
                async with self.turn, self.project.prepare(tree.workspace) as session:
                    execution = await session.run(command)
            except SetupFailed as error:
                return "failed", error.cause.encode(errors="replace")
            return "passed" if execution.ok else "failed", execution.output

        before, _ = await self.remembered((command, base.id), lambda: on(base))
        after, output = await self.remembered((command, head.id), lambda: on(head))
        result = CheckResult(name=name, command=command, before=before, after=after, output=await self.logs.put(output))
        return result, output[-8000:].decode(errors="replace").strip()[-2000:]


def fault(suite: TestReport) -> str:
    if suite.execution.timed_out:
        return f"The tests were stopped after {suite.execution.seconds:.0f} s."
    if not suite.reported:
        return f"The test command ended with status {suite.execution.exit_code} and reported no results."
    return ""


def storable(result: TestResult) -> TestResult:
    """A test may put half a surrogate pair in its name or its message, and JSON has no place for one."""
    texts = (result.id, result.name, result.message)
    test, name, message = (text.encode(errors="backslashreplace").decode() for text in texts)
    return replace(result, id=test, name=name, message=message)


def store(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid4().hex}")
    draft.write_bytes(content)
    draft.replace(file)


async def side_by_side(*jobs: Awaitable[T]) -> list[T]:
    """Like `gather`, but when one job fails the others are stopped, and their sandboxes with them."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
