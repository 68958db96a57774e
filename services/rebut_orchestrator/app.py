from collections.abc import Callable

from pydantic import BaseModel

from rebut_orchestrator import sign_ins
from rebut_orchestrator.dispatcher import Dispatcher
from rebut_orchestrator.log import RunLog
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_schemas.queries import CheckSignIn, EndSignIn, RunsQuery
from rebut_shared.bus import Bus
from rebut_shared.store import Store

SWEEP_SECONDS = 10


def attach(bus: Bus, settings: OrchestratorSettings, store: Store, owns: Callable[[str], bool] | None = None) -> None:
    """Connects the dispatcher to the bus. `owns` limits the sweep, where processes share a store but no bus."""
    dispatcher = Dispatcher(bus, RunLog(store), settings, owns or (lambda run: True))

    async def answer(query: RunsQuery) -> BaseModel:
        if isinstance(query, CheckSignIn | EndSignIn):
            return await sign_ins.answer(store, query)
        return await dispatcher.answer(query)

    bus.inbox(dispatcher.receive)
    bus.answer("orchestrator", RunsQuery, answer)
    bus.every(min(SWEEP_SECONDS, settings.overdue_seconds), dispatcher.sweep)
