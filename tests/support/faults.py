"""Verifies one change many times over, with faults put into its executions.

Every result is a real one: an execution or a git command is made when it is first asked for, and replayed after that.
"""

import shutil
from collections import Counter
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import replace
from types import SimpleNamespace

from rebut_repo.project import Project
from rebut_repo.sandbox import Execution
from rebut_schemas.evidence import Declarations
from rebut_verifier.execution.executor import Executor
from rebut_verifier.verify import verify
from tests.support.parcels import SUITE, quick_settings
from tests.support.repos import make_repo, make_workspaces

TIMED_OUT, KILLED = Execution(137, b"", True, 600), Execution(137, b"", False, 1)
PLANTED = "plantedword"


def half(report, side):
    results = list(report.results.items())
    return replace(report, results=dict(results[side(len(results) // 2)]))


FAULTS = {
    "time-out": lambda report: replace(report, execution=TIMED_OUT),
    "kill": lambda report: replace(report, execution=KILLED, results={}, problem="It wrote no report."),
    "kill, half way": lambda report: replace(half(report, slice), execution=KILLED),
    "empty file": lambda report: replace(report, results={}, problem="The report is empty."),
    "empty report": lambda report: replace(report, results={}),
    "report without its end": lambda report: half(report, slice),
    "report without its start": lambda report: half(report, lambda middle: slice(middle + 1, None)),
}
CHECK_FAULTS = {"time-out": TIMED_OUT, "kill": KILLED}


def replayed(function):
    answers = {}

    async def ask(*args, **named):
        if (key := repr((args, named))) not in answers:
            answers[key] = await function(*args, **named)
        return copy(answers[key])

    return ask


class Rehearsal:
    @classmethod
    async def of(cls, folder, base, head, **declared):
        self = cls()
        self.declarations, self.workspaces = Declarations(**declared), make_workspaces(folder)
        self.workspace = await self.workspaces.snapshot(make_repo(folder / "repo", base, head), "main", "head")
        self.project = await Project.load(self.workspaces, self.workspace, quick_settings())
        for name in ("tree", "commit", "changes", "read_many", "files"):
            setattr(self.workspaces, name, replayed(getattr(self.workspaces, name)))
        self.execute = replayed(self.execute)
        self.inject(None)
        return self

    def inject(self, fault, where=None):
        """Puts the fault into one execution, or into all, from now on."""
        self.fault, self.where, self.executions = fault, where, []

    def executor(self):
        executor = Executor(self.project, self.workspaces, self.workspaces.blobs)
        executor.session = self.session
        return executor

    async def verify(self, **options):
        shutil.rmtree(self.workspaces.cache / "baselines", ignore_errors=True)
        return await verify(self.executor(), self.workspace, self.declarations, quick_settings(**options).verifier)

    def is_struck(self, *what):
        self.executions.append((what, Counter(each for each, _ in self.executions)[what]))
        return self.fault and self.where in (None, self.executions[-1])

    async def execute(self, workspace, command, only, plant, altered, manner=None):
        async with self.project.prepare(workspace) as session:
            for path, content in altered.items():
                session.checkout.locate(path).write_bytes(content)
            session.manner = manner or session.manner
            if plant:
                session.plant(plant, PLANTED)
            return await (session.run(command) if command else session.test(only))

    @asynccontextmanager
    async def session(self, workspace):
        planted, altered = {}, {}

        def plant(host, name, inside):
            planted.update(host=host or SUITE, name=name)
            return self.project.suites[0].runner.failing_test(host or SUITE, name, "")[0]

        def locate(path):
            return SimpleNamespace(write_bytes=lambda content: altered.update({path: content}))

        async def test(only, timeout, paths):
            name = planted.get("name", PLANTED)
            only = only and [each.replace(name, PLANTED) if isinstance(each, str) else each for each in only]
            only = only and [each if isinstance(each, str) else replace(each, message="") for each in only]
            report = await self.execute(workspace, None, only, planted.get("host"), altered, session.manner)
            results = [replace(each, id=each.id.replace(PLANTED, name)) for each in report.results.values()]
            report = replace(report, results={each.id: each for each in results})
            is_struck = self.is_struck("test", workspace.commit, repr(only), bool(planted))
            return {"only": FAULTS[self.fault](report) if is_struck else report}

        async def run(command, timeout, suite=None):
            done = await self.execute(workspace, command, None, None, {})
            return CHECK_FAULTS.get(self.fault, done) if self.is_struck("check", workspace.commit, command) else done

        nowhere = self.workspaces.cache / "no-checkout"
        checkout = SimpleNamespace(locate=locate, path=nowhere, home=nowhere, filled=0, workspace=workspace)
        session = SimpleNamespace(
            suites=self.project.suites, plant=plant, test_suites=test, run=run, checkout=checkout, refusals=lambda: ""
        )
        session.manner = None
        yield session
