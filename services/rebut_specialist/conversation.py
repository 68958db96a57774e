"""What a role and its model say to each other, in a form that belongs to no provider."""

import json
from dataclasses import dataclass, field
from typing import Any

BYTES_PER_TOKEN = 4
SHED = "[This output was dropped to make room. Call the tool again if you still need it.]"

Schema = dict[str, Any]


def estimate_tokens(*texts: str) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts) // BYTES_PER_TOKEN + 1


def shape(**properties: Schema) -> Schema:
    """The strict schema of an object."""
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Schema


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass
class UserMessage:
    """Words from Rebut to the model."""

    text: str


@dataclass
class ModelMessage:
    """One answer of the model: tool calls, or else its reply."""

    text: str
    calls: list[Call] = field(default_factory=list)
    thinking: dict[str, list[Any]] = field(default_factory=dict)
    """An answer that holds signed reasoning, by the name of its model, which wants it back whole and in order."""


@dataclass
class ToolResult:
    """A tool's output."""

    call: str
    text: str


Message = UserMessage | ModelMessage | ToolResult


@dataclass
class Conversation:
    """The fields stand in the order in which they are sent: what more requests share comes earlier."""

    tools: list[ToolSpec]
    system: str
    context: str
    """What the roles of one turn have in common."""
    instructions: str
    schema: Schema
    messages: list[Message] = field(default_factory=list)
    must_reply: bool = False
    """Whether the next answer has to be the reply, with no more tool calls."""

    def tokens(self) -> int:
        calls = [call.arguments for said in self.messages if isinstance(said, ModelMessage) for call in said.calls]
        structured = json.dumps([[vars(tool) for tool in self.tools], calls], ensure_ascii=False)
        texts = (message.text for message in self.messages)
        return estimate_tokens(self.system, self.context, self.instructions, structured, *texts)

    def shed(self, down_to: int, spare: int = 0) -> bool:
        """Drops tool output, oldest first, until the whole fits `down_to` tokens. Tells whether any was dropped.

        The last `spare` messages stay.
        """
        excess, dropped = self.tokens() - down_to, False
        for message in self.messages[: -spare or None]:
            if excess > 0 and isinstance(message, ToolResult) and len(message.text) > len(SHED):
                excess -= estimate_tokens(message.text) - estimate_tokens(SHED)
                message.text, dropped = SHED, True
        return dropped

    def as_text(self, circumstances: str = "") -> str:
        """One prompt for an engine that brings its own tools, with earlier replies and what was wrong with them."""
        exchanges = [
            message.text if isinstance(message, UserMessage) else f"You replied:\n{message.text}"
            for message in self.messages
            if isinstance(message, UserMessage) or (isinstance(message, ModelMessage) and not message.calls)
        ]
        return "\n\n".join([self.system, self.context, self.instructions, circumstances, *exchanges])
