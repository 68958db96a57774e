"""Who gets in. One guard stands before every route, so a new route is closed until it is listed here."""

import glob
import secrets
from pathlib import Path
from urllib.parse import unquote_plus, urlencode

from pydantic import SecretStr
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rebut_gateway.page.rendering import render
from rebut_gateway.problems import problem
from rebut_gateway.settings import Gateway, GatewaySettings
from rebut_gateway.sign_ins import SignIns
from rebut_shared.errors import Outage

FOR_MACHINES = ("/healthz", "/webhooks/")
"""Probes and forges call under any host name. A webhook's signature is its token."""
PUBLIC = ("/sign-in", "/static/", "/openapi.json")
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def for_local_use(settings: GatewaySettings, port: int | None, folders: list[Path]) -> tuple[GatewaySettings, str]:
    """Settings for `rebut up`, and the token that lasts as long as it does."""
    token = secrets.token_urlsafe(24)
    gateway = settings.gateway
    local = {
        "host": "127.0.0.1",
        "port": gateway.port if port is None else port,
        "tokens": [*gateway.tokens, SecretStr(token)],
        "repositories": [*gateway.repositories, *(glob.escape(str(folder.resolve())) for folder in folders)],
    }
    return settings.model_copy(update={"gateway": gateway.model_copy(update=local)}), token


def sign_in_link(url: str, token: str) -> str:
    return f"{url}/sign-in?{urlencode({'token': token})}"


def token_in(typed: str) -> str:
    """The token that a person gave, by itself or as the whole link."""
    _, link, token = typed.strip().partition("/sign-in?token=")
    return unquote_plus(token) if link else typed.strip()


class Guard:
    def __init__(self, app: ASGIApp, gateway: Gateway, sign_ins: SignIns) -> None:
        self.app = app
        self.sign_ins = sign_ins
        self.hosts = {*LOOPBACK, gateway.host, gateway.url and gateway.url.host}
        self.origin = gateway.url and str(gateway.url).rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            refusal = await self.refusal(Request(scope))
        except Outage as error:
            refusal = problem(scope["path"], 503, str(error))
        await (refusal or self.app)(scope, receive, send_with_headers)

    async def refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path.startswith(FOR_MACHINES):
            return None
        if not self.is_own_host(request):
            return JSONResponse({"detail": "This is not the gateway's host name. Set gateway.url to allow it."}, 403)
        if self.is_cross_site(request):
            return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        if path.startswith(PUBLIC) or await self.sign_ins.lets_in(request):
            return None
        challenge = {"WWW-Authenticate": "Bearer"}
        if path.startswith("/api/"):
            return JSONResponse({"detail": "A token is needed. Send `Authorization: Bearer TOKEN`."}, 401, challenge)
        return HTMLResponse(render("sign-in", destination=path, problem=""), 401, challenge)

    def is_own_host(self, request: Request) -> bool:
        """Checks the Host header: a page that points its own name at this address still sends that name."""
        host = request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        return (name if port.isdecimal() else host) in self.hosts

    def is_cross_site(self, request: Request) -> bool:
        """Whether another site sent the request. Following a link to a page is allowed, as it changes nothing."""
        headers = request.headers
        origin = headers.get("origin")
        if origin and origin not in (self.origin, f"http://{headers['host']}", f"https://{headers['host']}"):
            return True
        if headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
            return False
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return not is_link or request.scope["path"].startswith("/api/")
