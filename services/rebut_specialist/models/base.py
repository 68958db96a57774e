"""What a model API is: how a request is written, and how its response is read. The tool loop and the relay share it.

Requests and responses are plain JSON here. An SDK only carries them, since its types would drop the fields that
compatible servers add and want back.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from rebut_specialist.conversation import Call, Conversation, Image, ModelMessage
from rebut_specialist.models.usage import Tokens, read_usage

Body = dict[str, Any]
Sdk = Literal["anthropic", "openai"]

CUT_OFF = "Your answer was cut off at the output limit, so none of it was used. Say less, or write in smaller pieces."
BAD_ARGUMENTS = "A tool call's arguments were not one whole JSON object, so none of that answer's calls was made."
NOTHING = "(nothing)"
"""Stands for an empty answer, which servers refuse to be sent."""
THINKING = re.compile(
    r"\s*(?![\s{`])(?:.*?(?:</(?:think|thinking|thought)>|\[/THINK\])|(?:<(?:think|thinking|thought)>|\[THINK\]).*)\s*",
    re.DOTALL,
)
"""Thinking at the start of the text. A chat template may have opened it, and a limit may have cut it off."""


@dataclass(frozen=True)
class CallOptions:
    model: str
    author: str
    """Marks the answers that this model, on this server and API, gets back as it sent them."""
    first_party: bool
    """Whether the API's maker or a cloud serves it, as opposed to a compatible server."""
    schema: bool
    """Whether the server is to enforce the reply's schema."""
    caching: bool
    user: str
    """An opaque name for whoever the call is made for."""
    refused: Collection[str]
    """The optional fields that this server has turned down."""


@dataclass(frozen=True)
class Completion:
    message: ModelMessage
    stop_reason: str
    fault: str | None = None
    """Why nothing that was said may be used, in words for the model."""
    refusal: str | None = None
    """The category under which a safety system stopped it."""


class ResponseReader(ABC):
    """Folds the events of one response. A response that is not streamed is a single event."""

    def __init__(self) -> None:
        self.finished = False
        """Whether the server has said that the answer is whole."""
        self.error: object = None
        self.written = 0
        """The characters streamed so far, for a response that never gives its count."""
        self._usage: Body = {}

    def feed(self, event: Body) -> None:
        for holder in (event, *event.values(), *(event.get("choices") or ())):
            if isinstance(holder, dict) and isinstance(holder.get("usage"), dict):
                self._usage |= {name: count for name, count in holder["usage"].items() if count}
        if event.get("error") or event.get("type") == "error" or event.get("object") == "error":
            self.error = event.get("error") or event
        self.fold(event)

    @property
    def tokens(self) -> Tokens | None:
        return read_usage(self._usage)

    def completion(self) -> Completion:
        """The answer, with any thinking taken out of its text."""
        completion = self.result()
        if thinking := THINKING.match(text := completion.message.text):
            return replace(completion, message=replace(completion.message, text=text[thinking.end() :]))
        return completion

    @abstractmethod
    def fold(self, event: Body) -> None: ...

    @abstractmethod
    def result(self) -> Completion: ...


class ModelApi(ABC):
    sdk: ClassVar[Sdk]
    """The SDK whose clients carry and sign its requests."""
    path: ClassVar[str]
    """Under the client's base URL."""
    reader: ClassVar[type[ResponseReader]]
    limit_fields: ClassVar[tuple[str, ...]]
    """The names under which a request limits its output, the usual one first."""
    optional_fields: ClassVar[tuple[str, ...]] = ()
    """Those that a request can do without, if a server turns them down."""

    @abstractmethod
    def request(self, conversation: Conversation, options: CallOptions, limit: int) -> Body:
        """A streaming request that lets the model write at most `limit` tokens."""

    @abstractmethod
    def set_effort(self, body: Body, effort: str) -> None: ...

    @abstractmethod
    def add_note(self, body: Body, text: str) -> None:
        """Adds words of Rebut's at the end of a request."""

    def limit(self, body: Body) -> int | None:
        return next((body[name] for name in self.limit_fields if isinstance(body.get(name), int)), None)

    def set_limit(self, body: Body, limit: int) -> None:
        """Keeps the name that the request uses, since servers differ in which one they obey."""
        for name in [name for name in self.limit_fields if name in body] or self.limit_fields[:1]:
            body[name] = limit

    def dispensable(self, body: Body) -> set[str]:
        """The names in this request that `CallOptions.refused` would take out of it."""
        return {name for name in (*self.optional_fields, "stream") if name in body}


def opening(conversation: Conversation, text: Callable[[str], Body], image: Callable[[Image], Body]) -> list[Body]:
    """The parts of the first message."""
    images = [part for each in conversation.images for part in (text(each.caption), image(each))]
    return [text(conversation.context), *images, text(conversation.instructions)]


def read_call(identifier: object, name: object, arguments: object) -> Call | None:
    """None if it is not a whole call. Arguments come as JSON text, as an object, or not at all."""
    try:
        fields = json.loads(arguments) if isinstance(arguments, str) and arguments.strip() else arguments
    except (ValueError, RecursionError):
        return None
    if not (name and isinstance(name, str) and isinstance(fields or {}, dict)):
        return None
    return Call(str(identifier), name, fields if isinstance(fields, dict) else {})


def without_nulls(item: Body) -> Body:
    """Servers send empty fields that they do not take back."""
    return {name: value for name, value in item.items() if value is not None}
