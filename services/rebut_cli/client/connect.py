"""Chooses the client, and loads only that one."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import structlog

from rebut_cli.client.base import Client
from rebut_cli.hosting.operator_file import refuse_stray_keys
from rebut_cli.settings import CliSettings, Flags
from rebut_shared.errors import RebutError
from rebut_shared.telemetry.logs import configure_logging


@asynccontextmanager
async def connect(server: str | None = None, flags: Flags | None = None, local: bool = False) -> AsyncIterator[Client]:
    """Yields a client of `server`, or of the one in the settings. With none, or with `local`, Rebut runs here.

    Leaving the context stops the services that it started. Their runs can be resumed.
    """
    refuse_stray_keys()
    settings = CliSettings.load(server=server)
    if not structlog.is_configured():  # it would log to standard output
        configure_logging(level=settings.log_level)
    if local or not settings.server:
        from rebut_cli.client.local import LocalClient
        from rebut_cli.hosting.home import Home

        async with Home(settings.home) as home:
            yield LocalClient(home, flags or {})
    elif flags:
        given = ", ".join(f"--{name.replace('_', '-')}" for name in flags)
        raise RebutError(f"The server's operator chooses its models and sandbox, so {given} cannot apply.")
    else:
        from rebut_cli.client.remote import RemoteClient

        async with aclosing(RemoteClient(settings.server, settings.token)) as remote:
            yield remote
