"""Connects the verifier to the bus."""

from importlib import import_module

from rebut_schemas.work import VerifierRequest
from rebut_shared.bus import Bus
from rebut_verifier.handlers import Verifier
from rebut_verifier.settings import VerifierSettings


def attach(bus: Bus, settings: VerifierSettings) -> None:
    bus.reserve.folders.append(settings.cache)
    bus.ahead.append(lambda: import_module("rebut_verifier.judging"))
    verifier = Verifier(settings, bus.blobs)
    bus.work("verifier", VerifierRequest, verifier.handle, concurrency=settings.verifier.concurrency)
