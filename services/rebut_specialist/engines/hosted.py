"""A model behind an HTTP API, in Rebut's tool loop."""

import asyncio
import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from rebut_schemas.budget import Allowance
from rebut_shared.errors import RebutError
from rebut_specialist.conversation import Conversation, ModelMessage, ToolResult, ToolSpec, UserMessage, shape
from rebut_specialist.engines.base import Assignment, pricing_note
from rebut_specialist.engines.calls import ModelCall
from rebut_specialist.engines.tool_loop import ToolLoop
from rebut_specialist.models.base import Body
from rebut_specialist.models.connection import Connection
from rebut_specialist.models.dialect import SHORTEST_LIMIT, Dialect
from rebut_specialist.models.errors import Rejection, SafetyRefusal
from rebut_specialist.models.prices import PriceList
from rebut_specialist.models.provider import Provider
from rebut_specialist.replies import Unusable, unfenced
from rebut_specialist.settings import Endpoint, SpecialistSettings
from rebut_specialist.turn.meter import Meter

UNPARSED = "The server could not read your answer as a call of one of your tools, so none of it was used."
ONCE_MORE = (
    "Your last answer was not used, because your server may have left out a part of this conversation. "
    "Nothing else has changed since then. Please go on from here, just as you would have done."
)
LOCAL_CONTEXTS = [2**power for power in range(11, 18)]
"""The sizes to which a local server cuts a prompt, without a word."""


class Hosted(ToolLoop):
    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        name, _, model = spec.partition(":")
        if not model:
            raise RebutError(f"{spec!r} does not say which model.", f"Write {name}:MODEL.")
        self.spec, self.provider = spec, Provider.find(spec, name, settings.endpoints.get(name, Endpoint()))
        self.prices = PriceList(self.provider.platform.seller, model, self.provider.base_url, settings.prices.get(spec))
        self.dialect = Dialect(self.provider, model, self.prices, self.provider.api(model))
        self.connection = Connection(self.provider)
        self._is_warm = False

    def warm(self) -> None:
        with suppress(RebutError):  # the first call will report it
            self.connection.load(self.dialect.api.sdk)
        self._is_warm = self.dialect.context > 0

    async def step(self, assignment: Assignment) -> ModelMessage:
        return await self._complete(
            assignment.conversation, assignment.meter, assignment.request.run, assignment.effort, assignment.last_resort
        )

    async def _complete(
        self, conversation: Conversation, meter: Meter, run: str, effort: str | None, patient: bool
    ) -> ModelMessage:
        if not self._is_warm:
            await asyncio.to_thread(self.warm)
        dialect, request = self.dialect, partial(self._request, conversation, run, effort)
        while True:
            writing = self._make_room(conversation)
            api, reading, author = dialect.api, conversation.tokens(), dialect.author
            call = ModelCall(self.connection, self.prices, meter, api, reading, writing, request, patient)
            try:
                completion = await call.make()
                if not (call.tokens and self._seems_cut(conversation, call.tokens.input, reading)):
                    break
                conversation.messages.append(UserMessage(ONCE_MORE))
            except Rejection as rejection:
                if "tool_use_failed" in rejection.words:
                    raise Unusable(UNPARSED) from None
                mended = (
                    (rejection.is_about_images and self._drop_images(conversation))
                    or dialect.learn(rejection, api, call.sent, conversation)
                    or (rejection.is_overflow and conversation.shed(reading // 2))
                    # A server that knows only text may say no more than that the request is malformed.
                    or (rejection.status in (400, 413, 415, 422) and self._drop_images(conversation))
                )
                if not mended:
                    raise self.provider.explain(rejection) from None
        if conversation.images:
            conversation.takes_images.setdefault(self.spec, True)
        if completion.refusal:
            raise SafetyRefusal(self.spec, completion.refusal)
        if call.tokens:
            conversation.calibrate(call.tokens.input)
        if completion.fault:
            raise Unusable(completion.fault)
        return replace(completion.message, author=author)

    def _drop_images(self, conversation: Conversation) -> bool:
        """For this turn only, since the fault may lie in one image. Tells whether any had been sent."""
        if not conversation.images or not conversation.takes_images.get(self.spec, True):
            return False
        conversation.takes_images[self.spec] = False
        return True

    def _request(self, conversation: Conversation, run: str, effort: str | None, limit: int) -> Body:
        if not conversation.takes_images.get(self.spec, True):
            conversation = replace(conversation, images=[])
        body = self.dialect.request(conversation, limit, user=hashlib.sha256(run.encode()).hexdigest()[:32])
        if effort := effort or self.provider.endpoint.effort:
            self.dialect.api.set_effort(body, effort)
        return body

    def _make_room(self, conversation: Conversation) -> int:
        """Drops old tool output if the context is filling, and says how much the next call may write."""
        context, output = self.dialect.context, self.dialect.output
        room = context - min(output, context // 4)
        if conversation.tokens() > room * 0.8:
            # Shedding spoils the provider's cache, so it is done seldom and thoroughly.
            unread = takewhile(lambda message: not isinstance(message, ModelMessage), reversed(conversation.messages))
            conversation.shed(room // 2, spare=len(list(unread)))
        if self.dialect.known_context:
            return min(output, max(context - conversation.tokens(), SHORTEST_LIMIT))
        return output

    def _seems_cut(self, conversation: Conversation, read: int, sent: int) -> bool:
        """A true count can fall on such a size by chance. Raises if it stays there for a prompt that is longer."""
        if self.provider.first_party or sent <= 1.25 * read or all(abs(read - size) > 8 for size in LOCAL_CONTEXTS):
            return False
        if conversation.messages[-1:] == [UserMessage(ONCE_MORE)]:
            raise RebutError(
                f"{self.spec} read only {read:,} tokens of a prompt of about {sent:,}, so its server cut it.",
                "Give the server a context of 32,000 or more (for Ollama, OLLAMA_CONTEXT_LENGTH), and resume the run.",
            )
        return True

    async def probe(self) -> str:
        conversation = Conversation(
            tools=[ToolSpec("read_word", "Returns the word.", shape())],
            system="You are being checked by `rebut doctor`.",
            context="There is a word that only the tool read_word knows.",
            instructions='Call read_word. Then reply with only this JSON: {"word": "<the word>"}',
            schema=shape(word={"type": "string"}),
        )
        ask = partial(self._complete, conversation, Meter(Allowance(tokens=40_000)), "doctor", None, False)
        try:
            message = await ask()
            if not message.calls:
                raise RebutError(f"{self.spec} answers, but did not call a tool.", "Name a model that supports tools.")
            results = [ToolResult(call.id, "quince") for call in message.calls]
            conversation.messages += [message, *results, UserMessage("Reply now.")]
            conversation.must_reply = True
            json.loads(unfenced((await ask()).text))["word"]
        except Unusable as fault:
            raise RebutError(
                f"{self.spec} gave an answer that could not be used.", f"It would be told: {fault}"
            ) from None
        except (ValueError, LookupError, TypeError):
            raise RebutError(
                f"{self.spec} calls tools, but did not keep to a schema.", "Name a model with structured output."
            ) from None
        return pricing_note(self.spec, self.prices)
