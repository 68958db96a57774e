"""What a person can tell a run: `rebut answer`, `approve`, `resume` and `cancel`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from rebut_cli.client.base import Client
from rebut_cli.client.connect import connect
from rebut_cli.commands import options
from rebut_cli.terminal import follow, inputs
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import announce, text
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, ResumeRun
from rebut_schemas.run import Run
from rebut_shared.errors import RebutError
from rebut_shared.steering import refusal


def answer(
    name: options.RunName,
    words: Annotated[str | None, Argument(metavar="TEXT", help="One answer for all of the questions.")] = None,
    file: Annotated[str | None, Option("--file", metavar="FILE", help="Read it from a file, or from -.")] = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Answer a waiting run, or guide one that is at work."""
    with inputs.checking("The answer"):
        command = AnswerRun(run=name, text=inputs.words_from(words, file, "answer"))
    run = run_with(connect(server), lambda client: client.get(name))
    if run.status == "running" and run_with(connect(server), lambda client: client.is_driven(run)):
        _tell(server, command, f"Run {name} is at work. Its next turns get this as guidance.", as_json)
    else:
        follow.see_through(partial(connect, server), partial(follow.steer, run, command), as_json)


def approve(
    name: options.RunName,
    spec: Annotated[
        str | None, Option(metavar="FILE", help="The spec with your edits, in the form that `show --spec` prints.")
    ] = None,
    edit: Annotated[bool, Option("--edit", help="Edit the spec in $EDITOR first.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Approve what a run waits at. That is its spec, or a protected or destructive change."""
    from rebut_cli.terminal import questions, spec_file

    run = run_with(connect(server), lambda client: client.get(name))
    command = ApproveRun(run=name, spec=spec_file.read_spec(inputs.read_text(spec)) if spec else None)
    if edit and (draft := command.spec or run.spec):
        if reason := refusal(run, ApproveRun(run=name, spec=draft)):
            raise RebutError(reason)
        command.spec = questions.edit(draft)
        if not command.spec:
            raise RebutError("The spec was not edited, so nothing is approved.", "Check $EDITOR, or use --spec.")
    follow.see_through(partial(connect, server), partial(follow.steer, run, command), as_json)


def resume(
    name: options.RunName,
    dollars: options.Dollars = None,
    tokens: options.Tokens = None,
    minutes: options.Minutes = None,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Go on with a run that stopped. It was interrupted, failed, or met an outage or its budget.

    The budget flags add to its budget. It keeps the models that it was given, unless you name others.
    """
    command = ResumeRun(run=name, more=inputs.budget(dollars, tokens, minutes))

    async def opening(client: Client) -> tuple[str, int]:
        run = await client.get(name)
        await client.resume(run, command)
        return name, run.sequence

    follow.see_through(partial(connect, server, inputs.flags(model, challenger_model, sandbox)), opening, as_json)


def cancel(name: options.RunName, server: options.Server = None, as_json: options.Json = False) -> None:
    """End a run and stop its work in flight, in whichever process. Nothing more is pushed."""
    _tell(server, CancelRun(run=name), f"Run {name} is cancelled.", as_json)


def _tell(server: str | None, command: AnswerRun | CancelRun, note: str, as_json: bool) -> None:
    async def use(client: Client) -> Run:
        await client.steer(await client.get(command.run), command)
        return await client.get(command.run)

    announce(text(note), follow.document(run_with(connect(server), use)), as_json)
