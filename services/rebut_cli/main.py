"""The entry point. It loads only the command that was asked for, because services are slow to import."""

import sys
from importlib import import_module

import typer

from rebut_shared.errors import RebutError

# Each command is the function of that name, with a trailing underscore where Python has the word, in this module.
COMMANDS = {
    "run": "run",
    "demo": "demo",
    "verify": "verify",
    "review": "review",
    "answer": "steer",
    "approve": "steer",
    "resume": "steer",
    "cancel": "steer",
    "list": "inspect",
    "show": "inspect",
    "watch": "inspect",
    "priors": "priors",
    "eval": "eval",
    "doctor": "doctor",
    "up": "up",
    "serve": "serve",
}


def main() -> None:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Models argue; programs decide what is true.")(lambda: None)
    for name in [word for word in sys.argv[1:2] if word in COMMANDS] or COMMANDS:
        module = import_module(f"rebut_cli.commands.{COMMANDS[name]}")
        app.command(name)(getattr(module, f"{name}_", None) or getattr(module, name))
    try:
        app()
    except RebutError as error:
        print(f"rebut: {error}", file=sys.stderr)
        sys.exit(2)
