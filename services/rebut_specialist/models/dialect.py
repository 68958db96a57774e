"""What one model on one server takes. It starts from what is usual, and learns the rest from refusals.

A refused request is not billed, and names its fault. So there is no table of vendors here, which would age.
"""

import re
from dataclasses import dataclass, field

from rebut_specialist.conversation import Conversation, ModelMessage
from rebut_specialist.models import APIS
from rebut_specialist.models.base import Body, CallOptions, ModelApi
from rebut_specialist.models.errors import Rejection
from rebut_specialist.models.prices import PriceList
from rebut_specialist.models.provider import Provider

ASSUMED_CONTEXT = 128_000
LONGEST_OUTPUT = 128_000
SHORTEST_LIMIT = 256

USE_RESPONSES = re.compile(r"v1/responses|responses (api|endpoint)")
SCHEMA = re.compile(r"response.format|json.schema|output.(config\.)?format|text\.format|structured output|grammar")
HISTORY = re.compile(r"thinking|reasoning[ _'](?!effort)|signature|encrypted|tool.call.id")
STATED_CONTEXT = re.compile(r"context (?:length|size|window)\D{0,20}(\d{4,})")


@dataclass
class Dialect:
    provider: Provider
    model: str
    prices: PriceList
    api: ModelApi
    refused: set[str] = field(default_factory=set)
    stated_context: int | None = None
    stated_output: int | None = None

    @property
    def author(self) -> str:
        return f"{self.provider.spec} {self.api.path}"

    @property
    def known_context(self) -> int | None:
        return self.stated_context or self.provider.endpoint.context_tokens or self.prices.context_tokens

    @property
    def context(self) -> int:
        return self.known_context or ASSUMED_CONTEXT

    @property
    def output(self) -> int:
        """The most that one call is allowed to write. No list gives it, so it starts high for a refusal to lower."""
        usual = min(self.context // 4, LONGEST_OUTPUT)
        if not self.known_context and self.provider.first_party:  # newer than the price list, or a deployment's name
            usual = LONGEST_OUTPUT
        wanted = self.provider.endpoint.output_tokens or usual
        return min(wanted, self.stated_output or wanted)

    def request(self, conversation: Conversation, limit: int, user: str) -> Body:
        provider, with_tools = self.provider, self.provider.endpoint.schema_with_tools
        if with_tools is None:  # most local servers enforce a schema with a grammar, which rules out tool calls
            with_tools = provider.first_party or self.api.sdk == "anthropic"
        options = CallOptions(
            model=self.model,
            author=self.author,
            first_party=provider.first_party,
            schema=conversation.must_reply or with_tools,
            caching=provider.endpoint.prompt_caching,
            user=user,
            refused=self.refused,
        )
        body = self.api.request(conversation, options, limit)
        return {name: value for name, value in body.items() if name not in self.refused}

    def learn(self, rejection: Rejection, api: ModelApi, sent: Body, conversation: Conversation) -> bool:
        """Tells whether the next request will be free of the fault that was found in `sent`."""
        words, limit = rejection.words, api.limit(sent) or 0
        if rejection.status not in (400, 404, 405, 413, 422, 500):
            return False
        if api is APIS["chat"] and not self.provider.endpoint.api and USE_RESPONSES.search(words):
            self.api = APIS["responses"]
            return True
        if rejection.is_overflow:
            return self._learn_context(words)
        if rejection.status not in (400, 422):
            return False
        return (
            self._learn_limit(rejection, api, sent, limit)
            or self._learn_field(words, api, sent)
            or _retell(words, conversation)
        )

    def _learn_context(self, words: str) -> bool:
        stated = STATED_CONTEXT.search(words)
        if not stated or int(stated[1]) >= self.context:
            return False
        self.stated_context = int(stated[1])
        return True

    def _learn_limit(self, rejection: Rejection, api: ModelApi, sent: Body, limit: int) -> bool:
        if not re.search(r"max.?(completion|output|new)?.?tokens", rejection.words):
            return False
        numbers = [int(number) for number in re.findall(r"(?<![\w.-])\d+", rejection.sentence.replace(",", ""))]
        if lower := [number for number in numbers if SHORTEST_LIMIT <= number < limit]:
            self.stated_output = max(lower)
            return True
        usual = api.limit_fields[-1 if self.provider.first_party else 0]
        if len(api.limit_fields) > 1 and usual in sent:
            self.refused.add("limit_name")
            return True
        return False

    def _learn_field(self, words: str, api: ModelApi, sent: Body) -> bool:
        def is_named(name: str) -> bool:
            if name.startswith("json_"):
                return bool(SCHEMA.search(words))
            # A plain word counts only in quotes or at the end of a path.
            return name in words if "_" in name else bool(re.search(rf"[\"'`.]{re.escape(name)}[\\\"'`:]", words))

        named = set(filter(is_named, api.dispensable(sent)))
        self.refused |= named
        return bool(named)


def _retell(words: str, conversation: Conversation) -> bool:
    """The last resort for a history whose reasoning, signatures or ids a server cannot accept."""
    untold = conversation.messages[conversation.retold :]
    if not HISTORY.search(words) or not any(isinstance(message, ModelMessage) for message in untold):
        return False
    conversation.retold = len(conversation.messages)
    return True
