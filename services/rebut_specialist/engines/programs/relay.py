"""Stands between a coding agent and its provider, outside the sandbox. It signs and meters every call."""

import asyncio
import hmac
import json
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from rebut_shared.errors import Outage, RebutError
from rebut_specialist.conversation import Call
from rebut_specialist.engines.calls import MALFORMED, QUICK_RETRIES, ModelCall
from rebut_specialist.engines.programs.requests import drop_hosted_work, size_in_tokens
from rebut_specialist.models import APIS
from rebut_specialist.models.base import Body, ModelApi
from rebut_specialist.models.connection import Connection
from rebut_specialist.models.dialect import Dialect
from rebut_specialist.models.errors import Rejection, SafetyRefusal
from rebut_specialist.models.prices import PriceList
from rebut_specialist.turn.meter import Meter

LAST_STEP = "This is your last step. Do no more work: give your reply now, and say what you could not finish."
LARGEST_REQUEST = 64 * 2**20
REFUSALS_IN_A_ROW = 20
"""An agent tries a refused call again with fewer options, and a refused call is no step."""
OWN_HEADERS = {
    *("host", "connection", "content-length", "transfer-encoding", "content-encoding", "accept-encoding", "expect"),
    *("authorization", "x-api-key", "api-key", "cookie", "openai-organization", "openai-project", "upgrade"),
}
ROUTES = {f"/v1{api.path.removeprefix('/v1')}": api for api in APIS.values()}


class Denied(Exception):
    def __init__(self, status: int, message: str) -> None:
        body = {"type": "error", "error": {"type": "relay", "message": message}}
        self.response = Response(json.dumps(body), status, media_type="application/json")


@dataclass
class Relay:
    """For one start of an agent. Its token is worth what is left of the turn's allowance, and nothing afterwards."""

    connection: Connection
    meter: Meter
    prices: Callable[[str], PriceList]
    effort: str | None = None
    patient: bool = False
    token: str = field(default_factory=lambda: f"turn-{secrets.token_hex(16)}")
    stop: asyncio.Future[Exception] = field(default_factory=asyncio.Future)
    """Why the agent may not go on."""
    fault: RebutError | None = None
    """What was wrong with the last call. The agent was told, and may get over it."""
    model: str = ""
    """The one that the agent last asked for."""
    on_call: Callable[[Call], object] = lambda _: None
    """Is told of each tool call that the model asks the agent to make."""
    _refusals: int = 0
    _one_call: asyncio.Lock = field(default_factory=asyncio.Lock)

    @asynccontextmanager
    async def listening(self, socket: Path) -> AsyncIterator[None]:
        config = uvicorn.Config(self._visit, uds=str(socket), interface="asgi3", lifespan="off", log_config=None)
        config.load()
        server = uvicorn.Server(config)  # its `serve` would take over the process's signals
        server.lifespan, server.force_exit = config.lifespan_class(config), True
        await server.startup()
        try:
            yield
        finally:
            for visit in (visits := list(server.server_state.tasks)):
                visit.cancel()
            await asyncio.gather(*visits, server.shutdown(), return_exceptions=True)

    async def _visit(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = AgentResponse(send)
        try:
            api, headers, body = await self._read(Request(scope, receive))
            async with self._one_call:  # or each of several calls could spend the same remainder
                if not self.stop.done():
                    await self._call(api, headers, body, answer)
        except Denied as denied:
            answer.refusal = denied.response
        except asyncio.CancelledError:
            pass  # the agent has ended, and the server would log this as a crash
        except Exception as error:
            if not self.stop.done():
                self.stop.set_result(error)
        await answer.end(scope, receive)

    async def _read(self, request: Request) -> tuple[ModelApi, dict[str, str], Body]:
        """Anything in the sandbox can have sent it."""
        token = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if not hmac.compare_digest(token.encode(), self.token.encode()):
            raise Denied(401, "That is not this turn's token.")
        api = ROUTES.get(request.scope["path"])
        if request.method != "POST" or not api or api.sdk not in self.connection.provider.platform.clients:
            raise Denied(404, "Rebut relays only calls to the model.")
        try:
            content = bytearray()
            async for piece in request.stream():
                content += piece
                if len(content) > LARGEST_REQUEST:
                    raise Denied(413, "The request is too large.")
            drop_hosted_work(body := json.loads(content))
            if effort := self.effort or self.connection.provider.endpoint.effort:
                api.set_effort(body, effort)
        except (*MALFORMED, ClientDisconnect) as error:
            raise Denied(400, f"The request is malformed: {error!r}.") from None
        return api, {name: value for name, value in request.headers.items() if name not in OWN_HEADERS}, body

    async def _call(self, api: ModelApi, headers: dict[str, str], body: Body, answer: "AgentResponse") -> None:
        provider, model = self.connection.provider, str(body.get("model"))
        self.model, prices, reading = model, self.prices(model), size_in_tokens(body)
        writing = max(api.limit(body) or 0, 0) or Dialect(provider, model, prices, api).output
        if self.meter.steps_left == 1:
            with suppress(*MALFORMED):
                api.add_note(body, LAST_STEP)
        request = partial(_limited, api, body)
        call = ModelCall(self.connection, prices, self.meter, api, reading, writing, request, self.patient, headers)
        call.listener = answer.forward  # read to the end even if the agent hangs up: it is paid for
        try:
            completion = await call.make()
        except Rejection as rejection:
            self._pass_on(rejection, answer)
            return
        if completion.refusal:
            raise SafetyRefusal(provider.spec, completion.refusal)
        for asked in completion.message.calls:
            self.on_call(asked)
        self.fault, self._refusals = None, 0

    def _pass_on(self, rejection: Rejection, answer: "AgentResponse") -> None:
        """A full context, an unknown option or a broken stream is the agent's to deal with. An outage is not."""
        provider = self.connection.provider
        self.fault, self._refusals = provider.explain(rejection), self._refusals + 1
        if answer.started:
            allowed = QUICK_RETRIES if provider.endpoint.retries is None else provider.endpoint.retries
        else:
            allowed = 0 if isinstance(self.fault, Outage) else REFUSALS_IN_A_ROW
        if self._refusals > allowed or isinstance(self.fault, SafetyRefusal):
            raise self.fault
        text = rejection.text.replace(provider.key, "[key]") if provider.key else rejection.text
        answer.refusal = Response(text, rejection.status or 502, media_type="application/json")


class AgentResponse:
    """What the agent gets: the provider's events as they come, or else a refusal."""

    def __init__(self, send: Send) -> None:
        self._send, self.started = send, False
        self.refusal = Denied(403, "This turn is over.").response

    async def forward(self, name: str | None, data: str) -> None:
        if not self.started:
            self.started, kind = True, b"application/json" if name is None else b"text/event-stream"
            await self._send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", kind)]})
        if name is not None:
            heading = "" if name == "message" else f"event: {name}\n"
            data = heading + "".join(f"data: {line}\n" for line in data.split("\n")) + "\n"
        await self._send({"type": "http.response.body", "body": data.encode(), "more_body": True})

    async def end(self, scope: Scope, receive: Receive) -> None:
        if self.started:
            await self._send({"type": "http.response.body"})
        else:
            await self.refusal(scope, receive, self._send)


def _limited(api: ModelApi, body: Body, limit: int) -> Body:
    api.set_limit(body, limit)
    return dict(body)  # a cloud's client moves fields out of it
