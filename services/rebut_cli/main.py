"""The entry point. It loads only the command that was asked for, because services are slow to import."""

import gc
import io
import json
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from rebut_cli.errors import Interrupted
from rebut_cli.terminal.output import Hanging, console, show, text
from rebut_shared.errors import RebutError

# Each command is the function of that name, with a trailing underscore where Python has the word, in this module.
COMMANDS = {
    "run": "run",
    "demo": "demo",
    "verify": "verify",
    "review": "run",
    "answer": "steer",
    "approve": "steer",
    "resume": "steer",
    "cancel": "steer",
    "list": "inspect",
    "show": "inspect",
    "watch": "inspect",
    "priors": "priors",
    "ci": "ci",
    "export": "ci",
    "import": "ci",
    "eval": "eval",
    "doctor": "doctor",
    "up": "up",
    "serve": "serve",
}


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage, and the default slows them by a fifth
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal that lacks a character must not end a run
    app = application([word for word in sys.argv[1:2] if word in COMMANDS] or COMMANDS)
    try:
        app()
    except RebutError as error:
        show(console(stderr=True), Hanging(text("rebut: ", "bad"), str(error)))
        if "--json" in sys.argv:
            print(json.dumps({"error": {"cause": error.cause, "nextStep": error.next_step}}, indent=2))
        sys.exit(130 if isinstance(error, Interrupted) else 2)
    finally:
        gc.freeze()  # or Python would sift all that was imported once more on its way out


def application(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_rebut)
    for name in names:
        module = import_module(f"rebut_cli.commands.{COMMANDS[name]}")
        app.command(name)(getattr(module, f"{name}_", None) or getattr(module, name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rebut {import_module('importlib.metadata').version('rebut')}")
        raise typer.Exit


def _rebut(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Turn an issue into a pull request that a reviewer can trust. Models argue; programs decide what is true."""
