"""The tool loop, for engines that answer one call at a time."""

import json
from abc import ABC, abstractmethod
from dataclasses import replace

from rebut_specialist.conversation import Call, ModelMessage, ToolResult, UserMessage
from rebut_specialist.engines.base import Assignment
from rebut_specialist.replies import REPLY

FEW_STEPS = 4
HURRY = f"You have {FEW_STEPS} steps left, and the last one must be your reply. Finish what matters most."
LAST_STEP = "This is your last step. Call no tool: reply now, with what you know, and say what you could not finish."
TAKEN = "Received."
HELD = "Not taken, so that you see the other results first. Go on, or reply again."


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
            if reply := await _carry_out(message.calls, assignment):
                return replace(message, text=json.dumps(reply.arguments))


async def _carry_out(calls: list[Call], assignment: Assignment) -> Call | None:
    """Gives each call its result. Returns the reply among them, if the others left the model nothing to learn."""
    toolbox, conversation = assignment.toolbox, assignment.conversation
    is_offered = any(tool.name == REPLY for tool in conversation.tools)
    replies = [call for call in calls if call.name == REPLY and is_offered]
    outputs, stands = dict[str, str](), len(replies) == 1
    for call in calls:
        if call not in replies:
            outputs[call.id] = await toolbox.use(call)
            stands = stands and toolbox.succeeded
    conversation.messages += [ToolResult(call.id, outputs.get(call.id, TAKEN if stands else HELD)) for call in calls]
    return replies[0] if stands else None
