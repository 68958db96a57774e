"""A model in the tool loop, with a tool that needs no repository."""

from types import SimpleNamespace

import pytest

from rebut_schemas.budget import Allowance
from rebut_specialist.conversation import Conversation, ToolSpec, shape
from rebut_specialist.engines import calls
from rebut_specialist.engines.base import Assignment
from rebut_specialist.engines.choice import Engines
from rebut_specialist.models import APIS
from rebut_specialist.settings import SpecialistSettings
from rebut_specialist.turn.meter import Meter
from tests.support.models import ModelServer


class Talk:
    def __init__(self, server):
        self.server, self.asked = server, server.requests
        self.spec, self.endpoint, self.settings = "openai:mock", {}, {}
        self.conversation = Conversation(
            [ToolSpec("look", "Looks.", shape())], "Be brief.", "A shop.", "Look.", shape(word={"type": "string"})
        )
        self.meter = Meter(Allowance())

    def says(self, *answers):
        """These in order, and then the last for ever."""
        queue = list(answers)
        self.server.script = lambda _: queue.pop(0) if queue[1:] else queue[0]

    def engine(self):
        endpoints = {self.spec.partition(":")[0]: self.endpoint}
        return Engines(SpecialistSettings.load(endpoints=endpoints, **self.settings))[self.spec]

    async def answer(self, engine=None, **fields):
        async def use(call):
            return f"{call.name} saw {call.arguments}. " * 40

        request, toolbox = SimpleNamespace(run="run"), SimpleNamespace(use=use)
        assignment = Assignment(request, self.conversation, None, toolbox, self.meter, **fields)
        return await (engine or self.engine()).answer(assignment)


@pytest.fixture
def talk(monkeypatch):
    with ModelServer(None) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield Talk(server)


@pytest.fixture(params=APIS)
def api(request, talk):
    talk.spec, talk.endpoint = f"{APIS[request.param].sdk}:mock", {"api": request.param}
    return request.param


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, which are noted and not waited for."""
    noted, pause = [], calls._pause
    monkeypatch.setattr(calls, "_pause", lambda state: noted.append(pause(state)) or 0)
    return noted
