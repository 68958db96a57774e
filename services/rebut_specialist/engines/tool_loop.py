"""The tool loop, for engines that answer one call at a time."""

from abc import ABC, abstractmethod

from rebut_specialist.conversation import ModelMessage, ToolResult, UserMessage
from rebut_specialist.engines.base import Assignment

FEW_STEPS = 4
HURRY = f"You have {FEW_STEPS} steps left, and the last one must be your reply. Finish what matters most."
LAST_STEP = "This is your last step. Call no tool: reply now, with what you know, and say what you could not finish."


class ToolLoop(ABC):
    @abstractmethod
    async def step(self, assignment: Assignment) -> ModelMessage:
        """Makes one metered call. Raises Unusable if nothing that it said may be used."""

    async def answer(self, assignment: Assignment) -> ModelMessage:
        conversation, meter = assignment.conversation, assignment.meter
        messages = conversation.messages
        while True:
            if meter.steps_left == 1:
                conversation.must_reply = True
                messages.append(UserMessage(LAST_STEP))
            elif meter.steps_left == FEW_STEPS < meter.allowance.steps:
                messages.append(UserMessage(HURRY))

            message = await self.step(assignment)
            conversation.must_reply = False
            if not message.calls:
                return message
            messages.append(message)
            for call in message.calls:
                messages.append(ToolResult(call.id, await assignment.toolbox.use(call)))
