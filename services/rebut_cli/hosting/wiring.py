"""The composition root: the one place that knows every service, for local mode and for a cluster alike."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, get_args

from rebut_cli.settings import settings_class
from rebut_schemas.base import Service
from rebut_shared.bus import Bus
from rebut_shared.settings import Settings
from rebut_shared.store import Store

SERVICES: tuple[Service, ...] = get_args(Service)
"""The gateway is not attached: it listens, through `rebut_gateway.app.serve`, once the bus has started."""
STORES: dict[Service, str] = {"orchestrator": "runs", "priors": "priors"}


def attach(
    service: Service, bus: Bus, stores: Callable[[str], Store], settings: Settings | None = None, **options: Any
) -> None:
    """Imports one service and connects it, by default with the operator's settings. `options` go to its `attach`."""
    if service in STORES:
        options["store"] = stores(STORES[service])
    import_module(f"rebut_{service}.app").attach(bus, settings or settings_class(service).load(), **options)
