"""What a person can tell a run: `rebut answer`, `approve`, `resume`, `follow-up` and `cancel`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from rebut_cli.client.base import Client
from rebut_cli.client.connect import connect
from rebut_cli.commands import options
from rebut_cli.terminal import follow, inputs
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import announce, text
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, FollowUp, ResumeRun
from rebut_schemas.run import Run
from rebut_shared.errors import RebutError
from rebut_shared.steering import refusal

TO = "The number of the question or approval that you read, as its `Next` line gives it."


def answer(
    name: options.RunName,
    words: Annotated[str | None, Argument(metavar="TEXT", help="One answer for all of the questions.")] = None,
    file: Annotated[str | None, Option("--file", metavar="FILE", help="Read it from a file, or from -.")] = None,
    to: Annotated[
        int | None,
        Option(metavar="N", min=0, help=f"{TO} 0 gives guidance. Needed once the run has asked anything before."),
    ] = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Answer a waiting run, or guide one that is at work."""
    with inputs.checking("The answer"):
        command = AnswerRun(run=name, text=inputs.words_from(words, file, "answer"), to=to)
    run = run_with(connect(server), lambda client: client.get(name))
    if run.status == "running" and run_with(connect(server), lambda client: client.is_driven(run)):
        note = f"Run {name} is at work. Its next turns get this as guidance, and nothing ships before a role hears it."
        _tell(server, command, note, as_json)
    elif run.status == "failed":
        _tell(server, command, f"Its next turns get this as guidance, once you give: rebut resume {name}", as_json)
    else:
        follow.see_through(partial(connect, server), partial(follow.steer, run, command), as_json)


def approve(
    name: options.RunName,
    spec: Annotated[
        str | None, Option(metavar="FILE", help="The spec with your edits, in the form that `show --spec` prints.")
    ] = None,
    edit: Annotated[bool, Option("--edit", help="Edit the spec in $EDITOR first.")] = False,
    to: Annotated[
        int | None, Option(metavar="N", min=1, max=10**6, help=f"{TO} Needed from a run's second approval on.")
    ] = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Approve what a run waits at. That is its spec, or a protected or destructive change."""
    from rebut_cli.terminal import questions, spec_file

    run = run_with(connect(server), lambda client: client.get(name))
    command = ApproveRun(run=name, to=to)
    if spec:
        command.spec, command.revision = spec_file.read_spec(inputs.read_text(spec))
    elif edit:
        command.spec, command.revision = run.spec, len(run.specs)
    if edit and command.spec:
        if reason := refusal(run, command):
            raise RebutError(reason)
        command.spec = questions.edit(command.spec, command.revision)
        if not command.spec:
            raise RebutError("The spec was not edited, so nothing is approved.", "Check $EDITOR, or use --spec.")
    follow.see_through(partial(connect, server), partial(follow.steer, run, command, typed=edit), as_json)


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


def follow_up(
    name: options.RunName,
    words: Annotated[
        str | None, Argument(metavar="TEXT", help="What should change. Its first line is the commit's subject.")
    ] = None,
    file: Annotated[str | None, Option("--file", metavar="FILE", help="Read it from a file, or from -.")] = None,
    dollars: options.Dollars = None,
    tokens: options.Tokens = None,
    minutes: options.Minutes = None,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Ask a delivered run for more. It adds one debated, verified commit to the same branch.

    The budget flags add to what is left of its budget. It keeps the models that it was given, unless you name others.
    """
    more = inputs.budget(dollars, tokens, minutes)
    with inputs.checking("The request"):
        command = FollowUp(run=name, text=inputs.words_from(words, file, "request"), direct=True, more=more)

    async def opening(client: Client) -> tuple[str, int]:
        run = await client.get(name)
        await client.steer(run, command)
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
