"""The streams, consumers and buckets that Rebut keeps on a NATS server."""

from collections.abc import Awaitable
from dataclasses import dataclass

from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, RawStreamMsg, RetentionPolicy, StreamConfig
from nats.js.errors import BadRequestError, NotFoundError

DAY = 86_400
LEASES = "rebut-leases"
CANCELLED = "rebut-cancelled"
EVENTS = "rebut-events"
INBOXES = "rebut.inbox.*"

NO_SUCH_MESSAGE = 10037
STREAM_DIFFERS = 10058


@dataclass(frozen=True)
class Timing:
    """The bus's intervals and time limits, in seconds."""

    heartbeat: float = 5
    retry: float = 1
    """The wait before a second try. It doubles with each further one."""
    drain: float = 0
    """How long work in flight may take to finish when a service stops. What is left is handed back."""
    patience: float = 10
    """How long to wait for NATS to come back."""

    @property
    def silence(self) -> float:
        """After this long without a heartbeat, a worker counts as dead."""
        return 4 * self.heartbeat


def stream_of(subject: str) -> str:
    return f"rebut-{subject.split('.')[1]}"


def consumer_of(subject: str) -> str:
    return subject.removesuffix(".*").replace(".", "-")


def consumer(subject: str, timing: Timing) -> ConsumerConfig:
    return ConsumerConfig(
        durable_name=consumer_of(subject),
        filter_subject=subject,
        ack_policy=AckPolicy.EXPLICIT,
        ack_wait=timing.silence,
    )


def streams(timing: Timing) -> list[StreamConfig]:
    """The streams to declare. Events have no age limit, because only the store knows whose run is unfinished."""
    return [
        StreamConfig(name="rebut-work", subjects=["rebut.work.>"], retention=RetentionPolicy.WORK_QUEUE),
        StreamConfig(name="rebut-inbox", subjects=["rebut.inbox.>"], retention=RetentionPolicy.WORK_QUEUE),
        StreamConfig(name=EVENTS, subjects=["rebut.events.>"]),
        StreamConfig(name="rebut-dead", subjects=["rebut.dead.>"], max_age=30 * DAY),
        _key_values(LEASES, timing.silence),
        _key_values(CANCELLED, 30 * DAY),
    ]


# Buckets are declared as plain streams, without the roll-ups that would let any writer empty them.


def _key_values(bucket: str, seconds: float) -> StreamConfig:
    return StreamConfig(
        name=f"KV_{bucket}",
        subjects=[f"$KV.{bucket}.>"],
        max_msgs_per_subject=1,
        max_age=seconds,
        duplicate_window=min(seconds, 120),
    )


def objects(bucket: str) -> StreamConfig:
    subjects = [f"$O.{bucket}.C.>", f"$O.{bucket}.M.>"]
    return StreamConfig(name=f"OBJ_{bucket}", subjects=subjects, discard=DiscardPolicy.NEW)


async def declare(jetstream: JetStreamContext, stream: StreamConfig) -> None:
    try:
        await jetstream.add_stream(stream)
    except BadRequestError as error:
        if error.err_code != STREAM_DIFFERS:
            raise
        await jetstream.update_stream(stream)


async def found(lookup: Awaitable[RawStreamMsg]) -> RawStreamMsg | None:
    """Awaits a message, or None if there is none. A stream that is missing for a moment still raises."""
    try:
        return await lookup
    except NotFoundError as error:
        if error.err_code != NO_SUCH_MESSAGE:
            raise
        return None
