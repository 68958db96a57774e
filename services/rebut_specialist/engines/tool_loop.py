"""The tool loop, for engines that answer one call at a time."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import takewhile

from rebut_schemas.budget import Usage
from rebut_schemas.work import TakeTurn
from rebut_shared.errors import RebutError
from rebut_specialist.conversation import Conversation, ModelMessage, ToolResult, UserMessage
from rebut_specialist.engines.base import Assignment, Unusable
from rebut_specialist.settings import Endpoint

FEW_STEPS = 4
HURRY = f"You have {FEW_STEPS} steps left, and the last one must be your reply. Finish what matters most."
LAST_STEP = "This is your last step. Call no tool: reply now, with what you know, and say what you could not finish."

CUT_OFF = "Your answer was cut off at the output limit, so none of it was used. Say less, or write in smaller pieces."
REFUSED = "Your answer was a refusal. If the task cannot rightly be done, say why in the reply's summary."
BAD_ARGUMENTS = "A tool call's arguments were not one whole JSON object, so none of that answer's calls was made."


@dataclass
class Completion:
    said: ModelMessage
    usage: Usage
    fault: str | None = None
    """Why nothing that was said may be used."""


class ContextOverflow(RebutError):
    def __init__(self) -> None:
        super().__init__(
            "The prompt does not fit the model's context, even without old tool output.",
            "Name a model with a larger context, or shorten the issue.",
        )


class ToolLoop(ABC):
    endpoint = Endpoint()

    @abstractmethod
    async def complete(self, conversation: Conversation, limit: int, request: TakeTurn) -> Completion:
        """One call, which writes at most `limit` tokens."""

    @abstractmethod
    def price(self, reading: int, writing: int) -> float | None:
        """The most that a call of this size costs."""

    async def answer(self, assignment: Assignment) -> str:
        conversation, meter = assignment.conversation, assignment.meter
        messages = conversation.messages
        while True:
            if meter.steps_left == 1:
                conversation.must_reply = True
                messages.append(UserMessage(LAST_STEP))
            elif meter.steps_left == FEW_STEPS and meter.usage.calls:
                messages.append(UserMessage(HURRY))

            completion = await self._call(assignment)
            await meter.add(completion.usage)
            conversation.must_reply = False
            if completion.fault:
                raise Unusable(completion.fault)

            if not completion.said.calls:
                return completion.said.text
            messages.append(completion.said)
            for call in completion.said.calls:
                messages.append(ToolResult(call.id, await assignment.toolbox.use(call)))

    async def _call(self, assignment: Assignment) -> Completion:
        conversation = assignment.conversation
        writing = min(self.endpoint.output_tokens, self.endpoint.context_tokens // 4)
        room = self.endpoint.context_tokens - writing
        if conversation.tokens() > room * 0.8:
            # Shedding spoils the provider's cache, so it is done seldom and thoroughly.
            unread = takewhile(lambda message: not isinstance(message, ModelMessage), reversed(conversation.messages))
            conversation.shed(room // 2, spare=len(list(unread)))
        while True:
            reading = conversation.tokens()
            limit = assignment.meter.admit(reading, writing, self.price)
            most = Usage(
                calls=1, input_tokens=reading, output_tokens=limit, dollars=self.price(reading, limit), estimated=True
            )
            await assignment.meter.begin(most)
            try:
                return await self.complete(conversation, limit, assignment.request)
            except ContextOverflow:
                if not conversation.shed(reading // 2):
                    raise
            except asyncio.CancelledError:  # the provider may finish the call all the same, and bill it
                await assignment.meter.add(most, step=False)
                raise
