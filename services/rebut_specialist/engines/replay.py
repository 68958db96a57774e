"""Serves a recording's replies again. Tools and tests really execute."""

import json
from pathlib import Path

from rebut_schemas.budget import Usage
from rebut_schemas.work import TakeTurn
from rebut_shared.errors import RebutError
from rebut_specialist.conversation import Conversation, ModelMessage, UserMessage, estimate_tokens
from rebut_specialist.engines.tool_loop import Completion, ToolLoop
from rebut_specialist.recording import Recording
from rebut_specialist.settings import SpecialistSettings


class Replay(ToolLoop):
    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        self.path = Path(spec.partition(":")[2]).expanduser()
        self.recording = Recording.read(self.path)

    def warm(self) -> None:
        pass

    async def probe(self) -> None:
        pass

    def price(self, reading: int, writing: int) -> float:
        return 0

    async def complete(self, conversation: Conversation, limit: int, request: TakeTurn) -> Completion:
        step = sum(isinstance(message, ModelMessage) for message in conversation.messages) + 1
        said = self.recording.said(request.role, request.number, step)
        if said is None:
            last = conversation.messages[-1] if conversation.messages else None
            raise RebutError(
                f"{self.path} has no step {step} in turn {request.number} of {request.role} ({request.task})."
                + (f" The role had just been told: {last.text}" if isinstance(last, UserMessage) else ""),
                "The run has left the recorded path. Record it again, or name a model.",
            )
        written = estimate_tokens(said.text, json.dumps([call.arguments for call in said.calls]))
        return Completion(
            said, Usage(calls=1, input_tokens=conversation.tokens(), output_tokens=written, estimated=True)
        )
