"""One metered call to a model, tried again while its failure may pass. The tool loop and the relay share it."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

import structlog
from opentelemetry import trace
from tenacity import AsyncRetrying, RetryCallState

from rebut_schemas.budget import Usage
from rebut_specialist.conversation import BYTES_PER_TOKEN
from rebut_specialist.models.base import Body, Completion, ModelApi, ResponseReader
from rebut_specialist.models.connection import Connection, events
from rebut_specialist.models.errors import MAY_BE_BILLED, Rejection
from rebut_specialist.models.prices import PriceList
from rebut_specialist.models.usage import Tokens
from rebut_specialist.turn.meter import Meter

PATIENT_RETRIES = 10
"""About two minutes, for a run that has nothing else to turn to."""
QUICK_RETRIES = 4
"""A few seconds, where another model can take over or the server has never answered."""
LONGEST_PAUSE = 20
LONGEST_RETRY_AFTER = 120
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

log = structlog.get_logger()
tracer = trace.get_tracer("rebut.specialist")


@dataclass
class ModelCall:
    connection: Connection
    prices: PriceList
    meter: Meter
    api: ModelApi
    reading: int
    """An estimate of the request's tokens."""
    writing: int
    request: Callable[[int], Body]
    """Makes the body, for the most that the meter lets it write."""
    patient: bool
    headers: Mapping[str, str] = field(default_factory=dict)
    listener: Callable[[str | None, str], Awaitable[None]] | None = None
    """Gets each event as it comes. Once it has one, the call cannot be tried again."""

    sent: Body = field(init=False, default_factory=dict)
    tokens: Tokens | None = field(init=False, default=None)
    """As the server counted them."""
    heard: bool = field(init=False, default=False)

    async def make(self) -> Completion:
        """Raises the last Rejection, or RebutError."""
        retrying = AsyncRetrying(retry=self._may_retry, wait=_pause, reraise=True)
        completion: Completion = await retrying(self._try)
        return completion

    def _may_retry(self, state: RetryCallState) -> bool:
        rejection = state.outcome and state.outcome.exception()
        if not isinstance(rejection, Rejection) or not rejection.may_pass or self.heard:
            return False
        retries = self.connection.provider.endpoint.retries
        if retries is None:
            retries = PATIENT_RETRIES if self.patient and self.connection.has_answered else QUICK_RETRIES
        longest = LONGEST_RETRY_AFTER if self.patient else LONGEST_PAUSE
        return state.attempt_number <= retries and (rejection.wait or 0) <= longest

    async def _try(self) -> Completion:
        limit = self.meter.admit(self.reading, self.writing, self.prices.most)
        self.sent, reader = self.request(limit), self.api.reader()
        most = Usage(input_tokens=self.reading, output_tokens=limit, dollars=self.prices.most(self.reading, limit))
        attributes: dict[str, str | int] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": self.connection.provider.engine,
            "gen_ai.request.model": self.prices.model,
            "gen_ai.request.max_tokens": limit,
        }
        await self.meter.begin(most)
        name = f"chat {self.prices.model}"
        with tracer.start_as_current_span(name, kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
            completion, billed = None, True  # so it stays if the turn is cancelled
            try:
                completion = await self._read(reader)
                span.set_attribute("gen_ai.response.finish_reasons", [completion.stop_reason])
                return completion
            except Exception as error:
                billed = isinstance(error, Rejection) and _may_be_billed(error, reader)
                span.set_attribute("error.type", str(getattr(error, "status", None) or "connection"))
                raise
            finally:
                usage = self._usage(reader, limit, completion, span) if billed else Usage()
                await self.meter.add(usage, step=completion is not None)

    async def _read(self, reader: ResponseReader) -> Completion:
        async with self.connection.post(self.api, self.sent, self.headers) as response:
            data = ""
            try:
                async for name, data in events(response):
                    if data.strip() == "[DONE]":
                        reader.finished |= bool(reader.written)
                    elif data:
                        event = json.loads(data)
                        reader.feed(event[0] if isinstance(event, list) else event)
                    if self.listener and (self.heard or not reader.error):
                        self.heard = True
                        await self.listener(name, data)
                if reader.error:
                    raise Rejection.in_body(reader.error)
                if not reader.finished:
                    raise Rejection(None, f"the response ended before its answer did, with {data[:200]!r}")
                return reader.completion()
            except MALFORMED:
                raise Rejection(None, f"this is not an answer of its API: {data[:200]!r}") from None

    def _usage(self, reader: ResponseReader, limit: int, completion: Completion | None, span: trace.Span) -> Usage:
        self.tokens = reader.tokens if completion else None
        tokens = reader.tokens or Tokens(self.reading, 0)
        if not self.tokens:
            said = f"{completion.message.text}{completion.message.calls}" if completion else ""
            written = min(max(reader.written, len(said)) // BYTES_PER_TOKEN, limit)
            tokens = Tokens(tokens.input, max(tokens.output, written), tokens.cache_read, tokens.cache_write)
        span.set_attributes(
            {
                "gen_ai.usage.input_tokens": tokens.input,
                "gen_ai.usage.output_tokens": tokens.output,
                "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
                "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,
            }
        )
        dollars, unreported = self.prices.of(tokens), bool(completion) and not self.tokens
        return Usage(
            calls=1,
            input_tokens=tokens.input,
            cached_tokens=tokens.cache_read,
            output_tokens=tokens.output,
            dollars=None if unreported else dollars,
            dollars_at_least=dollars if unreported else None,
            estimated=not self.tokens,
        )


def _may_be_billed(rejection: Rejection, reader: ResponseReader) -> bool:
    if rejection.status is None:
        return rejection.sent
    return rejection.status in MAY_BE_BILLED or bool(reader.written or reader.tokens)


def _pause(state: RetryCallState) -> float:
    """Backs off, and does so too, if less, where a server keeps asking for a short wait."""
    rejection = state.outcome and state.outcome.exception()
    assert isinstance(rejection, Rejection)
    backoff = min(2.0 ** (state.attempt_number - 2), LONGEST_PAUSE)
    pause = backoff if rejection.wait is None else max(rejection.wait, backoff / 4)
    if pause > 1:
        log.warning("waiting for a model's provider", status=rejection.status, seconds=round(pause))
    return pause
