"""The streams and key-value buckets that Rebut keeps on a NATS server."""

from dataclasses import dataclass

from nats.js import JetStreamContext
from nats.js.api import KeyValueConfig, RetentionPolicy, StreamConfig

DAY = 86_400
LEASES = "rebut-leases"
CANCELLED = "rebut-cancelled"


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    heartbeat: float = 5
    retry: float = 1
    """The wait before a second try. It doubles with each further one."""
    drain: float = 0
    """How long work in flight may take to finish when a service stops. What is left is handed back."""

    @property
    def silence(self) -> float:
        """After this long without a heartbeat, a worker counts as dead."""
        return 4 * self.heartbeat


def stream_of(subject: str) -> str:
    return f"rebut-{subject.split('.')[1]}"


async def declare(jetstream: JetStreamContext, timing: Timing) -> None:
    for kind, retention, max_age in [
        ("work", RetentionPolicy.WORK_QUEUE, None),
        ("inbox", RetentionPolicy.WORK_QUEUE, None),
        ("events", RetentionPolicy.LIMITS, 30 * DAY),
        ("dead", RetentionPolicy.LIMITS, 30 * DAY),
    ]:
        await jetstream.add_stream(
            StreamConfig(name=f"rebut-{kind}", subjects=[f"rebut.{kind}.>"], retention=retention, max_age=max_age)
        )
    await jetstream.create_key_value(KeyValueConfig(LEASES, ttl=timing.silence))
    await jetstream.create_key_value(KeyValueConfig(CANCELLED, ttl=30 * DAY))
