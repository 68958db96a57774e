"""Connects the reading of references to the bus."""

from rebut_context.references import Resolver
from rebut_context.settings import ContextSettings
from rebut_schemas.results import Outcome
from rebut_schemas.work import ResolveReferences
from rebut_shared.bus import Bus


def attach(bus: Bus, settings: ContextSettings) -> None:
    async def work(request: ResolveReferences) -> Outcome:
        return await Resolver(settings.context, bus.blobs).resolve(request)

    bus.work("context", ResolveReferences, work, concurrency=4)
