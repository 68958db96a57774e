"""Stands between a coding agent and its provider, outside the sandbox. It holds the key, and meters every call."""

import asyncio
import hmac
import http.client
import io
import json
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import httpx

from rebut_schemas.budget import Usage
from rebut_shared.errors import Outage, RebutError
from rebut_specialist.engines import calls
from rebut_specialist.engines.calls import Body, Receipt
from rebut_specialist.models.prices import PriceList, Tokens
from rebut_specialist.models.provider import Provider, Rejection, account
from rebut_specialist.turn.meter import Meter

LAST_STEP = "This is your last step. Do no more work: give your reply now, and say what you could not finish."
LARGEST_REQUEST = 64 * 2**20
MOST_REFUSALS = 20
"""An agent tries a refused call again with fewer options, and a refused call is no step."""
OWN_HEADERS = {
    *("host", "connection", "content-length", "transfer-encoding", "content-encoding", "accept-encoding", "expect"),
    *("authorization", "x-api-key", "cookie", "set-cookie", "openai-organization", "openai-project", "upgrade"),
}
MALFORMED = (
    *(ValueError, TypeError, AttributeError, RecursionError),
    *(EOFError, OSError, asyncio.LimitOverrunError, http.client.HTTPException),
)


class Denied(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.response = httpx.Response(status, json={"type": "error", "error": {"type": "relay", "message": message}})


class Relay:
    """For one start of an agent. Its token is worth what is left of the turn's allowance, and nothing afterwards."""

    def __init__(self, provider: Provider, meter: Meter, prices: Callable[[str], PriceList]) -> None:
        self.provider, self.meter, self.prices = provider, meter, prices
        self.token = f"turn-{secrets.token_hex(16)}"
        self.stop: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """Why the agent may not go on."""
        self.fault: RebutError | None = None
        """What was wrong with the last call. The agent was told, and may get over it."""
        self._refusals = 0
        self._one_call = asyncio.Lock()
        self._visits: set[asyncio.Task[None]] = set()
        self._client = httpx.AsyncClient(timeout=httpx.Timeout(1200, connect=10))

    @asynccontextmanager
    async def listening(self, socket: Path) -> AsyncIterator[None]:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._visits.add(visit := asyncio.create_task(self._visit(reader, writer)))
            visit.add_done_callback(self._visits.discard)

        async with self._client:
            server = await asyncio.start_unix_server(accept, socket)
            try:
                yield
            finally:
                server.close()
                for visit in self._visits:
                    visit.cancel()
                await asyncio.gather(*self._visits, return_exceptions=True)

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            try:
                request = await self._read(reader)
                async with self._one_call:  # or each of several calls could spend the same remainder
                    if not self.stop.done():
                        await self._call(*request, writer)
            except Denied as denied:
                _start(writer, denied.response)
                writer.write(denied.response.content)
            with suppress(OSError):
                await writer.drain()
        except Exception as error:
            if not self.stop.done():
                self.stop.set_result(error)
        finally:
            writer.close()

    async def _read(self, reader: asyncio.StreamReader) -> tuple[str, dict[str, str], Body]:
        """Anything in the sandbox can have sent it."""
        try:
            first, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
            method, target, _ = first.decode("ascii").split()
            headers = {name.lower(): value for name, value in http.client.parse_headers(io.BytesIO(rest)).items()}
            if not 0 <= (size := int(headers.get("content-length", 0))) <= LARGEST_REQUEST:
                raise Denied(413, "The request is too large.")
            content = await reader.readexactly(size)
            token = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
            if not hmac.compare_digest(token, self.token):
                raise Denied(401, "That is not this turn's token.")
            path = target.partition("?")[0]
            if method != "POST" or path not in calls.LIMITS:
                raise Denied(404, "Rebut relays only calls to the model.")
            body = json.loads(content)
            calls.restrain(path, body, calls.wanted(path, body) or self.provider.endpoint.output_tokens)
        except MALFORMED as error:
            raise Denied(400, f"The request is malformed: {error!r}.") from None
        return target, {name: value for name, value in headers.items() if name not in OWN_HEADERS}, body

    async def _call(self, target: str, headers: dict[str, str], body: Body, writer: asyncio.StreamWriter) -> None:
        path, model = target.partition("?")[0], str(body.get("model"))
        prices, reading = self.prices(model), calls.reading(body)
        limit = self.meter.admit(reading, body[calls.LIMITS[path]], prices.most)
        calls.restrain(path, body, limit)
        if self.meter.steps_left == 1:
            with suppress(LookupError, TypeError, AttributeError):
                calls.tell(path, body, LAST_STEP)
        await self.meter.begin(Usage(input_tokens=reading, output_tokens=limit, dollars=prices.most(reading, limit)))
        with self.provider.call(model, limit) as span:
            response = await self._send(target, headers, body)
            if not response.is_success:
                self._pass_on(response, writer)
                return
            content, broken = bytearray(), ""
            try:
                _start(writer, response)
                async for piece in response.aiter_bytes():  # to the end even if the agent hangs up: it is paid for
                    content += piece
                    if not writer.is_closing():
                        writer.write(piece)
            except httpx.HTTPError as error:
                broken = repr(error)
            finally:
                receipt = Receipt(bytes(content))
                tokens = receipt.tokens or Tokens(reading, min(receipt.written, limit))
                await self.meter.add(account(span, tokens, prices.of(tokens), estimated=receipt.tokens is None))
                await response.aclose()
            broken = receipt.error or broken
            self.fault = self.provider.explain(Rejection(None, broken)) if broken else None
        if self.fault:
            self._count_refusal(self.fault, self.provider.endpoint.retries)
        else:
            self._refusals = 0

    async def _send(self, target: str, headers: dict[str, str], body: Body) -> httpx.Response:
        """Tries again as the SDKs do, so that an outage ends the same way whatever the agent's own habits."""
        provider = self.provider
        url = provider.url + (target if provider.engine == "anthropic" else target.removeprefix("/v1"))
        request = self._client.build_request("POST", url, headers=headers | provider.headers, content=json.dumps(body))
        for tries in count():
            wait, last = min(0.5 * 2**tries, 8), tries >= provider.endpoint.retries
            try:
                response = await self._client.send(request, stream=True)
                if not response.is_success:
                    await response.aread()
                if last or not (response.status_code in (408, 409, 429) or response.is_server_error):
                    break
                wait = _retry_after(response.headers) or wait
            except httpx.HTTPError as error:
                if last:
                    raise Rejection(None, repr(error)) from None
            await asyncio.sleep(wait)
        return response

    def _pass_on(self, response: httpx.Response, writer: asyncio.StreamWriter) -> None:
        """A full context or an unknown option is the agent's to deal with. An outage is not."""
        rejection = Rejection(response.status_code, response.text)
        self.fault = self.provider.explain(rejection)
        if isinstance(self.fault, Outage):
            raise rejection
        self._count_refusal(self.fault, MOST_REFUSALS)
        _start(writer, response)
        writer.write(response.content.replace(self.provider.key.encode(), b"[key]"))

    def _count_refusal(self, fault: RebutError, most: int) -> None:
        self._refusals += 1
        if self._refusals > most:
            raise fault


def _retry_after(headers: httpx.Headers) -> float | None:
    with suppress(ValueError):
        seconds = float(headers.get("retry-after-ms", 0)) / 1000 or float(headers.get("retry-after", 0))
        return min(seconds, 60) if seconds > 0 else None
    return None


def _start(writer: asyncio.StreamWriter, response: httpx.Response) -> None:
    fields = [b": ".join(pair) for pair in response.headers.raw if pair[0].decode().lower() not in OWN_HEADERS]
    writer.write(b"\r\n".join([b"HTTP/1.1 %d Relayed" % response.status_code, *fields, b"connection: close\r\n\r\n"]))
