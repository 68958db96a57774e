from collections.abc import Callable

from rebut_orchestrator.dispatcher import Dispatcher
from rebut_orchestrator.log import RunLog
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_schemas.queries import RunsQuery
from rebut_shared.bus import Bus
from rebut_shared.store import Store

SWEEP_SECONDS = 10


def attach(bus: Bus, settings: OrchestratorSettings, store: Store, owns: Callable[[str], bool] | None = None) -> None:
    """Connects the dispatcher to the bus. `owns` limits the sweep, where processes share a store but no bus."""
    dispatcher = Dispatcher(bus, RunLog(store), settings, owns or (lambda run: True))
    bus.inbox(dispatcher.receive)
    bus.answer("orchestrator", RunsQuery, dispatcher.answer)
    bus.every(min(SWEEP_SECONDS, settings.overdue_seconds), dispatcher.sweep)
