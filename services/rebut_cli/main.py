"""The entry point. It loads only the command that was asked for, because services are slow to import."""

import gc
import io
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from rebut_cli.commands import COMMANDS


def main() -> None:
    # Imports make many objects and no garbage, and the default slows them by a fifth. A server minds its memory more.
    gc.set_threshold(50_000 if sys.argv[1:2] in (["serve"], ["up"]) else 300_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every installed package for them
    from rebut_shared.disk import outage_if_full
    from rebut_shared.errors import RebutError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal that lacks a character must not end a run
    is_hook = sys.argv[1:2] == ["hook"]  # whose exit code 2 would send an agent back to mend Rebut's own set-up
    try:
        with outage_if_full():
            application([word for word in sys.argv[1:2] if word in COMMANDS] or COMMANDS)()
    except RebutError as error:
        from rebut_cli.terminal.output import fail

        fail(error, as_json="--json" in sys.argv, code=1 if is_hook else 2)
    except SystemExit as ending:
        sys.exit(1 if is_hook and ending.code == 2 else ending.code)
    finally:
        gc.freeze()  # or Python would sift all that was imported once more on its way out


def application(names: Iterable[str]) -> typer.Typer:
    # Typer's rich help would show each flag as if it took a <bool>.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_rebut)
    for name in names:
        module = import_module(f"rebut_cli.commands.{COMMANDS[name]}")
        app.command(name)(getattr(module, f"{name}_", None) or getattr(module, name.replace("-", "_")))
    return app


def _rebut(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Turn an issue into a pull request that a reviewer can trust. Models argue; programs decide what is true."""
    if version:
        print(f"rebut {import_module('importlib.metadata').version('rebut')}")
        raise typer.Exit
    if context.invoked_subcommand != "doctor" and "--help" not in sys.argv:  # the doctor lists these among its findings
        from rebut_cli.hosting.operator_file import refuse_stray_keys

        refuse_stray_keys()
