"""Follows the events for each receiver with a durable consumer of its own, so that one that is down delays no other."""

import asyncio
import math
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Self

import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig, ConsumerInfo, DeliverPolicy
from nats.js.errors import NotFoundError
from pydantic import ValidationError

from rebut_notifier.notices import KINDS, Happening, notice_of
from rebut_notifier.receivers import Receiver
from rebut_notifier.settings import Notifications
from rebut_shared.bus.queue import beating
from rebut_shared.bus.retry import retry_outages
from rebut_shared.bus.topology import DAY, EVENTS
from rebut_shared.errors import Outage

log = structlog.get_logger()

TRIES = 13
"""The pause between them doubles from one second, so the last comes after 68 minutes."""
HEARTBEAT_SECONDS = 5
IDLE_SECONDS = 10


class Notifier:
    """A context in which notices are sent. Making one refuses an address that cannot work."""

    def __init__(self, settings: Notifications, since: datetime | None = None, drain_seconds: float = 0) -> None:
        """It passes over events from before `since` or, without that, from before it first followed this stream."""
        self._receivers = [Receiver(name, address) for name, address in settings.addresses.items()]
        self._page = str(settings.page) if settings.page else None
        self._since, self._drain_seconds = since, drain_seconds
        self._failing: set[str] = set()
        self._sending: set[asyncio.Task[None]] = set()

    def on(self, client: Client) -> Self:
        self._jetstream = client.jetstream()
        return self

    async def __aenter__(self) -> Self:
        for receiver in self._receivers:
            await retry_outages(partial(self._consumer, receiver), math.inf)
        self._tasks = [asyncio.create_task(self._keep_following(receiver)) for receiver in self._receivers]
        return self

    async def __aexit__(self, *_: object) -> None:
        while running := [task for task in self._tasks if task.cancel()]:  # nats-py can swallow a cancellation
            await asyncio.wait(running, timeout=1)
        if self._sending:
            await asyncio.wait(self._sending, timeout=self._drain_seconds)
        for task in self._sending:
            task.cancel()

    async def catch_up(self, seconds: float) -> list[str]:
        """Waits until all is sent, except to receivers that have failed twice. Names those that still lack a notice."""

        async def behind() -> list[str]:
            consumers = {receiver.name: await self._consumer(receiver) for receiver in self._receivers}
            return [name for name, consumer in consumers.items() if consumer.num_pending or consumer.num_ack_pending]

        deadline = asyncio.get_running_loop().time() + seconds
        while set(names := await behind()) - self._failing and asyncio.get_running_loop().time() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return names

    async def _consumer(self, receiver: Receiver) -> ConsumerInfo:
        name = f"notifier-{receiver.name}"
        with suppress(NotFoundError):
            known: ConsumerInfo = await self._jetstream.consumer_info(EVENTS, name)
            return known
        start = DeliverPolicy.ALL if self._since else DeliverPolicy.NEW
        config = ConsumerConfig(
            durable_name=name, deliver_policy=start, ack_wait=4 * HEARTBEAT_SECONDS, inactive_threshold=30 * DAY
        )
        return await self._jetstream.add_consumer(EVENTS, config)

    async def _keep_following(self, receiver: Receiver) -> None:
        while True:
            try:
                await retry_outages(partial(self._follow, receiver), math.inf)
            except Exception:
                log.exception("could not follow the events; it will be tried again", to=receiver.name)
                await asyncio.sleep(IDLE_SECONDS)

    async def _follow(self, receiver: Receiver) -> None:
        """Returns if the stream was lost. Old events fill the next, and are passed over as older than its consumer."""
        consumer = await self._consumer(receiver)
        subscription = await self._jetstream.pull_subscribe_bind(consumer.name, EVENTS)
        try:
            while True:
                try:
                    [message] = await subscription.fetch(1, IDLE_SECONDS)
                except TimeoutError:
                    if (await self._consumer(receiver)).created != consumer.created:
                        return
                    continue
                task = asyncio.create_task(self._settle(receiver, message, self._since or consumer.created))
                self._sending.add(task)
                task.add_done_callback(self._sending.discard)
                await asyncio.shield(task)  # a notice that is cut off would be sent again
        finally:
            await subscription.unsubscribe()

    async def _settle(self, receiver: Receiver, message: Msg, since: datetime) -> None:
        event = _read(message)
        notice = event and event.time >= since and notice_of(event, self._page)
        if not (event and notice):
            await message.ack()
            return
        try:
            async with beating(message.in_progress, HEARTBEAT_SECONDS):
                if await self._is_first_copy(message, event):
                    await receiver.send(notice)
            self._failing.discard(receiver.name)
        except Outage as error:
            tries = message.metadata.num_delivered
            news = "could not notify" if tries < TRIES else "gave up on a notice"
            log.warning(news, to=receiver.name, run=event.run, cause=error.cause, tries=tries)
            if tries > 1:
                self._failing.add(receiver.name)
            if tries < TRIES:
                await message.nak(delay=2 ** (tries - 1))
                return
        await message.ack_sync()

    async def _is_first_copy(self, message: Msg, event: Happening) -> bool:
        """After a crash, an event may be in the stream twice. The stream itself says so, to every replica alike."""
        config = ConsumerConfig(inactive_threshold=IDLE_SECONDS)
        alike = await self._jetstream.pull_subscribe(message.subject, stream=EVENTS, config=config)
        try:
            while True:
                [other] = await alike.fetch(1, IDLE_SECONDS)
                if other.metadata.sequence.stream >= message.metadata.sequence.stream:
                    return True
                if (earlier := _read(other)) and earlier.id == event.id:
                    return False
        finally:
            await alike.unsubscribe()


def _read(message: Msg) -> Happening | None:
    if message.subject.rpartition(".")[2] in KINDS:
        with suppress(ValidationError):
            return Happening.model_validate_json(message.data)
    return None
