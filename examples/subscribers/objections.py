"""Prints every objection, verdict and delivery, from the oldest that is kept, and then follows live.

NATS_URL=nats://subscriber:PASSWORD@HOST:4222 python objections.py
"""

import asyncio
import os

import nats

from rebut_schemas.events import CloudEvent, ObjectionRaised, RunDelivered, VerdictReached

WANTED = {"objection-raised", "verdict-reached", "run-delivered"}


async def main() -> None:
    connection = await nats.connect(os.environ["NATS_URL"])
    events = await connection.jetstream().subscribe("rebut.events.>", stream="rebut-events", ordered_consumer=True)
    seen = set()  # after a crash an event may be published twice
    async for message in events.messages:
        if message.subject.rpartition(".")[2] not in WANTED:  # a later release may add types
            continue
        if "Rebut-Blob" in message.headers:
            print(f"{message.subject} is too large for the bus; the HTTP API has it", flush=True)
            continue
        event = CloudEvent.model_validate_json(message.data)
        if (event.run, event.sequence) in seen:
            continue
        seen.add((event.run, event.sequence))
        match event.data:
            case ObjectionRaised(objection=objection):
                print(f"{event.run} objection {objection.id} from {objection.role}", flush=True)
            case VerdictReached(evidence=evidence):
                print(f"{event.run} verdict {evidence.verdict}", flush=True)
            case RunDelivered(pull_request=pull_request):
                print(f"{event.run} delivered {pull_request.url or pull_request.branch}", flush=True)


asyncio.run(main())
