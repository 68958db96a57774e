"""/healthz, /readyz and /metrics. They are served from a thread, so that a stuck event loop shows as unhealthy."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler

from rebut_shared.errors import RebutError

STUCK_SECONDS = 8


@contextmanager
def probes(host: str, port: int, is_ready: Callable[[], bool]) -> Iterator[None]:
    loop = asyncio.get_running_loop()

    def is_healthy() -> bool:
        answered = threading.Event()
        loop.call_soon_threadsafe(answered.set)
        return answered.wait(STUCK_SECONDS)

    class Handler(MetricsHandler):
        def do_GET(self) -> None:  # noqa: N802
            if self.path.partition("?")[0] == "/metrics":
                super().do_GET()
                return
            check = {"/healthz": is_healthy, "/readyz": is_ready}.get(self.path)
            self.send_response(404 if check is None else 200 if check() else 503)
            self.end_headers()

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise RebutError(f"Cannot listen on {host}, port {port}: {error}.", "Set REBUT_SERVE__PORT.") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
