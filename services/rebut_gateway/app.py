"""Connects the routes to the bus, and serves them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from rebut_gateway import api, site, webhooks
from rebut_gateway.access import Guard
from rebut_gateway.page.rendering import STATIC
from rebut_gateway.problems import explain_failure
from rebut_gateway.runs import POLL_SECONDS, Runs
from rebut_gateway.settings import Gateway, GatewaySettings
from rebut_gateway.sign_ins import SignIns
from rebut_shared.bus import Bus
from rebut_shared.errors import RebutError

MAX_BYTES = 10 * 2**20


def application(runs: Runs, gateway: Gateway) -> FastAPI:
    app = FastAPI(
        title="Rebut",
        version=version("rebut"),
        docs_url=None,  # both viewers load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "logs": False},  # a span would carry the token in the sign-in link
        max_body_size=MAX_BYTES,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, RebutError), explain_failure),
    )
    sign_ins = SignIns(runs.bus, gateway)
    app.add_middleware(Guard, gateway=gateway, sign_ins=sign_ins)
    app.include_router(api.routes(runs, sign_ins, gateway))
    app.include_router(webhooks.routes(runs.bus, gateway))
    app.include_router(site.routes(runs, sign_ins, gateway))
    app.add_api_route("/healthz", lambda: {"status": "ok"}, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


class Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the process, which may hold other services too."""
        yield


@asynccontextmanager
async def serve(bus: Bus, settings: GatewaySettings) -> AsyncIterator[str]:
    """Listens while the context lasts, and yields the address. The bus must be started."""
    host, port = settings.gateway.host, settings.gateway.port
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        next_step = "Choose another port, with REBUT_GATEWAY__PORT or `rebut up --port`."
        raise RebutError(f"Cannot listen on {host}, port {port}: {cause}.", next_step) from error
    runs = Runs(bus)
    config = uvicorn.Config(
        application(runs, settings.gateway),
        log_config=None,
        access_log=False,  # the sign-in link holds a token
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=5 * POLL_SECONDS,
    )
    server = Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    finally:
        runs.closing = server.should_exit = True
        await serving
