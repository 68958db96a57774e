"""Local mode: every service in this process, on a bus of its own that dies with it."""

import asyncio
import gc
import os
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path

from rebut_cli.hosting import cleaning, wiring
from rebut_cli.hosting.home import Home
from rebut_cli.settings import Flags, settings_class
from rebut_schemas.base import Service
from rebut_shared.bus import Bus
from rebut_shared.bus.server import local_server
from rebut_shared.disk import require_room
from rebut_shared.errors import RebutError
from rebut_shared.settings import Settings
from rebut_specialist.engines.choice import check_models
from rebut_specialist.recording import Recording
from rebut_specialist.settings import SpecialistSettings

ALL: tuple[Service, ...] = ("specialist", "orchestrator", "verifier", "delivery", "context", "priors")
BOOKKEEPING: tuple[Service, ...] = ("orchestrator", "delivery", "priors")
"""Enough to end a run and tell its thread. It needs no model and no sandbox."""


async def host(
    home: Home, flags: Flags, owns: Callable[[str], bool], services: tuple[Service, ...] = ALL, needs_model: bool = True
) -> tuple[Bus, str]:
    """Gives a bus with the services attached, not yet started, and its address. Refuses settings that cannot work."""
    folders = [home.path, Path(tempfile.gettempdir())]
    if services == ALL:
        require_room(*folders)
    server = asyncio.create_task(home.enter_async_context(local_server()))
    try:
        settings = await asyncio.to_thread(lambda: {service: _load(service, flags) for service in services})
    finally:
        url = await server
    bus = Bus(url, home.bucket)
    bus.reserve.folders += folders
    bus.every(cleaning.CHECK_SECONDS, lambda: cleaning.clean_when_due(home))
    for service, own in settings.items():
        options = {"owns": owns} if service == "orchestrator" else {}
        wiring.attach(service, bus, home.store, own, **options)
        if isinstance(own, SpecialistSettings) and needs_model:
            if own.record:
                _check_recording(own.record)
            check_models(own)
    _keep_imports()
    return bus, url


@cache
def _keep_imports() -> None:
    """Hides them from the garbage collector, which takes a tenth of a second to look through them."""
    gc.freeze()


def _load(service: Service, flags: Flags) -> Settings:
    import_module(f"rebut_{service}.app")
    return specialist_settings(flags) if service == "specialist" else settings_class(service).load(**flags)


def _check_recording(path: Path) -> None:
    """Refuses a file that cannot be recorded to, before the first turn is paid for."""
    if path.exists():
        Recording.read(path)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise RebutError(f"Cannot record to {path}.", "Name a file in a folder that you can write.")


def specialist_settings(flags: Flags) -> SpecialistSettings:
    settings = SpecialistSettings.load(**flags)
    # Whoever asks for recorded replies expects no bill, whatever models the operator's file gives to single roles.
    if flags.get("model", "").startswith("replay:") and "challenger_model" not in flags:
        return settings.only(flags["model"])
    return settings
