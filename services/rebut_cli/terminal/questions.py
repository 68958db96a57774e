"""Putting what a run waits for to the person at the terminal."""

import os
import select
import shlex
import subprocess
import sys
import tempfile
import termios
import tty
from contextlib import suppress
from pathlib import Path

from rebut_cli.client.base import Steering
from rebut_cli.terminal import inputs, unsent
from rebut_cli.terminal.output import console, text
from rebut_cli.terminal.spec_file import read_spec, write_spec
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun
from rebut_schemas.run import Run
from rebut_schemas.spec import Spec
from rebut_shared.errors import RebutError
from rebut_shared.steering import listens_to


def ask(run: Run) -> Steering | None:
    """None leaves the run waiting."""
    with suppress(ImportError):
        import readline  # noqa: F401 (it gives `input` line editing)
    if early := _typed_ahead():
        console().print(text("\nYou typed something before the run asked this, so it is not taken as a reply.", "warn"))
        unsent.keep(early)
    try:
        match run.stop and run.stop.kind:
            case "question":
                return _answer(run, "Your answer")
            case "spec-approval":
                return _approve_spec(run)
            case "change-approval":
                commands = {"approve": ApproveRun(run=run.run, to=listens_to(run)), "cancel": CancelRun(run=run.run)}
                return commands.get(_choose("Let this change through?", *commands))  # type: ignore[return-value]
    except (EOFError, KeyboardInterrupt):
        print()
    return None


def edit(spec: Spec, revision: int | None) -> Spec | None:
    """Opens the spec in the person's editor until it is valid. None if they give up."""
    with tempfile.TemporaryDirectory() as folder:
        draft, unedited = Path(folder, "spec.yaml"), write_spec(spec, revision)
        draft.write_text(unedited, encoding="utf-8")
        edited = None
        try:
            edited = _edit_until_valid(draft)
        finally:
            if not edited and draft.exists() and (left := draft.read_text("utf-8", "replace")) != unedited:
                unsent.keep(left, ".yaml")
        return edited


def _edit_until_valid(draft: Path) -> Spec | None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    while subprocess.call(f"{editor} {shlex.quote(str(draft))}", shell=True) == 0:
        try:
            return read_spec(inputs.read_text(str(draft)))[0]
        except RebutError as error:
            console().print(text(error.cause, "bad"))
        if not _choose("Mend it?", "edit"):
            break
    return None


def _approve_spec(run: Run) -> Steering | None:
    while choice := _choose("Build this spec?", "approve", "edit", "revise", "cancel"):
        if choice == "revise":
            return _answer(run, "What should change")
        if choice != "edit":
            return ApproveRun(run=run.run, to=listens_to(run)) if choice == "approve" else CancelRun(run=run.run)
        if run.spec and (spec := edit(run.spec, len(run.specs))):
            return ApproveRun(run=run.run, spec=spec, revision=len(run.specs))
    return None


def _answer(run: Run, prompt: str) -> AnswerRun | None:
    console().print(text(f"\n{prompt}", "bold"), text("(an empty line ends it; with none, the run waits)", "dim"))
    rows: list[str] = []
    try:
        rows.extend(iter(lambda: input("> ").strip(), ""))
        with inputs.checking("The answer"):
            return AnswerRun(run=run.run, text="\n".join(rows), to=listens_to(run)) if rows else None
    except BaseException:
        if rows:
            unsent.keep("\n".join(rows))
        raise


def _typed_ahead() -> str:
    """Takes what waits in the terminal, with any unfinished line: keys pressed meanwhile, or the rest of a paste."""
    terminal, early = sys.stdin.fileno(), b""
    mode = termios.tcgetattr(terminal)
    tty.setcbreak(terminal, termios.TCSANOW)
    try:
        while select.select([terminal], [], [], 0)[0] and (more := os.read(terminal, 65536)):
            early += more
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, mode)
    return early.decode(errors="replace").strip()


def _choose(question: str, *choices: str) -> str:
    """One of the choices, or an empty string for later."""
    offer = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    console().print(text(f"\n{question}", "bold"), f"{offer}, or Enter for later")
    while typed := input("> ").strip().lower():
        if chosen := next((choice for choice in choices if choice.startswith(typed)), None):
            return chosen
        console().print(f"Type {offer}, or only Enter.")
    return ""
