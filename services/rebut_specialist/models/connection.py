"""Carries a request to a provider, and streams the response.

A provider's SDK addresses and signs the request. A compatible server wants only a bearer key, so it is spared the
second that OpenAI's SDK takes to load.
"""

import asyncio
import importlib
import json
import os
import socket
import ssl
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
    from httpx2 import AsyncClient, Response

SILENCE_SECONDS = 1200
"""A model may think for this long between two events."""
LARGEST_EVENT = 64 * 2**20
OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Connection:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.has_answered = False
        self._clients: dict[Sdk, Any] = {}
        self._loading = threading.Lock()

    def load(self, name: Sdk) -> Any:
        """The client. The first call may block for a second or two, and may come from any thread."""
        with self._loading:
            if name not in self._clients:
                is_plain = name == "openai" and not self.provider.first_party
                self._clients[name] = self._plain_client() if is_plain else self._sdk_client(name)
            return self._clients[name]

    def _plain_client(self) -> "AsyncClient":
        from httpx2 import AsyncClient, Timeout

        provider, (url, _, query) = self.provider, (self.provider.base_url or "").partition("?")
        # Certificates are slow to load. Without TLS there is none to check, so that context trusts nobody.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True
        client = AsyncClient(base_url=url, params=query, verify=verify, timeout=Timeout(SILENCE_SECONDS, connect=10))
        client.headers.update({"authorization": f"Bearer {provider.key}", "content-type": "application/json"})
        if provider.name == "openai":
            named = {header: os.environ[name] for header, name in OPENAI_HEADERS.items() if name in os.environ}
            client.headers.update(named | _custom_headers("openai"))
        return client

    def _sdk_client(self, name: Sdk) -> Any:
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
        theirs = {header.lower(): header for header in _custom_headers(name)}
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
        import httpx2

        response = None
        try:
            if isinstance(client, httpx2.AsyncClient):
                content = json.dumps(body, separators=(",", ":"))
                response = await client.send(
                    client.build_request("POST", api.path, content=content, headers=headers), stream=True
                )
            else:
                response = await self._through_sdk(client, api, body, headers)
            self.has_answered = True
            if not response.is_success:
                await response.aread()
                raise Rejection(response.status_code, response.text, wait=_retry_after(response))
            _keep_alive(response)
            yield response
        except Exception as error:
            for cause in (error, error.__cause__):  # an SDK may wrap it
                if isinstance(cause, httpx2.HTTPError | OSError):
                    raise _broken(cause) from None
            raise
        finally:
            if response is not None:
                await response.aclose()

    async def _through_sdk(self, client: Any, api: ModelApi, body: Body, headers: Mapping[str, str]) -> Any:
        sdk = importlib.import_module(api.sdk)
        options = {"headers": headers, **({"security": {"bearer_auth": True}} if api.sdk == "openai" else {})}
        try:
            stream = await client.post(
                api.path, cast_to=object, body=body, options=options, stream=True, stream_cls=sdk.AsyncStream[object]
            )
            return stream.response
        except sdk.APIStatusError as error:
            return error.response
        except sdk.APIConnectionError as error:
            raise _broken(error.__cause__ or error) from None
        except Exception as error:
            raise self._not_set_up(error) from None


def _broken(cause: BaseException) -> Rejection:
    from httpx2 import ConnectError, ConnectTimeout, ProxyError

    unsent = isinstance(cause, ConnectError | ConnectTimeout | ProxyError)
    return Rejection(None, str(cause) or type(cause).__name__, sent=not unsent)


def _custom_headers(sdk: Sdk) -> dict[str, str]:
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").split("\n")
    return {name.strip(): value.strip() for name, colon, value in (line.partition(":") for line in lines) if colon}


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
