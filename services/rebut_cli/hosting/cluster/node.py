"""One process of a cluster. Each service and role in it has a connection of its own, under its own NATS user."""

import asyncio
import math
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import nats
import structlog
from nats.aio.client import Client
from nats.errors import Error as NatsError
from structlog.contextvars import bind_contextvars

from rebut_cli.hosting import wiring
from rebut_cli.hosting.cluster.expiry import expire
from rebut_cli.hosting.cluster.probes import probes
from rebut_cli.hosting.cluster.settings import NOTIFIER, ROLES, ClusterSettings, what_to_check
from rebut_cli.settings import settings_class
from rebut_repo.cache import clean_cache
from rebut_schemas.base import Service
from rebut_shared.bus.access import Access
from rebut_shared.bus.cluster import ClusterBus
from rebut_shared.bus.relay import relay
from rebut_shared.bus.retry import log_trouble, retry_outages
from rebut_shared.bus.topology import Timing
from rebut_shared.errors import RebutError
from rebut_shared.store import Store
from rebut_shared.telemetry.instruments import Instruments
from rebut_shared.telemetry.logs import configure_logging

log = structlog.get_logger()

EXPIRY_SECONDS = 3600
RELAY_RETRY_SECONDS = 10
GATEWAY_PATIENCE = 8
"""Someone waits for the gateway's answer. The other services wait for NATS as long as it takes."""


class Node:
    def __init__(self, names: list[str]) -> None:
        known = [*wiring.SERVICES, NOTIFIER, *ROLES]
        if unknown := [name for name in names if name not in known]:
            raise RebutError(f"There is no service or role {unknown[0]}.", f"Choose from {', '.join(known)}.")
        self._notifies = NOTIFIER in names
        self._roles = [role for role in ROLES if role in names or "specialist" in names]
        self._services = [name for name in wiring.SERVICES if name in names or (name == "specialist" and self._roles)]
        self._settings = ClusterSettings.load()
        self._started: dict[str, Sequence[ClusterBus | Client]] = {}
        self._stopping = asyncio.Event()

    async def run(self) -> None:
        configure_logging(json=True, level=self._settings.serve.log_level)
        tasks = {str(service): asyncio.create_task(self._serve(service)) for service in self._services}
        if self._notifies:
            tasks[NOTIFIER] = asyncio.create_task(self._notify())

        def stop() -> None:
            log.info("stopping")
            self._stopping.set()
            for service in tasks.keys() - self._started:
                tasks[service].cancel()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        with probes(self._settings.serve.host, self._settings.serve.port, self._is_ready):
            done, _ = await asyncio.wait(tasks.values(), return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            if not task.cancelled():
                task.result()

    def _is_ready(self) -> bool:
        connected = [buses for buses in list(self._started.values()) if all(bus.is_connected for bus in buses)]
        return len(connected) == len(self._services) + self._notifies and not self._stopping.is_set()

    async def _serve(self, service: Service) -> None:
        bind_contextvars(service=service)
        users, observer = self._roles if service == "specialist" else [service], Instruments(service)
        buses = {user: self._bus(user, observer) for user in users}
        settings = settings_class(service).load()
        async with AsyncExitStack() as stack:
            if service != "gateway":
                await self._attach(service, buses, settings, stack)
            for user, bus in buses.items():
                try:
                    await stack.enter_async_context(bus)
                except NatsError as error:
                    raise RebutError(f"Cannot use NATS ({error}).", what_to_check(self._access(user))) from error
            if service == "gateway":
                await stack.enter_async_context(import_module("rebut_gateway.app").serve(buses[service], settings))
            self._started[service] = list(buses.values())
            log.info("ready")
            await self._stopping.wait()
            if service == "specialist":  # together, or one role would go on taking turns while another drains
                await asyncio.gather(*(bus.drain() for bus in buses.values()))

    async def _notify(self) -> None:
        from rebut_notifier.settings import NotifierSettings
        from rebut_notifier.subscriber import Notifier

        bind_contextvars(service=NOTIFIER)
        settings, url = NotifierSettings.load().notifier, self._settings.nats.subscribers.get(NOTIFIER)
        if not settings.addresses:
            raise RebutError("The notifier has nobody to tell.", "Set REBUT_NOTIFIER__ADDRESSES__NAME.")
        if not url:
            raise RebutError("The notifier needs its copy of the events.", "Set REBUT_NATS__SUBSCRIBERS__NOTIFIER.")
        notifier = Notifier(settings, drain_seconds=self._settings.serve.drain_seconds)
        options = self._settings.nats.access(url.get_secret_value(), NOTIFIER).options()
        client = await nats.connect(**options, max_reconnect_attempts=-1, error_cb=log_trouble)
        async with client, notifier.on(client):
            self._started[NOTIFIER] = [client]
            log.info("ready")
            await self._stopping.wait()

    def _access(self, user: str) -> Access:
        return self._settings.nats.access(self._settings.url("nats"), user)

    def _bus(self, user: str, observer: Instruments) -> ClusterBus:
        serve = self._settings.serve
        patience = GATEWAY_PATIENCE if user == "gateway" else math.inf
        timing = Timing(heartbeat=serve.heartbeat_seconds, drain=serve.drain_seconds, patience=patience)
        return ClusterBus(self._access(user), timing, observer, self._settings.nats.replicas, ROLES)

    async def _attach(
        self, service: Service, buses: dict[str, ClusterBus], settings: Any, stack: AsyncExitStack
    ) -> None:
        bus = next(iter(buses.values()))
        stores: dict[str, Store] = {}
        if name := wiring.STORES.get(service):
            from rebut_shared.store.mongo import MongoStore

            stores[name] = await retry_outages(partial(MongoStore.open, self._settings.url("mongodb"), name), math.inf)
            stack.push_async_callback(stores[name].close)
        options = {}
        if service == "specialist":
            from rebut_specialist.engines.choice import check_models

            check_models(settings, self._roles)  # so that a bad rollout stops here, and not in the middle of a run
            options["roles"] = buses
        wiring.attach(service, bus, stores.__getitem__, settings, **options)
        if service == "orchestrator":
            keep = timedelta(days=self._settings.serve.keep_days)
            bus.every(EXPIRY_SECONDS, lambda: expire(bus, stores["runs"], keep))
            size = self._settings.nats.subscriber_mib * 2**20
            for access in self._settings.nats.relays():
                bus.every(RELAY_RETRY_SECONDS, partial(relay, bus, access, round(keep.total_seconds()), size))
        if service in ("specialist", "verifier", "delivery"):
            bus.every(EXPIRY_SECONDS, lambda: _clean_cache(settings.cache))


async def _clean_cache(cache: Path) -> None:
    await asyncio.to_thread(clean_cache, cache)
