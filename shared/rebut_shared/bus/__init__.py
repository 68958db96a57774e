"""NATS JetStream, as services see it: queues of work, the orchestrator's inbox, queries and public events."""

from rebut_shared.bus.bus import Bus

__all__ = ["Bus"]
