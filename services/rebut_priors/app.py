"""Connects the priors to the bus."""

from rebut_priors.memory import Memory
from rebut_priors.settings import PriorsSettings
from rebut_schemas.queries import ForgetPriors, PriorPage, PriorsQuery
from rebut_schemas.results import Done, Outcome, PriorsRecalled
from rebut_schemas.work import PriorsRequest, RecallPriors
from rebut_shared.bus import Bus
from rebut_shared.store import Store


def attach(bus: Bus, settings: PriorsSettings, store: Store) -> None:
    memory = Memory(store)

    async def work(request: PriorsRequest) -> Outcome:
        if isinstance(request, RecallPriors):
            return PriorsRecalled(priors=await memory.recall(request.repo))
        await memory.learn(request.state)
        return Done()

    async def answer(query: PriorsQuery) -> PriorPage:
        if isinstance(query, ForgetPriors):
            return PriorPage(priors=await memory.forget(query.repo, query.id))
        return PriorPage(priors=await memory.recall(query.repo))

    bus.work("priors", PriorsRequest, work, concurrency=4)
    bus.answer("priors", PriorsQuery, answer)
