"""`rebut up`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from rebut_cli.commands import options
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.run_locks import Driver
from rebut_cli.settings import Flags
from rebut_cli.terminal import inputs
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import console, show, text
from rebut_schemas.events import WorkRequested

NO_MODEL = "No model is named, so runs can be read here, but fail at their next turn. To work on them, give --model."


def up(
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="By default 8420. With 0, any that is free.")
    ] = None,
    repo: Annotated[
        list[Path] | None,
        Option(
            metavar="DIR", exists=True, file_okay=False, help="A folder that runs may start in. By default this one."
        ),
    ] = None,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    sandbox: options.Sandbox = None,
) -> None:
    """Serve the web page, the HTTP API and webhooks on loopback. Every service runs in this process, until Ctrl-C."""
    flags = inputs.flags(model, challenger_model, sandbox)
    with suppress(KeyboardInterrupt):
        run_with(Home(), lambda home: _serve(home, flags, port, repo or [Path.cwd()]))


async def _serve(home: Home, flags: Flags, port: int | None, folders: list[Path]) -> None:
    from rebut_cli.hosting.notifying import notifying
    from rebut_cli.hosting.single_process import host, specialist_settings
    from rebut_gateway import access, app
    from rebut_gateway.settings import GatewaySettings

    def owns(run: str) -> bool:
        """A run that was interrupted in a terminal stays so, until `rebut resume` takes it up."""
        last = home.locks.last_driver(run)
        return run in home.locks.held or ((last is None or last.up) and home.locks.claim(run, driver, flags))

    async def release_settled() -> None:
        for name in list(home.locks.held):
            if (run := await home.log.get(name)) and run.status != "running" and not run.pending:
                home.locks.release(name)

    settings, token = access.for_local_use(GatewaySettings.load(), port, folders)
    chosen = specialist_settings(flags)
    has_model = bool(chosen.model or chosen.challenger_model or chosen.models)
    bus, url = await host(home, flags, owns, needs_model=has_model)
    driver = Driver(url=url, up=True)
    bus.every(1, release_settled)
    await home.enter_async_context(notifying(bus, url))
    address = await home.enter_async_context(app.serve(bus, settings))
    show(
        console(),
        text(f"Rebut is up at {address}. Ctrl-C stops it; its runs go on when it is next up.", "bold"),
        *([] if has_model else [text(NO_MODEL, "warn")]),
        text("Sign in, or give the link's token to --server as REBUT_TOKEN:", "dim"),
    )
    print(access.sign_in_link(address, token), flush=True)  # never wrapped, so that it can be clicked
    async for event in bus.events("*"):
        if isinstance(event.data, WorkRequested):
            home.locks.claim(event.run, driver, flags)
