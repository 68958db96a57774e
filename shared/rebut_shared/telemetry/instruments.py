"""Prometheus metrics, and one OpenTelemetry trace for each run.

A trace's id is made from its run's name. So every process finds the trace with no context handed on, and it holds
together across crashes, reissued work and days of waiting.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from prometheus_client import Counter, Gauge, Histogram
from pydantic import BaseModel

from rebut_schemas.commands import Command, StartRun
from rebut_schemas.events import CloudEvent
from rebut_schemas.results import Failed, Replied, Result
from rebut_schemas.work import Request, TakeTurn
from rebut_shared.telemetry.observer import Observer

SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 180, 600, 1800)

IN_FLIGHT = Gauge("rebut_messages_in_flight", "Messages being handled.", ["queue"])
HANDLED = Histogram("rebut_message_seconds", "Time to handle a message.", ["queue"], buckets=SECONDS)
DEAD = Counter("rebut_dead_letters", "Messages that were given up on.", ["queue"])
OUTCOMES = Counter("rebut_outcomes", "Requests carried out, by how they ended.", ["request", "outcome"])
EVENTS = Counter("rebut_events", "Public events.", ["type"])
TOKENS = Counter("rebut_tokens", "Tokens that models read and wrote.", ["role", "model", "direction"])
DOLLARS = Counter("rebut_dollars", "What turns cost, where the price is known.", ["role", "model"])


def ids_of(run: str) -> tuple[int, int]:
    """Derives the ids of a run's trace and of its root span."""
    digest = hashlib.sha256(run.encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])


class RootIds(RandomIdGenerator):
    def __init__(self, run: str) -> None:
        self._trace, self._span = ids_of(run)

    def generate_trace_id(self) -> int:
        return self._trace

    def generate_span_id(self) -> int:
        return self._span


class Instruments(Observer):
    def __init__(self, service: str) -> None:
        self._provider = TracerProvider(resource=Resource.create({"service.name": f"rebut-{service}"}))
        self._spans = None
        if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

            self._spans = BatchSpanProcessor(OTLPSpanExporter())
            self._provider.add_span_processor(self._spans)
            if service == "specialist":  # it adds spans of its own, for turns, model calls and tools
                trace.set_tracer_provider(self._provider)

    @contextmanager
    def handling(self, queue: str, message: BaseModel) -> Iterator[None]:
        with IN_FLIGHT.labels(queue).track_inprogress(), HANDLED.labels(queue).time(), self._span(queue, message):
            yield

    def finished(self, request: Request, result: Result) -> None:
        outcome, span = result.outcome, trace.get_current_span()
        OUTCOMES.labels(
            getattr(request, "type", ""), f"failed-{outcome.kind}" if isinstance(outcome, Failed) else outcome.type
        ).inc()
        if isinstance(outcome, Failed):
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", outcome.kind)
        if isinstance(request, TakeTurn) and isinstance(outcome, Replied | Failed) and outcome.model:
            TOKENS.labels(request.role, outcome.model, "input").inc(outcome.usage.input_tokens)
            TOKENS.labels(request.role, outcome.model, "output").inc(outcome.usage.output_tokens)
            if outcome.usage.dollars is not None or outcome.usage.known_dollars:
                DOLLARS.labels(request.role, outcome.model).inc(outcome.usage.known_dollars)

    def published(self, message: BaseModel) -> None:
        if isinstance(message, CloudEvent):
            EVENTS.labels(message.type).inc()

    def gave_up(self, queue: str) -> None:
        DEAD.labels(queue).inc()

    @contextmanager
    def _span(self, queue: str, message: BaseModel) -> Iterator[None]:
        if self._spans is None or not isinstance(message, Command | Request | Result):
            yield
            return
        name: str = getattr(message, "type", queue)
        attributes = {"rebut.run": message.run, "messaging.destination.name": queue, "messaging.message.id": message.id}
        if isinstance(message, StartRun):
            ids = RootIds(message.run)
            provider = TracerProvider(resource=self._provider.resource, id_generator=ids, shutdown_on_exit=False)
            provider.add_span_processor(self._spans)
            parent = Context()
        else:
            root = trace.SpanContext(*ids_of(message.run), True, trace.TraceFlags(trace.TraceFlags.SAMPLED))
            provider, parent = self._provider, trace.set_span_in_context(trace.NonRecordingSpan(root))
        with provider.get_tracer("rebut").start_as_current_span(name, parent, trace.SpanKind.CONSUMER, attributes):
            yield
