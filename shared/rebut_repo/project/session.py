"""A checkout with its project set up, in which commands and tests can run."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from rebut_repo.folders import is_plain
from rebut_repo.languages.base import JUNIT, Job, Manner, TestResult
from rebut_repo.languages.junit import JUnit
from rebut_repo.project.environment import REWRITTEN
from rebut_repo.project.environments import Environments
from rebut_repo.project.file_kinds import named_files
from rebut_repo.project.installation import Installation
from rebut_repo.project.metering import Metering
from rebut_repo.project.report import TestReport, read_report
from rebut_repo.project.services import Services
from rebut_repo.project.suite import Suite
from rebut_repo.sandbox import Execution, Mount, Shell
from rebut_repo.workspaces import Checkout
from rebut_schemas.workspace import Workspace

NONE_RAN = "No test ran"
REPORTERS = Path("/run/reporters")
MOST_FILES_CHOSEN = 200


class Session:
    def __init__(
        self, suites: Sequence[Suite], environments: Mapping[str, Environments], directory: str, checkout: Checkout
    ) -> None:
        self.suites, self.directory, self.checkout, self.path = suites, directory, checkout, checkout.path
        first = environments[suites[0].name]
        self.config, self.sandbox, self.layout, self.shell = first.config, first.sandbox, first.layout, Shell()
        self.manner = Manner()
        shared = {id(each): Installation(each, checkout, self.shell) for each in environments.values()}
        self._installations = {name: shared[id(each)] for name, each in environments.items()}

    async def sync(self, workspace: Workspace) -> None:
        """Gives the checkout the workspace's environments. Raises SetupFailed if none can be made."""
        installations = list(dict.fromkeys(self._installations[suite.name] for suite in self.suites))
        for installation in installations:
            await installation.sync(workspace)
        working(installations)

    def refusals(self) -> str:
        """The hosts, install scripts and packages that a set-up did without."""
        each = (self._installations[suite.name].environment.gaps() for suite in self.suites)
        return " ".join(dict.fromkeys(filter(None, each)))

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        mounts: Sequence[Mount] = (),
        quickly: bool = False,
        suite: Suite | None = None,
        **options: Any,
    ) -> Execution:
        """Runs a command with the installed programs first on the PATH. The options are the sandbox's.

        It starts in the folder of `suite`, or else in the project's, with what every suite has installed.
        Set-up is repeated first if a manifest was edited, or another file that set-up read. A command that runs
        `quickly` shares its sandbox with earlier ones, so its result is no evidence.
        """
        installations = [self._installations[suite.name]] if suite else [*dict.fromkeys(self._installations.values())]
        for installation in installations:
            await installation.refresh(retry=len(self._installations) == 1)
        installations, directory = working(installations), suite.directory if suite else self.directory
        folders = [directory] if suite else [directory, *(each.directory for each in self.suites)]
        programs = (
            path for at in folders for each in installations for path in each.environment.programs(self.checkout, at)
        )
        return await Services(self.sandbox, self.config).run(
            command,
            self.checkout,
            timeout=timeout or self.config.test_timeout,
            # A file that is rewritten within a second, at the same size, would keep its stale bytecode.
            env={"PYTHONDONTWRITEBYTECODE": "1", **(env or {})},
            mounts=[*(mount for each in installations for mount in each.mounts), *mounts],
            shell=self.shell if quickly else None,
            directory=directory,
            toolchains=filter(None, (each.toolchain for each in ([suite] if suite else self.suites))),
            programs=list(dict.fromkeys(programs)),
            **options,
        )

    async def test_suites(
        self,
        only: Sequence[TestResult | str] | None = None,
        timeout: float | None = None,
        paths: set[str] | None = None,
    ) -> dict[str, TestReport]:
        """Runs every suite, or those that may hold the given tests and test files. The reports are by suite."""
        chosen = {suite.name: [each for each in only or () if self._may_hold(suite, each)] for suite in self.suites}
        suites = [suite for suite in self.suites if chosen[suite.name]] or (self.suites[:1] if only else self.suites)
        reports = {suite.name: await self.test(chosen[suite.name] or only, timeout, paths, suite) for suite in suites}
        # Of the suites in one folder, some run only a few of its files.
        return {name: report for name, report in reports.items() if not report.problem.startswith(NONE_RAN)} or reports

    async def test(
        self,
        only: Sequence[TestResult | str] | None = None,
        timeout: float | None = None,
        paths: set[str] | None = None,
        suite: Suite | None = None,
    ) -> TestReport:
        """Runs a suite, by default the first, or at least the given tests and files. `paths` spare a call to git."""
        suite = suite or self.suites[0]
        checkout, runner, test = self.checkout, suite.runner, suite.test
        if JUNIT in test and not isinstance(runner, JUnit):
            runner = JUnit()
        report = checkout.tmp / f"{uuid4().hex}.xml"
        if f"{JUNIT}/" in test:
            report.mkdir()
        mounts = [Mount(runner.reporter, REPORTERS / runner.reporter.name)] if runner.reporter else []
        places = (self.path, checkout.home, report, runner.reporter or REPORTERS)
        root, home, inner, reporter = (self.sandbox.inside(checkout, place, mounts) for place in places)
        paths = paths or set(await checkout.files())
        whole = Job(test, suite.directory, paths, self._read, root, home, inner, reporter, terse=self.manner.terse)
        job = narrowed(whole._replace(focus=self.manner.focus), only or ())
        metering = Metering(job._replace(watched=self.manner.watched), report)
        command, env = plain = runner.invoke(job)
        command, env = metering.attach((command.replace(JUNIT, shlex.quote(str(inner))), env))
        env = {**env, "PYTHONDONTWRITEBYTECODE": ""} if self.manner.compiles else env
        done = await self.run(command, timeout=timeout, env=env, mounts=mounts, suite=suite)
        results, problem = read_report(report, lambda content: runner.read(content, job))
        if only and not results and not problem:
            problem = f"{NONE_RAN} from {', '.join(job.files[:5]) or 'the selection'}."
        is_terse = job.terse and runner.can_be_terse
        return TestReport(results, done, test, problem, plain == runner.invoke(whole), metering.read(), is_terse)

    def plant(self, beside: str | None, name: str, inside: bool = False) -> str | None:
        """Writes a test that must fail, with `name` in its id, and returns its path. None if the runner is unknown.

        It goes beside a test file or, if asked and the runner allows it, inside that file.
        """
        layout = self.layout
        suite = next((suite for suite in self.suites if beside and self._may_hold(suite, beside)), self.suites[0])
        beside = beside or next((path for path in layout.paths if layout.is_test_module(path, suite.runner)), None)
        planted = beside and suite.runner.failing_test(beside, re.sub(r"\W", "_", name), self._read(beside))
        if not beside or not planted:
            return None
        # A command that names its test files would not run a new one.
        is_named = beside in named_files([suite.test], suite.directory, layout.paths)
        path = beside if is_named or (inside and suite.runner.plants_inside) else planted[0]
        file = self.checkout.locate(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as opened:
            opened.write(f"\n{planted[1]}")
        return path

    async def relock(self) -> list[str]:
        """Takes over the lock files as set-up has rewritten them for today's manifests, and returns their paths."""
        await self.run(["true"])
        folder = self.checkout.folder / REWRITTEN
        paths = [str(file.relative_to(folder)) for file in sorted(folder.rglob("*")) if is_plain(file)]
        for path in paths:
            shutil.copyfile(folder / path, self.checkout.locate(path))
        return paths

    def _read(self, path: str) -> str:
        file = self.path / path
        return file.read_text(encoding="utf-8-sig", errors="replace") if is_plain(file) else ""

    def _may_hold(self, suite: Suite, test: TestResult | str) -> bool:
        path = test if isinstance(test, str) else test.file
        if path is None or len(self.suites) == 1:
            return True
        around = [each for each in self.suites if each.holds(path)]
        return suite in (
            [each for each in around if self.layout.is_test_module(path, each.runner)] or around or self.suites
        )


def working(installations: list[Installation]) -> list[Installation]:
    """Those whose set-up succeeded. Raises the first one's failure if there is none."""
    if installations[0].failure and all(installation.failure for installation in installations):
        raise installations[0].failure
    return [installation for installation in installations if not installation.failure]


def narrowed(job: Job, only: Sequence[TestResult | str]) -> Job:
    """The job for a selection, unless that holds a test whose file is unknown, or too many files."""
    files = {each if isinstance(each, str) else each.file or "" for each in only}
    if "" in files or len(files) > MOST_FILES_CHOSEN:
        return job
    tests = [each for each in only if isinstance(each, TestResult) and each.id != each.file]
    return job._replace(files=sorted(files), tests=tests if len(tests) == len(only) else [])
