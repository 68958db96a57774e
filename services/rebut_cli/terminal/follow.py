"""Seeing a run through: follow it, put its questions to the person at the terminal, and say how it ended."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, NoReturn

from rebut_cli.client.base import Client, Steering
from rebut_cli.terminal import report
from rebut_cli.terminal.live import LiveView
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import console, fail, line, print_json, show
from rebut_cli.terminal.plain import show_progress
from rebut_schemas.api import NewRun
from rebut_schemas.commands import CancelRun
from rebut_schemas.run import Run
from rebut_shared.errors import RebutError

Connect = Callable[[], AbstractAsyncContextManager[Client]]
Opening = Callable[[Client], Awaitable[tuple[str, int]]]
"""Sets a run going. Gives its name, and how many of its events need not be shown."""


def start(connect: Connect, new: NewRun, as_json: bool) -> NoReturn:
    async def opening(client: Client) -> tuple[str, int]:
        run = await client.start(new)
        show(console(stderr=as_json), line(f"Run {run.run}: {run.title}", "bold"))
        return run.run, 0

    see_through(connect, opening, as_json)


async def steer(run: Run, command: Steering, client: Client, typed: bool = False) -> tuple[str, int]:
    """Opens with a command that a person gave on seeing `run`. If it was `typed` here, they have no other copy."""
    try:
        if isinstance(command, CancelRun) and (await client.get(run.run)).stop != run.stop:
            raise RebutError(f"Run {run.run} has moved on meanwhile.", f"See `rebut show {run.run}`.")
        await client.steer(await client.get(run.run), command)
    except BaseException:
        if typed:
            from rebut_cli.terminal.unsent import keep_command

            keep_command(command)
        raise
    return run.run, run.sequence


def see_through(connect: Connect, opening: Opening, as_json: bool) -> NoReturn:
    """Follows a run, asks what it waits for, and exits with its code. No service runs while a person thinks."""
    name = None
    show_progress()

    async def attend(client: Client) -> Run:
        nonlocal name
        name, seen = await opening(client)
        return await watch(name, seen, as_json, client)

    try:
        run = run_with(connect(), attend)
    except KeyboardInterrupt:
        if not name:
            raise
        next_step = f"`rebut resume {name}` goes on with it, and `rebut cancel {name}` ends it."
        fail(RebutError(f"Interrupted. Nothing of run {name} is lost.", next_step), as_json, 130)
    code = tell_ending(run, as_json)
    if run.status == "waiting" and not as_json and sys.stdin.isatty() and sys.stdout.isatty():
        from rebut_cli.terminal.questions import ask

        if command := ask(run):
            see_through(connect, partial(steer, run, command, typed=True), as_json)
    sys.exit(code)


async def watch(name: str, seen: int, as_json: bool, client: Client) -> Run:
    with LiveView(console(stderr=as_json)) as view:
        async for run, news in client.follow(name, seen):
            view.update(run, news)
    return run


def tell_ending(run: Run, as_json: bool) -> int:
    """Prints how the run stopped, and gives the exit code for that."""
    code = {"delivered": 0, "unchanged": 0, "waiting": 3}.get(run.status, 1)
    if run.stop and run.stop.kind == "could-not-start":
        code = 2
    elif run.stop and run.stop.kind == "reviewed":
        code = int(any(objection.severity != "minor" for objection in report.reproduced(run)))
    if as_json:
        print_json(document(run))
    show(console(stderr=as_json or code == 2), *report.ending(run))
    return code


def document(run: Run) -> dict[str, Any]:
    """The run as `--json` prints it."""
    review = {}
    if run.mode == "review":
        review = {"objectionsNotRun": [objection.model_dump(mode="json") for objection in report.not_run(run)]}
        run = run.model_copy(update={"objections": report.reproduced(run)})
    files = run.pull_request.files if run.pull_request else []
    paths = {
        key: next((path for path in files if path.endswith(suffix)), None)
        for key, suffix in [("pullRequestFile", ".md"), ("evidenceFile", ".json")]
    }
    return run.model_dump(mode="json") | paths | review
