"""A server of models: where it is, which key it takes, and what its refusals mean."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from opentelemetry import trace

from rebut_schemas.budget import Usage
from rebut_shared.errors import Outage, RebutError
from rebut_specialist.engines.tool_loop import ContextOverflow
from rebut_specialist.models.prices import Tokens
from rebut_specialist.settings import Endpoint

OFFICIAL = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
OVERFLOW_WORDS = ("context_length", "context length", "context size", "context window", "prompt is too long")
NO_CREDIT_WORDS = ("credit balance", "usage limits")

tracer = trace.get_tracer("rebut.specialist")


class Rejection(Exception):
    """The server's last word, after all tries. With no status, it could not be reached or understood."""

    def __init__(self, status: int | None, message: str) -> None:
        self.status, self.message = status, message

    @property
    def sentence(self) -> str:
        """What an error's JSON says to people."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return str(json.loads(self.message)["error"]["message"])
        return self.message


@dataclass(frozen=True)
class Provider:
    spec: str
    name: str
    """The endpoint's."""
    engine: str
    endpoint: Endpoint
    base_url: str | None
    """None for the engine's own service."""
    key_variable: str
    key: str = field(repr=False)

    @classmethod
    def find(cls, spec: str, name: str, endpoint: Endpoint) -> Self:
        engine = endpoint.engine or name
        # A provider's own variables are for that provider: its key must not reach an endpoint of another name.
        own = name == engine
        base_url = endpoint.base_url or (own and os.environ.get(f"{name.upper()}_BASE_URL")) or None
        if not own and not base_url:
            raise RebutError(f"The endpoint {name} has no address.", f"Set `base_url` under [endpoints.{name}].")
        if base_url and not base_url.startswith(("http://", "https://")):
            raise RebutError(f"The base URL of {name} is not a web address.", "Start it with http:// or https://.")
        variable = endpoint.key_variable or (f"{name.upper()}_API_KEY" if own else "")
        key = os.environ.get(variable, "").strip()
        if not key and (endpoint.key_variable or not base_url):
            raise RebutError(f"{spec} needs a key, and {variable} is not set.", "Set that variable.")
        if not (key.isascii() and key.isprintable()):
            raise RebutError(f"{variable} holds a character that no key has.", "Copy the key again.")
        if base_url and base_url.rstrip("/") == OFFICIAL[engine]:
            base_url = None
        return cls(spec, name, engine, endpoint, base_url, variable, key or "no-key")

    @property
    def url(self) -> str:
        return (self.base_url or OFFICIAL[self.engine]).rstrip("/")

    @property
    def headers(self) -> dict[str, str]:
        """The key, and whatever else this server is due."""
        key = {"x-api-key": self.key} if self.engine == "anthropic" else {"authorization": f"Bearer {self.key}"}
        due = self._from_variables() if self.name == self.engine else {}
        return key | {name.lower(): value for name, value in due.items()}

    def sdk_headers(self, omit: object) -> dict[str, Any]:
        """An SDK sends what its variables name to any server, and a custom header often holds a credential."""
        ours = self.headers
        return {name: ours.get(name.lower(), omit) for name in self._from_variables()}

    def _from_variables(self) -> dict[str, str]:
        lines = os.environ.get(f"{self.engine.upper()}_CUSTOM_HEADERS", "").split("\n")
        pairs = [line.partition(":")[::2] for line in lines if ":" in line]
        named = OPENAI_HEADERS.items() if self.engine == "openai" else ()
        pairs += [(name, os.environ[variable]) for name, variable in named if variable in os.environ]
        return {name.strip(): value.strip() for name, value in pairs}

    def explain(self, rejection: Rejection) -> RebutError:
        status, words = rejection.status, rejection.message.lower()
        detail = " ".join(rejection.sentence.replace(self.key, "[key]").split())[:300].rstrip(".") + "."
        if status in (401, 403):  # these quote a part of the key, which no replacing would find
            mend = f"Check {self.key_variable}" if self.key_variable else "Give the endpoint a `key_variable`"
            return Outage(f"{self.spec} refused the key (HTTP {status}).", f"{mend}.")
        if status is None:
            return Outage(f"{self.spec} gave no answer: {detail}", "Check its base URL.")
        if status == 413 or (status != 429 and any(word in words for word in OVERFLOW_WORDS)):
            return ContextOverflow()
        cause = f"{self.spec} answered HTTP {status}: {detail}"
        if status in (402, 408, 409, 429) or status >= 500 or any(word in words for word in NO_CREDIT_WORDS):
            return Outage(cause, "Resume the run when the provider is back, or name a fallback model.")
        return RebutError(cause, "Check the model's name and base URL. `rebut doctor` tries them.")

    @contextmanager
    def call(self, model: str, limit: int) -> Iterator[trace.Span]:
        """The span of one call. A Rejection leaves it explained."""
        attributes: dict[str, str | int] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": self.engine,
            "gen_ai.request.model": model,
            "gen_ai.request.max_tokens": limit,
        }
        with tracer.start_as_current_span(f"chat {model}", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
            try:
                yield span
            except Rejection as rejection:
                span.set_attribute("error.type", str(rejection.status or "connection"))
                raise self.explain(rejection) from None  # the cause may quote the key


def account(span: trace.Span, tokens: Tokens, dollars: float | None, estimated: bool) -> Usage:
    span.set_attributes(
        {
            "gen_ai.usage.input_tokens": tokens.input,
            "gen_ai.usage.output_tokens": tokens.output,
            "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
            "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,
        }
    )
    return Usage(
        calls=1,
        input_tokens=tokens.input,
        cached_tokens=tokens.cache_read,
        output_tokens=tokens.output,
        dollars=dollars,
        estimated=estimated,
    )
