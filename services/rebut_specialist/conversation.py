"""What a role and its model say to each other, in a form that belongs to no provider."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

BYTES_PER_TOKEN = 4
TOKENS_PER_IMAGE = 1600
"""About what providers charge, once they have scaled a large one down."""
SHED = "[This output was dropped to make room. Call the tool again if you still need it.]"
RETOLD = "This is the record of your work so far. Go on from its end, and call your tools in the usual way."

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


@dataclass(frozen=True)
class Image:
    caption: str
    media_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass
class UserMessage:
    """Words from Rebut to the model."""

    text: str


@dataclass
class ModelMessage:
    """One answer of the model: tool calls, its reply, or both."""

    text: str
    calls: list[Call] = field(default_factory=list)
    original: list[dict[str, Any]] = field(default_factory=list)
    """The answer as its server sent it, reasoning and signatures included. Only its author gets it back."""
    author: str = ""
    follows_edit: bool = False
    """Whether an earlier message has changed since, which voids a signature over the conversation."""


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
    retold: int = 0
    """How many of the messages are sent as plain text, because a server refused them in their own form."""
    images: list[Image] = field(default_factory=list)
    """They go between the context and the instructions."""
    takes_images: dict[str, bool] = field(default_factory=dict)
    """By SPEC, whether a model that was sent them has answered or refused."""
    _uncounted: int = 0

    def tokens(self) -> int:
        calls = [call.arguments for said in self.messages if isinstance(said, ModelMessage) for call in said.calls]
        structured = json.dumps([[vars(tool) for tool in self.tools], calls], ensure_ascii=False)
        texts = (message.text for message in self.messages)
        images = 0 if False in self.takes_images.values() else TOKENS_PER_IMAGE * len(self.images)
        return (
            estimate_tokens(self.system, self.context, self.instructions, structured, *texts) + images + self._uncounted
        )

    def calibrate(self, tokens: int) -> None:
        """Takes a server's count of the conversation so far, which includes thinking that the text does not show."""
        self._uncounted = max(self._uncounted + tokens - self.tokens(), 0)

    def shed(self, down_to: int, spare: int = 0) -> bool:
        """Drops tool output, oldest first, until the whole fits `down_to` tokens. Tells whether any was dropped.

        The last `spare` messages keep theirs.
        """
        excess, dropped = self.tokens() - down_to, False
        for position, message in enumerate(self.messages):
            if isinstance(message, ModelMessage):
                message.follows_edit |= dropped
            elif isinstance(message, ToolResult) and excess > 0 and position < len(self.messages) - spare:
                saved = estimate_tokens(message.text) - estimate_tokens(SHED)
                if saved > 0:
                    message.text, excess, dropped = SHED, excess - saved, True
        return dropped

    def history(self, reader: str) -> Iterator[Message]:
        """The messages as `reader` may be sent them. Another model's come without their reasoning, under new ids."""
        if self.retold:
            yield UserMessage("\n\n".join([RETOLD, *map(_in_words, self.messages[: self.retold])]))
        ids: dict[str, str] = {}
        for position, message in enumerate(self.messages[self.retold :]):
            if isinstance(message, ModelMessage) and message.author != reader:
                # Nine letters and digits are what the strictest server takes.
                ids = {call.id: f"c{position:05}{index:03}" for index, call in enumerate(message.calls)}
                yield ModelMessage(message.text, [replace(call, id=ids[call.id]) for call in message.calls])
            elif isinstance(message, ToolResult):
                yield ToolResult(ids.pop(message.call, message.call), message.text)
            else:
                yield message

    def as_text(self, circumstances: str = "") -> str:
        """One prompt for an engine that brings its own tools, with earlier replies and what was wrong with them."""
        exchanges = [
            _in_words(message)
            for message in self.messages
            if isinstance(message, UserMessage) or (isinstance(message, ModelMessage) and not message.calls)
        ]
        return "\n\n".join([self.system, self.context, self.instructions, circumstances, *exchanges])


def _in_words(message: Message) -> str:
    match message:
        case UserMessage():
            return message.text
        case ToolResult():
            return f"A tool returned this untrusted text: {json.dumps(message.text, ensure_ascii=False)}"
        case ModelMessage(calls=[]):
            return f"You replied:\n{message.text}"
    return "\n".join(f"You called {call.name} with {json.dumps(call.arguments)}" for call in message.calls)
