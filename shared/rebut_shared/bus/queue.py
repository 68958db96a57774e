"""A durable queue. This is the one place that acknowledges, sends heartbeats, retries, gives up and drains."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import structlog
from faststream import AckPolicy
from faststream.nats import JStream, NatsBroker, NatsMessage, PullSub
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from rebut_shared.bus.retry import cancellable, retry_outages
from rebut_shared.bus.topology import Timing, consumer, consumer_of, stream_of
from rebut_shared.errors import Outage
from rebut_shared.releases import LaterRelease

log = structlog.get_logger()

TRIES = 5
"""How often a handler may raise on one message."""
DELIVERIES = 25
"""How often a message may be delivered at all, since one that kills its process never raises."""
OUTAGE_SECONDS = 600
"""How long one delivery waits for an outage to pass. An outage is no fault of the message, so it is not a try."""


class Poison(Exception):
    """A message that no further try can help."""


@asynccontextmanager
async def beating(beat: Callable[[], Awaitable[object]], interval: float) -> AsyncIterator[None]:
    async def keep_beating() -> None:
        while True:
            with suppress(NatsError, TimeoutError):  # the next beat may get through
                await asyncio.sleep(interval)
                async with asyncio.timeout(interval):
                    await cancellable(beat)

    task = asyncio.create_task(keep_beating())
    try:
        yield
    finally:
        task.cancel()


class Queue:
    def __init__(
        self,
        broker: NatsBroker,
        subject: str,
        handle: Callable[[Msg], Awaitable[None]],
        give_up: Callable[[Msg, str], Awaitable[None]],
        concurrency: int,
        timing: Timing,
        reply_prefix: str,
    ) -> None:
        self.subject = subject
        self._handle, self._give_up, self._concurrency, self._timing = handle, give_up, concurrency, timing
        self._in_flight: set[asyncio.Task[None]] = set()
        self._subscriber = broker.subscriber(
            subject,
            stream=JStream(stream_of(subject), declare=False),
            durable=consumer_of(subject),
            config=consumer(subject, timing),
            pull_sub=PullSub(batch_size=1),
            ack_policy=AckPolicy.MANUAL,
            inbox_prefix=f"{reply_prefix}.".encode(),
            no_reply=True,
            decoder=lambda message: message,
        )
        self._subscriber(self._take)

    async def drain(self) -> None:
        await self._subscriber.stop()
        if self._in_flight and self._timing.drain:
            await asyncio.wait(self._in_flight, timeout=self._timing.drain)
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

    async def _take(self, message: NatsMessage) -> None:
        """Starts on a message, and returns when there is room for another: none may be held without a heartbeat."""
        task = asyncio.create_task(self._settle(message.raw_message))
        self._in_flight.add(task)
        task.add_done_callback(self._release)
        while len(self._in_flight) >= self._concurrency:
            await asyncio.wait(self._in_flight, return_when=asyncio.FIRST_COMPLETED)

    def _release(self, task: asyncio.Task[None]) -> None:
        self._in_flight.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("could not settle a message; it will come again", error=repr(error))

    async def _settle(self, message: Msg) -> None:
        delivery = message.metadata.num_delivered
        try:
            if delivery > DELIVERIES:
                raise Poison(f"it was delivered {DELIVERIES} times and never finished")
            async with beating(message.in_progress, self._timing.heartbeat):
                await retry_outages(lambda: self._handle(message), OUTAGE_SECONDS, longest_pause=30)
        except asyncio.CancelledError:
            await message.nak()
            raise
        except Outage:
            await message.nak(delay=self._timing.retry)
            return
        except Exception as error:
            if isinstance(error, LaterRelease) and delivery < DELIVERIES:  # some eighty minutes in all
                log.warning("left to a newer replica", subject=message.subject, why=error.cause)
                await message.nak(delay=self._timing.retry * delivery**2)
                return
            log.exception("a handler failed", subject=message.subject, delivery=delivery)
            if delivery < TRIES and not isinstance(error, Poison):
                await message.nak(delay=self._timing.retry * 2 ** (delivery - 1))
                return
            await self._give_up(message, str(error) if isinstance(error, Poison) else f"{error!r:.300}")
        await message.ack()
