"""A model behind an HTTP API. The module that speaks its wire format is imported late, as the SDKs are slow to load."""

import asyncio
import importlib
import json
import threading
from dataclasses import dataclass
from typing import Protocol

from rebut_schemas.work import TakeTurn
from rebut_shared.errors import RebutError
from rebut_specialist.conversation import (
    Conversation,
    ModelMessage,
    ToolResult,
    ToolSpec,
    UserMessage,
    estimate_tokens,
    shape,
)
from rebut_specialist.engines.tool_loop import Completion, ToolLoop
from rebut_specialist.models.prices import PriceList, Tokens
from rebut_specialist.models.provider import Provider, account
from rebut_specialist.settings import SpecialistSettings


@dataclass
class Answer:
    said: ModelMessage
    tokens: Tokens | None
    stop_reason: str
    fault: str | None


class Wire(Protocol):
    async def send(self, conversation: Conversation, limit: int) -> Answer: ...


class Hosted(ToolLoop):
    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        name, _, model = spec.partition(":")
        if not model:
            raise RebutError(f"{spec!r} does not say which model.", f"Write {name}:MODEL.")
        self.spec, self.model = spec, model
        self.endpoint = settings.endpoints.get(name, self.endpoint)
        self.provider = Provider.find(spec, name, self.endpoint)
        self.prices = PriceList(self.provider.engine, model, self.provider.base_url, settings.prices.get(spec))
        self._wire: Wire | None = None
        self._loading = threading.Lock()

    def warm(self) -> None:
        self._load()

    def _load(self) -> Wire:
        with self._loading:
            if self._wire is None:
                self.price(1, 1)
                module = importlib.import_module(f"rebut_specialist.engines.{self.provider.engine}")
                self._wire = module.Client(self.provider, self.model)
            return self._wire

    def price(self, reading: int, writing: int) -> float | None:
        return self.prices.most(reading, writing)

    async def complete(self, conversation: Conversation, limit: int, request: TakeTurn | None = None) -> Completion:
        wire = self._wire or await asyncio.to_thread(self._load)
        with self.provider.call(self.model, limit) as span:
            answer = await wire.send(conversation, limit)
            said = answer.said
            tokens = answer.tokens or Tokens(conversation.tokens(), estimate_tokens(said.text, str(said.calls)))
            span.set_attribute("gen_ai.response.finish_reasons", [answer.stop_reason])
            usage = account(span, tokens, self.prices.of(tokens) if answer.tokens else None, answer.tokens is None)
        return Completion(said, usage, answer.fault)

    async def probe(self) -> None:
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
        conversation.messages += [
            said,
            *(ToolResult(call.id, "quince") for call in said.calls),
            UserMessage("Reply now."),
        ]
        conversation.must_reply = True
        try:
            json.loads((await self.complete(conversation, 2000)).said.text)["word"]
        except (ValueError, LookupError, TypeError):
            raise RebutError(
                f"{self.spec} calls tools, but did not keep to a schema.", "Name a model with structured output."
            ) from None
