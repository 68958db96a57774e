"""A real repository, sandbox and SDK around a scripted model."""

import itertools

import pytest

from rebut_schemas.budget import Allowance
from rebut_schemas.issue import Issue
from rebut_schemas.work import Brief, TakeTurn
from rebut_specialist.engines.choice import Engines
from rebut_specialist.repo_guide import RepoGuides
from rebut_specialist.settings import SpecialistSettings
from rebut_specialist.turn.attempt import take_turn
from tests.support.models import ModelServer
from tests.support.repos import make_repo, make_workspaces

FILES = {
    "rebut.toml": 'setup = ""\ntest = "sh tests/run.sh > {junit}"\n',
    "pyproject.toml": '[project]\nname = "shop"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "shop/prices.py": "def total(prices):\n    return sum(prices) + 1\n",
    "tests/test_prices.py": "def test_total():\n    assert total([]) == 0\n",
    "tests/run.sh": """grep -q '+ 1' shop/prices.py && failure='<failure message="1 is not 0"/>'
echo "<testsuite><testcase classname='prices' name='test_total'>$failure</testcase></testsuite>"
""",
}


class Stage:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.workspaces = make_workspaces(folder)
        self.workspace = None
        self.settings = {"model": "openai:mock"}
        self.guides = RepoGuides(self.workspaces, self.engines().settings)
        self.numbers = itertools.count(1)

    @property
    def asked(self):
        return self.server.requests

    async def repo(self, files=None, change=None):
        repo = make_repo(self.folder / f"repo{next(self.numbers)}", FILES | (files or {}), change)
        self.workspace = await self.workspaces.snapshot(repo, "main", "head" if change else None)
        return repo

    def says(self, *answers):
        """These in order, and then the last for ever."""
        queue = list(answers)
        self.server.script = lambda _: queue.pop(0) if queue[1:] else queue[0]

    async def guide(self):
        return await self.guides.of(self.workspace)

    def engines(self):
        return Engines(SpecialistSettings.load(cache=self.folder / "cache", **self.settings))

    async def request(self, role, task, allowance=None, number=1, **brief):
        if not self.workspace:
            await self.repo()
        played = (await self.guide()).role(role)
        facts = {
            "phase": played.phases[-1],
            "round": 1,
            "issue": Issue(title="Totals", text="Totals are one too high."),
        }
        return TakeTurn(
            id=f"turn-{next(self.numbers)}",
            run="run",
            role=role,
            side=played.side,
            task=task,
            number=number,
            workspace=self.workspace,
            brief=Brief(**facts | brief),
            allowance=allowance or Allowance(),
        )

    async def turn(self, role="implementer", task="implement", allowance=None, engines=None, **brief):
        request = await self.request(role, task, allowance, **brief)
        return await take_turn(request, await self.guide(), self.workspaces, engines or self.engines())

    async def use(self, *calls, role="implementer", task="implement", **brief):
        """What each tool call returned, and the turn's outcome."""
        self.says(*calls, {"summary": "Done.", "tried": [], "objections": [], "notes": [], "validations": []})
        start = len(self.asked)
        outcome = await self.turn(role, task, **brief)
        return [asked.last for asked in self.asked[start + 1 : start + 1 + len(calls)]], outcome


@pytest.fixture
def stage(tmp_path, monkeypatch):
    with ModelServer(None) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield Stage(tmp_path, server)


@pytest.fixture(params=["openai", "anthropic"])
def wire(request, stage):
    stage.settings["model"] = f"{request.param}:mock"
    return request.param
