"""Runs a project's tests on one tree at a time, and keeps the record of it."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

from rebut_repo.project import Manner, Project, Session, SetupFailed, Suite, TestResult
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import NotRun, SuiteRun
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.tasks import side_by_side
from rebut_verifier.execution import bytecode
from rebut_verifier.execution.suite_result import FAILING, SuiteResult
from rebut_verifier.execution.time_limit import TimeLimit
from rebut_verifier.execution.uncompiled import file_of, run_what_compiles

CORES = os.cpu_count() or 1
MOST_SECONDS = 3600
SLOWDOWN = 5
GRACE_SECONDS = 300
"""Unless the project sets a limit, a run gets SLOWDOWN times the baseline's time, and this much more."""
PLAIN, TERSE = Manner(), Manner(terse=True)
T = TypeVar("T")

Selection = Sequence[TestResult | str] | None
"""Tests and test files, or None for the whole suite."""
Timeout = float | TimeLimit | None
Job = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Tree:
    """The source of one commit with the tests of another."""

    name: str
    workspace: Workspace
    id: str
    source: str
    tests: str

    def labelled(self, label: str) -> "Tree":
        return replace(self, name=f"{self.name} {label}")


@dataclass
class Executor:
    project: Project
    workspaces: Workspaces
    logs: Blobs
    memory: dict[object, Any] = field(default_factory=dict)
    """What earlier requests of the same run have kept."""
    done: dict[object, Any] = field(default_factory=dict)
    """What this request has done, or taken from memory."""
    begun: defaultdict[object, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    """Whoever asks for work that is under way waits for it."""
    records: list[SuiteRun] = field(default_factory=list)
    unaffected: list[str] = field(default_factory=list)
    """The suites that were left out, because the change cannot affect them."""
    not_run: list[NotRun] = field(default_factory=list)
    """Those that were left out because they do not work on the base."""
    compiled: dict[str, bytecode.Bytecode] = field(default_factory=dict)
    """By commit, from a run of a few tests. It is for reruns and mutants, and never for a test's first result."""
    files: Sequence[str] = ()
    """In an interim verification, the test files that stand for the whole suite."""

    def __post_init__(self) -> None:
        # Tests that have the network share its ports and its databases.
        self.width = 1 if self.project.sandbox.grants.reach_outside else 4
        self.turn, self.cores = asyncio.Semaphore(self.width), asyncio.Semaphore(CORES)
        self.preparing = asyncio.Semaphore(CORES)  # the first checkouts are in use before the next ones are begun
        # A suite that fits its limit alone must still fit it when the runs share the cores.
        self.limit = self.project.test_timeout * max(1, self.width / CORES)
        self.has_own_limit = "test_timeout" in self.project.config.model_fields_set
        self.suite_limit = TimeLimit(self.limit)

    def follow(self, baseline: SuiteResult | None) -> None:
        """Fits the limit to the baseline's time. With None, runs have none until the baseline is over."""
        if self.has_own_limit:
            return
        if baseline:
            self.suite_limit.set(SLOWDOWN * baseline.seconds + GRACE_SECONDS)
        else:
            self.suite_limit.seconds = None

    def narrowed(self, suites: list[Suite]) -> Self:
        """An executor for some of the suites, which shares this one's turns, memory and records."""
        executor = copy(self)
        executor.project = self.project.narrowed(suites)
        return executor

    def limited(self, files: Sequence[str]) -> Self:
        executor = copy(self)
        executor.files, executor.records, executor.done, executor.begun = files, [], {}, defaultdict(asyncio.Lock)
        return executor

    def within_limits(self, suite: SuiteResult) -> SuiteResult:
        """Makes a run look like a whole one of the suite that `files` make up."""
        results = {test: result for test, result in suite.results.items() if result.file in self.files}
        return replace(suite, results=results, files=()) if self.files else suite

    async def tree(self, name: str, workspace: Workspace, source: str, tests: str) -> Tree:
        return Tree(name, workspace, await self.workspaces.tree(workspace), source, tests)

    async def base_tree(self, workspace: Workspace) -> Tree:
        base = await self.workspaces.at(workspace, workspace.base)
        return await self.tree("baseline", base, base.commit, base.commit)

    async def once(self, key: object, work: Callable[[], Awaitable[T]]) -> T:
        """Does the work, unless this request has begun it or an earlier one has kept it."""
        key = (self.project.fingerprint, key)
        async with self.begun[key]:
            if key not in self.done:
                self.done[key] = self.memory[key] if key in self.memory else await work()
        return self.done[key]  # type: ignore[no-any-return]

    def keep(self) -> None:
        """Lets later requests reuse what this one did. It is for results that a second try would not better."""
        for key, value in self.done.items():
            if not isinstance(value, SuiteResult):
                self.memory[key] = value
            elif value.finished:
                self.memory[key] = replace(value, cached=True)

    async def run(
        self, tree: Tree, only: Selection = None, attempt: int = 0, timeout: Timeout = None, manner: Manner = PLAIN
    ) -> SuiteResult:
        """Runs and records the tests. The same attempt at the same tests on the same tree is made only once."""
        if self.files and not only:
            present = await self.workspaces.files(tree.workspace)
            if only := [path for path in self.files if path in present]:
                return self.within_limits(await self.run(tree, only, attempt, timeout, manner))
        key = (
            tree.id,
            attempt,
            repr((manner.watched, manner.focus)),
            *sorted(each if isinstance(each, str) else each.id for each in only or ()),
        )
        manner = Manner(terse=True, compiles=bool(only)) if attempt else manner
        is_recorded = (self.project.fingerprint, key) in self.begun
        work = partial(self.execute, tree.workspace, only, timeout=timeout, manner=manner, one_of_many=attempt > 0)
        suite = await self.once(key, work)
        return suite if is_recorded else await self.record(tree, suite)

    async def execute(
        self,
        workspace: Workspace,
        only: Selection = None,
        *,
        altered: Mapping[str, bytes] | None = None,
        timeout: Timeout = None,
        manner: Manner = PLAIN,
        one_of_many: bool = False,
    ) -> SuiteResult:
        """Runs the tests in a new checkout, and neither records nor remembers them.

        `one_of_many` waits for a core with its checkout ready: runs that share cores take longer in all.
        """
        try:
            async with self.session(workspace) as session:
                session.manner = manner
                for path, content in (altered or {}).items():
                    session.checkout.locate(path).write_bytes(content)
                if only and manner.terse and (compiled := self.compiled.get(workspace.commit)):
                    await asyncio.to_thread(bytecode.lay_in, session.checkout, compiled, altered or ())
                    session.manner = manner._replace(compiles=False)
                paths = set(await self.workspaces.files(workspace))
                async with self.cores if one_of_many else nullcontext():
                    suite = await self.test(session, only, timeout, paths)
                return replace(suite, refusals=session.refusals())
        except SetupFailed as error:
            output, refusals = error.cause.encode(errors="replace"), error.traffic.refusals()
            fault, overflowed = f"Set-up failed. {refusals}".strip(), bool(error.execution.overflow)
            return SuiteResult({}, error.command, 0, output, None, fault, refusals=refusals, overflowed=overflowed)

    @asynccontextmanager
    async def session(self, workspace: Workspace) -> AsyncIterator[Session]:
        """Waits for a turn, and gives a new checkout that is set up. Raises SetupFailed."""
        async with self.turn, AsyncExitStack() as stack:
            async with self.preparing:
                session = await stack.enter_async_context(self.project.prepare(workspace))
            yield session

    async def test(
        self, session: Session, only: Selection = None, timeout: Timeout = None, paths: set[str] | None = None
    ) -> SuiteResult:
        limit = timeout if isinstance(timeout, TimeLimit) else TimeLimit(timeout) if timeout else self.suite_limit
        most, start = self.limit if self.has_own_limit else MOST_SECONDS, time.monotonic()
        job = run_what_compiles(session, only or None, min(limit.seconds or most, most), paths)
        try:
            reports = await (job if limit.seconds else limit.keep(job))
        except TimeoutError:
            return SuiteResult.stopped(self.project.test_command, time.monotonic() - start)
        if session.manner.compiles and self.project.sandbox.isolates:  # bytecode names the path of its checkout
            checkout = session.checkout
            tracked = await self.workspaces.files(checkout.workspace)
            self.compiled[checkout.workspace.commit] = await asyncio.to_thread(bytecode.take, checkout, tracked)
        suite = SuiteResult.merged({name: SuiteResult.of(report) for name, report in reports.items()})
        if len(reports) == len(session.suites) and all(report.whole for report in reports.values()):
            return suite
        return replace(suite, files=tuple(sorted(set(filter(None, map(file_of, only or ()))))))

    async def record(self, tree: Tree, suite: SuiteResult) -> SuiteResult:
        self.records.append(
            SuiteRun(
                name=tree.name,
                source=tree.source,
                tests=tree.tests,
                command=suite.command,
                files=list(suite.files),
                passed=len(suite.having("passed")),
                failed=len(suite.having(*FAILING)),
                skipped=len(suite.having("skipped")),
                exit_code=suite.exit_code,
                seconds=round(suite.seconds, 2),
                output=await self.logs.put(suite.output),
                cached=suite.cached,
            )
        )
        return suite


async def in_lanes(lanes: int, *jobs: Job) -> None:
    """Starts the jobs in their order, each when a lane is free, so that the long ones need not share a core."""
    waiting = iter(jobs)

    async def lane() -> None:
        for job in waiting:
            await job()

    await side_by_side(*(lane() for _ in range(lanes)))
