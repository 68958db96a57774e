"""The composition root: the one place that knows every service, for local mode and for a cluster alike."""

from collections.abc import Callable, Mapping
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


def settings_class(service: Service) -> type[Settings]:
    found: type[Settings] = getattr(import_module(f"rebut_{service}.settings"), SERVICES[service].settings)
    return found


def attach(
    service: Service, bus: Bus, stores: Callable[[str], Store], flags: Mapping[str, Any] | None = None, **options: Any
) -> None:
    """Imports one service and connects it. `flags` override its settings, and `options` go to its own `attach`."""
    settings = settings_class(service).load(**(flags or {}))
    if name := SERVICES[service].store:
        options["store"] = stores(name)
    import_module(f"rebut_{service}.app").attach(bus, settings, **options)
