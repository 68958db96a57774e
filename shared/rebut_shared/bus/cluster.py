"""The bus as one service or role of a cluster sees it: under its own user, with blobs in the object store."""

import math
from collections.abc import Iterable
from typing import get_args

from nats.js.errors import NotFoundError

from rebut_schemas import subjects
from rebut_schemas.base import Service
from rebut_shared.bus import topology
from rebut_shared.bus.access import Access
from rebut_shared.bus.bus import Bus
from rebut_shared.bus.objects import ObjectBucket
from rebut_shared.bus.topology import Timing
from rebut_shared.errors import Outage
from rebut_shared.telemetry.observer import Observer

WORKERS: list[Service] = [service for service in get_args(Service) if service not in ("orchestrator", "gateway")]
BUCKETS = ["blobs", *(f"results-{service}" for service in WORKERS)]


def reply_prefix(user: str) -> str:
    """The prefix of a user's reply subjects. Each has its own, so that none reads or forges another's."""
    return f"_REPLY.{user}"


def queues(roles: Iterable[str]) -> list[str]:
    return [
        topology.INBOXES,
        subjects.WEBHOOKS,
        *(subjects.work(service) for service in WORKERS if service != "specialist"),
        *(subjects.work("specialist", role) for role in roles),
    ]


class ClusterBus(Bus):
    """Only the orchestrator may declare anything. The other services wait until it has."""

    START_PATIENCE = math.inf
    """Nobody waits for an answer yet, so even the gateway sits out an election that begins while it starts."""

    def __init__(
        self,
        access: Access,
        timing: Timing,
        observer: Observer | None = None,
        replicas: int = 1,
        roles: Iterable[str] = (),
    ) -> None:
        def bucket(name: str) -> ObjectBucket:
            owner = access.user if name == "results-specialist" else None
            return ObjectBucket(lambda: self.jetstream, name, timing.patience, owner)

        super().__init__(
            access.url,
            bucket,
            timing,
            observer,
            name=f"rebut-{access.user}",
            reply_prefix=reply_prefix(access.user),
            ping_interval=max(1, round(timing.heartbeat)),  # a node that is lost closes no connection
            max_outstanding_pings=3,
            reconnect_time_wait=1,
            security=access.security(),
        )
        self.user, self._replicas, self._roles = access.user, replicas, list(roles)

    async def _declare(self) -> None:
        await self._starting(self._lay_out if self.user == "orchestrator" else self._find_layout)

    async def _lay_out(self) -> None:
        for stream in [*map(topology.objects, BUCKETS), *topology.streams(self._timing)]:
            await topology.declare(self.jetstream, stream.evolve(num_replicas=self._replicas))
        # Every role's, since an autoscaler can wake a role only if its consumer exists.
        for subject in queues(self._roles):
            await self.jetstream.add_consumer(topology.stream_of(subject), topology.consumer(subject, self._timing))

    async def _find_layout(self) -> None:
        try:
            await self.jetstream.key_value(topology.CANCELLED)  # the last stream to be declared
            for subject in (queue.subject for queue in self._queues):
                await self.jetstream.consumer_info(topology.stream_of(subject), topology.consumer_of(subject))
        except NotFoundError as error:
            raise Outage("The orchestrator has not made the queues yet.", "Check that it has started.") from error
