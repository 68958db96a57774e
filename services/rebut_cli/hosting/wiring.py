"""The composition root: the one place that knows every service, for local mode and for a cluster alike."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from rebut_schemas.base import Service
from rebut_shared.bus import Bus
from rebut_shared.settings import Settings
from rebut_shared.store import Store


@dataclass(frozen=True)
class Wiring:
    settings: str
    """The class in the service's `settings` module."""
    store: str | None = None


SERVICES: dict[Service, Wiring] = {
    "orchestrator": Wiring("OrchestratorSettings", store="runs"),
    "specialist": Wiring("SpecialistSettings"),
    "verifier": Wiring("VerifierSettings"),
    "priors": Wiring("PriorsSettings", store="priors"),
    "delivery": Wiring("DeliverySettings"),
    "context": Wiring("ContextSettings"),
    "gateway": Wiring("GatewaySettings"),
}
"""The gateway is not attached: it listens, through `rebut_gateway.app.serve`, once the bus has started."""


def settings_class(service: Service) -> type[Settings]:
    found: type[Settings] = getattr(import_module(f"rebut_{service}.settings"), SERVICES[service].settings)
    return found


def attach(
    service: Service, bus: Bus, stores: Callable[[str], Store], settings: Settings | None = None, **options: Any
) -> None:
    """Imports one service and connects it, by default with the operator's settings. `options` go to its `attach`."""
    if name := SERVICES[service].store:
        options["store"] = stores(name)
    import_module(f"rebut_{service}.app").attach(bus, settings or settings_class(service).load(), **options)
