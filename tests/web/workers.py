"""Scripted workers behind the real orchestrator, which take a run from its start to its delivery."""

import asyncio

from rebut_schemas import results
from rebut_schemas.run import Hazard
from tests.orchestrator.world import World, draft, name_of

FIRST, SECOND = "Should negative numbers be allowed?", "May I delete the old table?"
HELD = results.DeliveryHeld(hazards=[Hazard(id="h", kind="protected-path", path="ci.yml", detail="")])


class Workers(World):
    """Answers as the stand-in world does. A request whose name is in `gates` waits for that."""

    def __init__(self):
        super().__init__(list_seats=lambda _: results.SeatsListed(seats=[]))
        self.script["resolve-references"] = lambda _: results.ReferencesResolved(references=[])
        self.gates, self.logs = {}, {}

    def hold(self, name):
        return self.gates.setdefault(name, asyncio.Event())

    def ask_twice(self):
        self.script["draft-spec"] = lambda request: draft(request, open_questions=[FIRST])
        self.script["revise-spec"] = lambda request: draft(request, open_questions=[SECOND] * (request.number == 2))

    async def handle(self, request):
        self.requests.append(request)
        if gate := self.gates.get(name_of(request)):
            await gate.wait()
        outcome = self.result(request).outcome
        return outcome.model_copy(update={"log": log}) if (log := self.logs.get(name_of(request))) else outcome
