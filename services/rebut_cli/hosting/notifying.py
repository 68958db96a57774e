"""The notifier in local mode, where it subscribes to a bus that ends with its process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime

import nats
import structlog

from rebut_notifier.settings import NotifierSettings
from rebut_shared.bus import Bus
from rebut_shared.bus.retry import log_trouble
from rebut_shared.bus.topology import INBOXES, stream_of

log = structlog.get_logger()

PARTING_SECONDS = 10


@asynccontextmanager
async def notifying(bus: Bus, url: str) -> AsyncIterator[None]:
    """Starts the bus and, if there are addresses, the notifier. Unless it is interrupted, it ends once all is sent."""
    settings = NotifierSettings.load().notifier
    if not settings.addresses:
        async with bus:
            yield
        return
    from rebut_notifier.subscriber import Notifier

    notifier = Notifier(settings, since=datetime.now().astimezone())
    async with bus, await nats.connect(url, error_cb=log_trouble) as client, notifier.on(client):
        yield
        # A step is stored before its events are published, and its input leaves the inbox after that.
        with suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                while (await bus.jetstream.stream_info(stream_of(INBOXES))).state.messages:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
        for name in await notifier.catch_up(PARTING_SECONDS):
            log.warning(f"A notice was not sent. Check notifier.addresses.{name}.")
