"""Serves a recording's replies again. Tools and tests really execute."""

import json
from pathlib import Path

from rebut_schemas.budget import Usage
from rebut_shared.errors import RebutError
from rebut_specialist.conversation import ModelMessage, UserMessage, estimate_tokens
from rebut_specialist.engines.base import Assignment
from rebut_specialist.engines.tool_loop import ToolLoop
from rebut_specialist.recording import Recording
from rebut_specialist.settings import SpecialistSettings
from rebut_specialist.turn.meter import SHORTEST_REPLY


class Replay(ToolLoop):
    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        self.path = Path(spec.partition(":")[2]).expanduser()
        self.recording = Recording.read(self.path)

    def warm(self) -> None:
        pass

    async def probe(self) -> str:
        return ""

    async def step(self, assignment: Assignment) -> ModelMessage:
        conversation, request = assignment.conversation, assignment.request
        step = sum(isinstance(message, ModelMessage) for message in conversation.messages) + 1
        reading = conversation.tokens()
        assignment.meter.admit(reading, SHORTEST_REPLY, lambda *_: 0)
        said = self.recording.said(request.role, request.number, step)
        if said is None:
            last = conversation.messages[-1] if conversation.messages else None
            raise RebutError(
                f"{self.path} has no step {step} in turn {request.number} of {request.role} ({request.task})."
                + (f" The role had just been told: {last.text}" if isinstance(last, UserMessage) else ""),
                "The run has left the recorded path. Record it again, or name a model.",
            )
        written = estimate_tokens(said.text, json.dumps([call.arguments for call in said.calls]))
        await assignment.meter.add(Usage(calls=1, input_tokens=reading, output_tokens=written, estimated=True))
        return said
