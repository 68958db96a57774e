"""A service's connection to the bus."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cache, partial
from typing import Any, Self, TypeVar

import structlog
from faststream.nats import NatsBroker, NatsMessage, NatsResponse
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from pydantic import BaseModel, TypeAdapter, ValidationError
from structlog.contextvars import bound_contextvars

from rebut_schemas import subjects
from rebut_schemas.base import Blob, Service
from rebut_schemas.commands import Command, Input
from rebut_schemas.events import CloudEvent
from rebut_schemas.results import Failed, Result
from rebut_schemas.work import Request
from rebut_shared.blobs import Blobs, Bucket
from rebut_shared.bus import topology
from rebut_shared.bus.queue import Poison, Queue
from rebut_shared.bus.topology import Timing
from rebut_shared.bus.worker import Flags, Handler, Leases, result_of
from rebut_shared.errors import Outage
from rebut_shared.settings import explain

log = structlog.get_logger()

Reply = TypeVar("Reply", bound=BaseModel)

MESSAGE_BYTES = 255 * 1024
"""With its headers, a message stays under 256 KiB. A larger body travels as a blob."""
BLOB_HEADER = "Rebut-Blob"
TIMEOUT = 10

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Bus:
    """Attach handlers first, then enter it."""

    def __init__(self, url: str, buckets: Callable[[str], Bucket], timing: Timing | None = None) -> None:
        self.blobs = Blobs(buckets("blobs"))
        self._buckets = buckets
        self._timing = timing or Timing()
        self._broker = NatsBroker(
            url.split(","), logger=None, graceful_timeout=None, max_reconnect_attempts=-1, serializer=None
        )
        self._queues: list[Queue] = []
        self._chores: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        self._client = await self._broker.connect()
        jetstream = self._client.jetstream(timeout=TIMEOUT)
        await topology.declare(jetstream, self._timing)
        self._leases = Leases(await jetstream.key_value(topology.LEASES), self._timing.heartbeat)
        self._flags = Flags(await jetstream.key_value(topology.CANCELLED))
        await self._broker.start()
        self._tasks = [asyncio.create_task(chore()) for chore in [self._flags.watch, *self._chores]]
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(queue.drain() for queue in self._queues))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._client.close()
        with suppress(Exception):  # it would drain the connection, which waits for pulls that are still open
            await self._broker.stop()

    # Receiving

    def work(
        self,
        service: Service,
        requests: Any,
        handler: Handler,
        role: str | None = None,
        concurrency: int = 4,
        paid: bool = False,
    ) -> None:
        """Serves a queue of requests from the orchestrator, and sends it their results."""
        results = self._buckets(f"results-{service}")

        async def handle(message: Msg) -> None:
            request: Request = await self._parse(message, requests)
            # A fresh copy of a request that is being worked on can be dropped: the first is still in the queue.
            wait = message.metadata.num_delivered > 1
            with bound_contextvars(run=request.run, turn=request.id):
                async with self._leases.hold(f"{service}.{request.id}", wait) as held:
                    if held:
                        await report(await result_of(request, handler, results, self._flags, paid))

        async def report(result: Result) -> None:
            await self.send(subjects.inbox(service), result)

        self._queue(service, subjects.work(service, role), handle, concurrency, report)

    def inbox(self, handler: Callable[[str, Input], Awaitable[None]], concurrency: int = 32) -> None:
        """Serves the orchestrator's inbox. The handler is also told which service wrote."""

        async def handle(message: Msg) -> None:
            await handler(message.subject.rpartition(".")[2], await self._parse(message, Input))

        self._queue("orchestrator", "rebut.inbox.*", handle, concurrency, partial(handler, "orchestrator"))

    def consume(self, subject: str, kind: Any, handler: Callable[[Any], Awaitable[None]], concurrency: int = 4) -> None:
        """Serves a queue whose messages get no result."""

        async def handle(message: Msg) -> None:
            await handler(await self._parse(message, kind))

        self._queue("delivery", subject, handle, concurrency)

    def answer(self, service: Service, queries: Any, handler: Callable[[Any], Awaitable[BaseModel]]) -> None:
        @self._broker.subscriber(subjects.query(service), queue=service, max_workers=8, decoder=lambda body: body)
        async def reply(message: NatsMessage) -> NatsResponse:
            body, headers = await self._pack(await handler(await self._parse(message.raw_message, queries)))
            return NatsResponse(body, headers=headers)

    def every(self, seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
        """Does a chore when the bus starts, and from then on at intervals."""

        async def repeat() -> None:
            while True:
                try:
                    await chore()
                except Exception:
                    log.exception("a chore failed; it will be tried again")
                await asyncio.sleep(seconds)

        self._chores.append(repeat)

    async def events(self, run: str) -> AsyncIterator[CloudEvent]:
        """A run's events from now on. Use `ListEvents` for those before."""
        subscription = await self._client.subscribe(f"rebut.events.{run}.>")
        try:
            async for message in subscription.messages:
                yield await self._parse(message, CloudEvent)
        finally:
            if not self._client.is_closed:
                await subscription.unsubscribe()

    # Sending

    async def send(self, subject: str, message: BaseModel, id: str | None = None) -> None:  # noqa: A002
        """Returns once the stream has stored it. For two minutes, the stream drops another with the same id."""
        body, headers = await self._pack(message)
        headers |= {"Nats-Msg-Id": id} if id else {}
        await self._broker.publish(body, subject, headers, stream=topology.stream_of(subject), timeout=TIMEOUT)

    async def tell(self, sender: Service, command: Command) -> None:
        await self.send(subjects.inbox(sender), command)

    async def ask(self, service: Service, query: BaseModel, kind: type[Reply]) -> Reply:
        body, headers = await self._pack(query)
        try:
            reply = await self._broker.request(body, subjects.query(service), headers, timeout=TIMEOUT)
        except (NoRespondersError, TimeoutError) as error:
            raise Outage(f"The {service} service does not answer.", "Check that it is running.") from error
        parsed: Reply = await self._parse(reply.raw_message, kind)
        return parsed

    async def cancel(self, run: str) -> None:
        await self._flags.cancel(run)

    async def is_cancelled(self, run: str) -> bool:
        return await self._flags.is_cancelled(run)

    # Plumbing

    def _queue(
        self,
        service: Service,
        subject: str,
        handle: Callable[[Msg], Awaitable[None]],
        concurrency: int,
        report: Callable[[Result], Awaitable[None]] | None = None,
    ) -> None:
        async def give_up(message: Msg, why: str) -> None:
            """Keeps the message as a dead letter and, if it still names its request, fails that."""
            dead = subjects.dead_letter(service)
            headers = {"Rebut-Subject": message.subject, "Rebut-Error": ascii(why)[:500]}
            await self._broker.publish(message.data, dead, headers, stream=topology.stream_of(dead), timeout=TIMEOUT)
            with suppress(Poison):
                request: Request = await self._parse(message, Request)
                failed = Failed(cause=f"The {service} service gave up: {why}", next_step=f"The message is on {dead}.")
                if report:
                    await report(Result(id=request.id, run=request.run, outcome=failed))

        self._queues.append(Queue(self._broker, subject, handle, give_up, concurrency, self._timing))

    async def _pack(self, message: BaseModel) -> tuple[bytes, dict[str, str]]:
        body = message.model_dump_json().encode()
        if len(body) > MESSAGE_BYTES:
            return (await self.blobs.put(body)).model_dump_json().encode(), {BLOB_HEADER: "true"}
        kind = "application/cloudevents+json" if isinstance(message, CloudEvent) else "application/json"
        return body, {"content-type": kind}

    async def _parse(self, message: Msg, kind: Any) -> Any:
        try:
            is_blob = BLOB_HEADER in (message.headers or {})
            body = await self.blobs.get(Blob.model_validate_json(message.data)) if is_blob else message.data
            return adapter(kind).validate_json(body)
        except ValidationError as error:
            raise Poison(f"the message is not valid ({explain(error):.300})") from None
