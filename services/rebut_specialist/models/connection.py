"""Carries a request to a provider through its SDK's client, which addresses and signs it, and streams the response."""

import asyncio
import importlib
import os
import socket
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from rebut_shared.errors import Outage
from rebut_specialist.models.base import Body, ModelApi, Sdk
from rebut_specialist.models.errors import Rejection
from rebut_specialist.models.platforms import Credentials
from rebut_specialist.models.provider import NO_KEY, Provider

if TYPE_CHECKING:
    from httpx2 import Response

SILENCE_SECONDS = 1200
"""A model may think for this long between two events."""
LARGEST_EVENT = 64 * 2**20
OPENAI_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


class Connection:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.has_answered = False
        self._clients: dict[Sdk, Any] = {}
        self._loading = threading.Lock()

    def load(self, name: Sdk) -> Any:
        """The SDK's client. The first call blocks for a second or two, and may come from any thread."""
        with self._loading:
            if name not in self._clients:
                self._clients[name] = self._connect(name)
            return self._clients[name]

    def _connect(self, name: Sdk) -> Any:
        provider, sdk = self.provider, importlib.import_module(name)
        url, _, query = (provider.base_url or provider.platform.url or "").partition("?")
        options = {
            "max_retries": 0,  # each try is metered
            "timeout": sdk.Timeout(SILENCE_SECONDS, connect=10),
            "default_query": dict(parse_qsl(query)),
            "default_headers": self._headers(name, sdk.omit),
            # A redirect to another host would take the key along: the HTTP client strips only Authorization.
            "http_client": sdk.DefaultAsyncHttpxClient(follow_redirects=False),
        }
        if name == "anthropic":
            options["open_telemetry"] = False  # or each call would have two spans
        credentials = Credentials(
            url or None, provider.key or None, provider.endpoint.region, provider.endpoint.project
        )
        try:
            return provider.platform.clients[name](credentials, options)
        except Exception as error:  # each cloud's library has errors of its own
            raise self._not_set_up(error) from None

    def _not_set_up(self, error: Exception) -> Outage:
        said = " ".join(str(error).split()).partition(". ")[0][:200].rstrip(".")
        cause = f"{self.provider.spec} lacks a setting or credentials (its SDK says: {said})."
        return Outage(cause, f"It needs {self.provider.platform.needs}.")

    def _headers(self, name: Sdk, omit: object) -> dict[str, object]:
        """An SDK sends the headers that its variables name to any server, and one often holds a credential."""
        provider, ours = self.provider, {}
        lines = os.environ.get(f"{name.upper()}_CUSTOM_HEADERS", "").split("\n")
        theirs = {
            line.partition(":")[0].strip().lower(): line.partition(":")[0].strip() for line in lines if ":" in line
        }
        if provider.engine == "anthropic" and provider.base_url and provider.key not in ("", NO_KEY):
            ours["x-api-key"] = provider.key  # compatible servers know this older header best
        if provider.name == name:
            return {header: value for header, value in ours.items() if header not in theirs}
        if provider.key and "authorization" in theirs:
            ours["authorization"] = f"Bearer {provider.key}"
        unwanted = dict.fromkeys([*theirs.values(), *OPENAI_HEADERS], omit)
        return unwanted | {theirs.get(header, header): value for header, value in ours.items()}

    @asynccontextmanager
    async def post(self, api: ModelApi, body: Body, headers: Mapping[str, str]) -> AsyncIterator["Response"]:
        """Yields a successful response, whose body is yet to be read. Raises Rejection."""
        client = self._clients.get(api.sdk) or await asyncio.to_thread(self.load, api.sdk)
        sdk, httpx2 = importlib.import_module(api.sdk), importlib.import_module("httpx2")
        options = {"headers": headers, **({"security": {"bearer_auth": True}} if api.sdk == "openai" else {})}
        try:
            stream = await client.post(
                api.path, cast_to=object, body=body, options=options, stream=True, stream_cls=sdk.AsyncStream[object]
            )
        except sdk.APIStatusError as error:
            self.has_answered = True
            raise Rejection(error.status_code, error.response.text, wait=_retry_after(error.response)) from None
        except sdk.APIConnectionError as error:
            cause = error.__cause__ or error
            unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            raise Rejection(None, str(cause) or type(cause).__name__, sent=not unsent) from None
        except Exception as error:
            raise self._not_set_up(error) from None
        self.has_answered = True
        try:
            _keep_alive(stream.response)
            yield stream.response
        except (httpx2.HTTPError, sdk.APIConnectionError) as error:
            raise Rejection(None, f"the response broke off: {error or type(error).__name__}") from None
        finally:
            await stream.response.aclose()


async def events(response: "Response") -> AsyncIterator[tuple[str | None, str]]:
    """The name and data of each event. A server that does not stream gives one, with no name."""
    from httpx2 import EventSource

    if "event-stream" in response.headers.get("content-type", ""):
        async for event in EventSource(response, LARGEST_EVENT):
            yield event.event, event.data
    else:
        await response.aread()
        yield None, response.text


def _keep_alive(response: "Response") -> None:
    """A long thought is silent, and a NAT on the way would forget the connection."""
    with suppress(OSError, AttributeError, KeyError):
        connection = response.extensions["network_stream"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)


def _retry_after(response: "Response") -> float | None:
    header = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return float(response.headers.get("retry-after-ms", 0)) / 1000 or float(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time()
    return None
