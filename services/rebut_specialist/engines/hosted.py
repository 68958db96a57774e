"""A model behind an HTTP API. The module that speaks its wire format is imported late, as the SDKs are slow to load."""

import asyncio
import importlib
import json
import os
import threading
from dataclasses import dataclass, field
from typing import Protocol

from opentelemetry import trace

from rebut_schemas.budget import Usage
from rebut_schemas.work import TakeTurn
from rebut_shared.errors import Outage, RebutError
from rebut_specialist.conversation import Conversation, Returned, Said, Told, ToolSpec, estimate_tokens
from rebut_specialist.engines.prices import PriceList, Tokens
from rebut_specialist.loop import Completion, ContextOverflow, ToolLoop
from rebut_specialist.settings import Endpoint, SpecialistSettings

OVERFLOW_WORDS = ("context_length", "context length", "context size", "context window", "prompt is too long")
NO_CREDIT_WORDS = ("credit balance", "usage limits")

tracer = trace.get_tracer("rebut.specialist")


@dataclass(frozen=True)
class Address:
    model: str
    base_url: str | None
    endpoint: Endpoint
    key: str = field(repr=False)


@dataclass
class Answer:
    said: Said
    tokens: Tokens | None
    stop_reason: str
    fault: str | None


class Rejection(Exception):
    """The server's last word, after the SDK's own tries. With no status, it could not be reached or understood."""

    def __init__(self, status: int | None, message: str) -> None:
        self.status, self.message = status, message


class Wire(Protocol):
    async def send(self, conversation: Conversation, limit: int) -> Answer: ...


class Hosted(ToolLoop):
    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        name, _, model = spec.partition(":")
        if not model:
            raise RebutError(f"{spec!r} does not say which model.", f"Write {name}:MODEL.")
        self.spec = spec
        self.endpoint = settings.endpoints.get(name, self.endpoint)
        self.engine = self.endpoint.engine or name
        # A provider's own variables are for that provider: its key must not reach an endpoint of another name.
        own = name == self.engine
        base_url = self.endpoint.base_url or (own and os.environ.get(f"{name.upper()}_BASE_URL")) or None
        if not own and not base_url:
            raise RebutError(f"The endpoint {name} has no address.", f"Set `base_url` under [endpoints.{name}].")
        if base_url and not base_url.startswith(("http://", "https://")):
            raise RebutError(f"The base URL of {name} is not a web address.", "Start it with http:// or https://.")
        self.key_variable = self.endpoint.key_variable or (f"{name.upper()}_API_KEY" if own else "")
        key = os.environ.get(self.key_variable, "").strip()
        if not key and (self.endpoint.key_variable or not base_url):
            raise RebutError(f"{spec} needs a key, and {self.key_variable} is not set.", "Set that variable.")
        if not (key.isascii() and key.isprintable()):
            raise RebutError(f"{self.key_variable} holds a character that no key has.", "Copy the key again.")
        self.address = Address(model, base_url, self.endpoint, key or "no-key")
        self.prices = PriceList(self.engine, model, base_url, settings.prices.get(spec))
        self._wire: Wire | None = None
        self._loading = threading.Lock()

    def warm(self) -> None:
        self._load()

    def _load(self) -> Wire:
        with self._loading:
            if self._wire is None:
                self.price(1, 1)
                self._wire = importlib.import_module(f"rebut_specialist.engines.{self.engine}").Client(self.address)
            return self._wire

    def price(self, reading: int, writing: int) -> float | None:
        written_to_cache = reading if self.engine == "anthropic" and self.endpoint.prompt_caching else 0
        return self.prices.of(Tokens(reading, writing, cache_write=written_to_cache))

    async def complete(self, conversation: Conversation, limit: int, request: TakeTurn | None = None) -> Completion:
        wire = self._wire or await asyncio.to_thread(self._load)
        attributes: dict[str, str | int] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": self.engine,
            "gen_ai.request.model": self.address.model,
            "gen_ai.request.max_tokens": limit,
        }
        name = f"chat {self.address.model}"
        with tracer.start_as_current_span(name, kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
            try:
                answer = await wire.send(conversation, limit)
            except Rejection as rejection:
                span.set_attribute("error.type", str(rejection.status or "connection"))
                raise self._explain(rejection) from None  # the cause may quote the key
            said = answer.said
            tokens = answer.tokens or Tokens(conversation.tokens(), estimate_tokens(said.text, str(said.calls)))
            span.set_attributes(
                {
                    "gen_ai.response.finish_reasons": [answer.stop_reason],
                    "gen_ai.usage.input_tokens": tokens.input,
                    "gen_ai.usage.output_tokens": tokens.output,
                    "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
                    "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,
                }
            )
        usage = Usage(
            calls=1,
            input_tokens=tokens.input,
            cached_tokens=tokens.cache_read,
            output_tokens=tokens.output,
            dollars=self.prices.of(tokens) if answer.tokens else None,
            estimated=answer.tokens is None,
        )
        return Completion(said, usage, answer.fault)

    def _explain(self, rejection: Rejection) -> RebutError:
        status, words = rejection.status, rejection.message.lower()
        detail = " ".join(rejection.message.replace(self.address.key, "[key]").split())[:300]
        if status in (401, 403):  # these quote a part of the key, which no replacing would find
            mend = f"Check {self.key_variable}" if self.key_variable else "Give the endpoint a `key_variable`"
            return Outage(f"{self.spec} refused the key (HTTP {status}).", f"{mend}, then resume the run.")
        if status is None:
            return Outage(f"{self.spec} gave no answer: {detail}", "Check its base URL, then resume the run.")
        if status == 413 or (status != 429 and any(word in words for word in OVERFLOW_WORDS)):
            return ContextOverflow()
        cause = f"{self.spec} answered HTTP {status}: {detail}"
        if status in (402, 408, 409, 429) or status >= 500 or any(word in words for word in NO_CREDIT_WORDS):
            return Outage(cause, "Resume the run when the provider is back, or name a fallback model.")
        return RebutError(cause, "Check the model's name and base URL. `rebut doctor` tries them.")

    async def probe(self) -> None:
        def shape(**properties: object) -> dict[str, object]:
            return {
                "type": "object",
                "properties": properties,
                "required": [*properties],
                "additionalProperties": False,
            }

        conversation = Conversation(
            tools=[ToolSpec("read_word", "Returns the word.", shape())],
            system="You are being checked by `rebut doctor`.",
            context="There is a word that only the tool read_word knows.",
            instructions='Call read_word. Then reply with only this JSON: {"word": "<the word>"}',
            schema=shape(word={"type": "string"}),
        )
        said = (await self.complete(conversation, 2000)).said
        if not said.calls:
            raise RebutError(f"{self.spec} answers, but did not call a tool.", "Name a model that supports tools.")
        conversation.messages += [said, *(Returned(call.id, "quince") for call in said.calls), Told("Reply now.")]
        conversation.must_reply = True
        try:
            json.loads((await self.complete(conversation, 2000)).said.text)["word"]
        except (ValueError, LookupError, TypeError):
            raise RebutError(
                f"{self.spec} calls tools, but did not keep to a schema.", "Name a model with structured output."
            ) from None
