"""Seeing a run through: follow it, put its questions to the person at the terminal, and say how it ended."""

import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from rebut_cli.client.base import Client, Steering, Target
from rebut_cli.errors import Interrupted
from rebut_cli.terminal import report
from rebut_cli.terminal.live import LiveView
from rebut_cli.terminal.output import console, line, show
from rebut_schemas.api import NewRun
from rebut_schemas.run import Run
from rebut_shared.errors import RebutError


def start(target: Target, new: NewRun, as_json: bool) -> NoReturn:
    async def begin(client: Client) -> tuple[Run, int]:
        run = await client.start(new)
        show(console(stderr=as_json), line(f"Run {run.run}: {run.title}", "bold"))
        return run, 0

    see_through(target, begin, as_json)


Opening = Callable[[Client], Awaitable[tuple[Run, int]]]
"""Sets a run going. Gives it, and how many of its events need not be shown."""


def steering(run: Run, command: Steering) -> Opening:
    async def begin(client: Client) -> tuple[Run, int]:
        await client.steer(run, command)
        return run, run.sequence

    return begin


def see_through(target: Target, opening: Opening, as_json: bool) -> NoReturn:
    """No service runs while a person thinks, so the run can as well be answered from elsewhere, or days later."""
    while True:
        run = attend(target, opening, as_json)
        tell_ending(run, as_json)
        if as_json or run.status != "waiting" or not (sys.stdin.isatty() and sys.stdout.isatty()):
            sys.exit(exit_code(run))
        from rebut_cli.terminal.questions import ask

        if not (command := ask(run)):
            sys.exit(exit_code(run))
        if target.call(lambda client, name=run.run: client.get(name)).stop != run.stop:  # type: ignore[misc]
            raise RebutError(f"Run {run.run} has moved on meanwhile.", f"See `rebut show {run.run}`.")
        opening = steering(run, command)


def attend(target: Target, opening: Opening, as_json: bool) -> Run:
    names: list[str] = []

    async def use(client: Client) -> Run:
        run, seen = await opening(client)
        names.append(run.run)
        return await _follow(client, run, seen, LiveView(console(stderr=as_json)))

    try:
        return target.call(use)
    except KeyboardInterrupt:
        if not names:
            raise
        raise Interrupted(
            f"Interrupted. Nothing of run {names[0]} is lost.",
            f"`rebut resume {names[0]}` goes on with it, and `rebut cancel {names[0]}` ends it.",
        ) from None


async def _follow(client: Client, run: Run, seen: int, view: LiveView) -> Run:
    run = await client.get(run.run)
    with view:
        view.update(run, [])
        while run.status == "running" or seen < run.sequence:
            if news := await client.events(run.run, seen):
                seen, run = news[-1].sequence, await client.get(run.run)
                view.update(run, news)
            if run.status == "running" and seen >= run.sequence:
                await client.pause(run)
    return run


def tell_ending(run: Run, as_json: bool) -> None:
    if as_json:
        print_json(document(run))
    show(console(stderr=as_json or exit_code(run) == 2), *report.ending(run))


def document(run: Run) -> dict[str, Any]:
    if run.mode == "review":
        run = run.model_copy(update={"objections": report.reproduced(run)})
    files = run.pull_request.files if run.pull_request else []
    paths = {
        key: next((path for path in files if path.endswith(suffix)), None)
        for key, suffix in [("pullRequestFile", ".md"), ("evidenceFile", ".json")]
    }
    return run.model_dump(mode="json") | paths


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))  # in ASCII, so that it holds no escape code either


def exit_code(run: Run) -> int:
    if run.stop and run.stop.kind == "could-not-start":
        return 2
    if run.stop and run.stop.kind == "reviewed":
        return int(any(objection.severity != "minor" for objection in report.reproduced(run)))
    return {"delivered": 0, "unchanged": 0, "waiting": 3}.get(run.status, 1)
