"""A service's connection to the bus."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Self, TypeVar

import structlog
from faststream.nats import NatsBroker, NatsMessage, NatsResponse
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import BaseModel, ValidationError
from structlog.contextvars import bound_contextvars

from rebut_schemas import subjects
from rebut_schemas.base import Service
from rebut_schemas.commands import Command, Input
from rebut_schemas.events import CloudEvent
from rebut_schemas.results import Failed, Outcome, Result
from rebut_schemas.work import Request, TakeTurn
from rebut_shared.blobs import BlobLost, Blobs, Bucket
from rebut_shared.bus import topology
from rebut_shared.bus.queue import Queue
from rebut_shared.bus.retry import log_trouble, retry_outages
from rebut_shared.bus.topology import Timing
from rebut_shared.bus.wire import pack, unpack
from rebut_shared.bus.worker import Flags, Handler, Lease, Leases, Spending, result_of
from rebut_shared.disk import WATCH_SECONDS, Reserve, outage_if_full
from rebut_shared.errors import Outage
from rebut_shared.idle import Step, work_ahead
from rebut_shared.masking import mask_record
from rebut_shared.releases import LaterRelease
from rebut_shared.tasks import side_by_side
from rebut_shared.telemetry.observer import Observer

log = structlog.get_logger()

Reply = TypeVar("Reply", bound=BaseModel)

STORE_SECONDS = 5
QUERY_SECONDS = 10
QUERY_TRIES = 20
"""NATS picks a replica at random, and during an upgrade only some can read what the newer ones wrote."""
TOO_NEW_HEADER = "Rebut-Too-New"


class Bus:
    """Queues, queries and events over one connection. Attach handlers first, then enter it."""

    START_PATIENCE: float = 10

    user: str | None = None
    """In a cluster, the service or role that it speaks for."""

    def __init__(
        self,
        url: str,
        buckets: Callable[[str], Bucket],
        timing: Timing | None = None,
        observer: Observer | None = None,
        reply_prefix: str = "_INBOX",
        **connection: Any,
    ) -> None:
        self.blobs = Blobs(buckets("blobs"))
        self._buckets, self._timing, self._observer = buckets, timing or Timing(), observer or Observer()
        self._broker = NatsBroker(
            url.split(","),
            logger=None,
            graceful_timeout=None,
            serializer=None,
            max_reconnect_attempts=-1,
            error_cb=log_trouble,
            inbox_prefix=reply_prefix,
            **connection,
        )
        self._client, self._reply_prefix = Client(), reply_prefix
        self.reserve = Reserve()
        """A service adds the folders that it writes to."""
        self.ahead: list[Step] = []
        """A service adds what it would otherwise do on first use. Each step holds up the process, so it is short."""
        self._queues: list[Queue] = []
        self._periodic: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected

    async def __aenter__(self) -> Self:
        self._client = await self._broker.connect()
        self.jetstream = self._client.jetstream(timeout=STORE_SECONDS)
        await self._declare()
        self._leases = Leases(await self._starting(self.jetstream.key_value, topology.LEASES), self._timing)
        self._flags = Flags(await self._starting(self.jetstream.key_value, topology.CANCELLED), self._timing)
        await self._client.subscribe(f"$KV.{topology.CANCELLED}.>", cb=self._flags.overhear)
        await side_by_side(*(self._starting(subscriber.start) for subscriber in self._broker.subscribers))
        await self._starting(self._client.flush)
        self.every(self._timing.silence, self._flags.check)
        if self.reserve.folders:
            self.every(WATCH_SECONDS, self.reserve.watch)
        self._tasks = [asyncio.create_task(job()) for job in self._periodic]
        self._tasks.append(asyncio.create_task(work_ahead(self.ahead)))
        return self

    async def drain(self) -> None:
        """Takes no more work, and finishes or hands back what it has."""
        queues, self._queues = self._queues, []
        await asyncio.gather(*(queue.drain() for queue in queues))

    async def __aexit__(self, *_: object) -> None:
        await self.drain()
        while running := [task for task in self._tasks if task.cancel()]:  # nats-py can swallow a cancellation
            await asyncio.wait(running, timeout=1)
        self.reserve.close()
        with suppress(OSError):  # the server may be gone already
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
        results, sender = self._buckets(f"results-{service}"), self.user or service

        async def work(request: Request) -> Outcome:
            if not request.outlives_cancel:  # a report of the stop must still go out
                self.reserve.take()
            with outage_if_full():
                return await handler(request)

        async def handle(message: Msg, request: Request) -> None:
            # A fresh copy of a request that is being worked on can be dropped: the first is still in the queue.
            is_again = message.metadata.num_delivered > 1
            if is_again and paid:  # if only NATS was down, the first worker lives, and is about to renew its lease
                await asyncio.sleep(1.5 * self._timing.heartbeat)
            async with self._leases.hold(f"{sender}.{request.id}", wait=is_again) as held:
                if held:
                    spending = self.spending_of(request) if paid and isinstance(request, TakeTurn) else None
                    result = await result_of(request, work, results, self._flags, spending, self._observer)
                    await report(message, result)

        async def report(_: Msg, result: Result) -> None:
            await self.send(subjects.inbox(sender), result)

        self._queue(service, subjects.work(service, role), requests, handle, concurrency, report)

    def spending_of(self, turn: TakeTurn) -> Spending:
        return Spending(self._buckets("results-specialist"), turn, self.reserve)

    def inbox(self, handler: Callable[[str, Input], Awaitable[None]], concurrency: int = 32) -> None:
        """Serves the orchestrator's inbox. The handler is also told which service or role wrote."""

        async def handle(message: Msg, received: Input) -> None:
            await handler(message.subject.rpartition(".")[2], received)

        self._queue("orchestrator", topology.INBOXES, Input, handle, concurrency, handle)

    def consume(self, subject: str, kind: Any, handler: Callable[[Any], Awaitable[None]], concurrency: int = 4) -> None:
        """Serves a queue whose messages get no result."""
        self._queue("delivery", subject, kind, lambda _, received: handler(received), concurrency)

    def answer(self, service: Service, queries: Any, handler: Callable[[Any], Awaitable[BaseModel]]) -> None:
        @self._broker.subscriber(subjects.query(service), queue=service, max_workers=8, decoder=lambda body: body)
        async def reply(message: NatsMessage) -> NatsResponse:
            try:
                answer = await handler(await unpack(message.raw_message, queries, self.blobs))
            except LaterRelease as error:
                return NatsResponse(b"", headers={TOO_NEW_HEADER: error.cause})
            except Exception:
                log.exception("could not answer a query")
                raise
            body, headers = await pack(answer, self.blobs)
            return NatsResponse(body, headers=headers)

    def every(self, seconds: float, job: Callable[[], Awaitable[None]]) -> None:
        """Runs a job when the bus starts, and from then on at intervals."""

        async def repeat() -> None:
            while True:
                try:
                    await job()
                except Exception:
                    log.exception("a periodic job failed; it will be tried again")
                await asyncio.sleep(seconds)

        self._periodic.append(repeat)

    async def events(self, run: str) -> AsyncIterator[CloudEvent]:
        """A run's events from now on. Use `ListEvents` for those before."""
        subscription = await self._client.subscribe(f"rebut.events.{run}.>")
        try:
            async for message in subscription.messages:
                with suppress(LaterRelease):
                    yield await unpack(message, CloudEvent, self.blobs)
        finally:
            if not self._client.is_closed:
                await subscription.unsubscribe()

    # Sending

    async def send(self, subject: str, message: BaseModel, id: str | None = None) -> None:  # noqa: A002
        """Publishes a message durably. For two minutes, the stream drops another with the same id."""
        body, headers = await pack(message, self.blobs)
        if await self._publish(subject, body, headers | ({"Nats-Msg-Id": id} if id else {})):
            self._observer.published(message)

    async def tell(self, sender: Service, command: Command) -> None:
        await self.send(subjects.inbox(sender), mask_record(command))

    async def ask(self, service: Service, query: BaseModel, kind: type[Reply]) -> Reply:
        body, headers = await pack(query, self.blobs)
        try:
            for _ in range(QUERY_TRIES):
                reply = await self._broker.request(body, subjects.query(service), headers, timeout=QUERY_SECONDS)
                if TOO_NEW_HEADER not in reply.headers:
                    parsed: Reply = await unpack(reply.raw_message, kind, self.blobs)
                    return parsed
        except (NatsError, TimeoutError) as error:
            next_step = "Check that it is running, and that NATS and its store are up."
            raise Outage(f"The {service} service does not answer.", next_step) from error
        except LaterRelease as error:
            raise Outage(error.cause, error.next_step) from error
        raise Outage(reply.headers[TOO_NEW_HEADER], f"Upgrade the {service} service.")

    async def cancel(self, run: str) -> None:
        await self._flags.cancel(run)

    async def is_cancelled(self, run: str) -> bool:
        return await self._flags.is_cancelled(run)

    @asynccontextmanager
    async def exclusive(self, key: str) -> AsyncIterator[Lease]:
        """Holds a lock on `key` among this service's replicas."""
        async with self._leases.hold(f"{self.user or 'local'}.exclusive.{key}", wait=True) as lease:
            assert lease
            yield lease

    # Plumbing

    async def _starting(self, action: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
        return await retry_outages(partial(action, *arguments), self.START_PATIENCE)

    async def _declare(self) -> None:
        streams = topology.streams(self._timing)
        await side_by_side(*(self._starting(topology.declare, self.jetstream, stream) for stream in streams))

    def _queue(
        self,
        service: Service,
        subject: str,
        kind: Any,
        handle: Callable[[Msg, Any], Awaitable[None]],
        concurrency: int,
        report: Callable[[Msg, Result], Awaitable[None]] | None = None,
    ) -> None:
        async def receive(message: Msg) -> None:
            try:
                received = await unpack(message, kind, self.blobs)
            except BlobLost as loss:
                await pass_over(message, loss)
                return
            names = {"run": received.run, "turn": received.id} if hasattr(received, "run") else {}
            with bound_contextvars(**names), self._observer.handling(subject, received):
                await handle(message, received)
                log.info("handled", queue=subject, type=getattr(received, "type", None))

        async def pass_over(message: Msg, loss: BlobLost) -> None:
            """A request is asked for anew. A result is stored, and comes again when its request is overdue."""
            headers = {"Rebut-Subject": message.subject, "Rebut-Error": loss.cause}
            await self._publish(subjects.dead_letter(service), message.data, headers)
            if report and service != "orchestrator":
                request = Request.model_validate_json(message.data)
                await report(message, Result(id=request.id, run=request.run, outcome=loss.as_outcome()))

        async def give_up(message: Msg, why: str) -> None:
            """Keeps the message as a dead letter and, if it still names its request, fails that."""
            dead = subjects.dead_letter(service)
            await self._publish(dead, message.data, {"Rebut-Subject": message.subject, "Rebut-Error": ascii(why)[:500]})
            self._observer.gave_up(subject)
            with suppress(ValidationError):
                request = Request.model_validate_json(message.data)
                failed = Failed(cause=f"The {service} service gave up: {why}", next_step=f"The message is on {dead}.")
                if report:
                    await report(message, Result(id=request.id, run=request.run, outcome=failed))

        self._queues.append(
            Queue(self._broker, subject, receive, give_up, concurrency, self._timing, self._reply_prefix)
        )

    async def _publish(self, subject: str, body: bytes, headers: dict[str, str]) -> bool:
        """Publishes, and says whether the message was new to the stream."""
        stream = topology.stream_of(subject)
        receipt = await retry_outages(
            lambda: self._broker.publish(body, subject, headers, stream=stream, timeout=STORE_SECONDS),
            self._timing.patience,
        )
        return not receipt.duplicate
