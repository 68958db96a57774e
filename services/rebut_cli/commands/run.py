"""`rebut run` and `rebut review`."""

import os
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from rebut_cli.client.connect import connect
from rebut_cli.commands import options
from rebut_cli.terminal import follow, inputs
from rebut_cli.terminal.issue_reference import issue_address
from rebut_schemas.api import NewRun
from rebut_schemas.commands import Overrides
from rebut_shared.errors import RebutError


def run(
    issue: Annotated[
        str | None,
        Argument(metavar="TEXT|URL|NUMBER", help="The issue, its address on a forge or in Jira, or its number."),
    ] = None,
    file: Annotated[str | None, Option("--file", metavar="FILE", help="Read the issue from a file, or from -.")] = None,
    repo: options.Repo = None,
    base: Annotated[str | None, Option(metavar="REF", help="The branch or commit to start from.")] = None,
    context: options.Context = None,
    no_debate: Annotated[bool, Option("--no-debate", help="Drop the Challengers, and keep the verifier.")] = False,
    approve_spec: Annotated[bool, Option("--approve-spec", help="Wait for your approval before Build.")] = False,
    auto_approve: Annotated[
        bool, Option("--auto-approve", help="Let recorded facts waive that approval where the risk is low.")
    ] = False,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    record: options.Record = None,
    dollars: options.Dollars = None,
    tokens: options.Tokens = None,
    minutes: options.Minutes = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    forge: options.Forge = None,
    as_json: options.Json = False,
) -> None:
    """Turn an issue into a spec, a tested change and a pull request.

    Exits 0 if delivered or nothing is to change, 1 if failed, 2 if it could not start, 3 if it waits for a person.
    """
    words = inputs.words_from(issue, file, "issue")
    if issue and os.path.isfile(issue):  # noqa: PTH113 (Path raises on a long text)
        raise RebutError(f"{issue} is a file, and only its name would be the issue.", f"Write --file {issue}.")
    names_its_repo = inputs.is_address(words) and "/browse/" not in words
    location = None if names_its_repo and not repo else inputs.location(repo or ".")
    if location and not inputs.is_address(words):
        words = issue_address(words, location) or words
    is_url = inputs.is_address(words)
    overrides = Overrides(
        debate=False if no_debate else None,
        approve_spec=approve_spec or None,
        auto_approve=auto_approve or None,
        budget=inputs.budget(dollars, tokens, minutes),
    )
    new = _request(
        context,
        repo=location,
        forge=forge,
        base=base,
        overrides=overrides,
        **({"issue_url": words} if is_url else {"title": inputs.title_of(words), "text": words}),
    )
    follow.start(partial(connect, server, inputs.flags(model, challenger_model, sandbox, record)), new, as_json)


def review(
    change: Annotated[str, Argument(metavar="BRANCH|PR_URL", help="The change to review.")],
    repo: options.Repo = None,
    base: Annotated[str | None, Option(metavar="REF", help="What the change is to be merged into.")] = None,
    intent: Annotated[
        str | None, Option(metavar="TEXT", help="What the change is meant to do. By default, what it says itself.")
    ] = None,
    context: options.Context = None,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    record: options.Record = None,
    dollars: options.Dollars = None,
    tokens: options.Tokens = None,
    minutes: options.Minutes = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    forge: options.Forge = None,
    as_json: options.Json = False,
) -> None:
    """Set the Challengers on anyone's change.

    Reports the objections whose proof reproduced. Exits 1 if one is major or critical, and otherwise as `run` does.
    """
    is_url = inputs.is_address(change)
    new = _request(
        context,
        mode="review",
        repo=None if is_url else inputs.location(repo or "."),
        forge=forge,
        base=base,
        head=change,
        title=f"Review {change}",
        text=inputs.tidy(intent or ""),
        overrides=Overrides(budget=inputs.budget(dollars, tokens, minutes)),
    )
    follow.start(partial(connect, server, inputs.flags(model, challenger_model, sandbox, record)), new, as_json)


def _request(context: list[str] | None, **fields: Any) -> NewRun:
    links = [each for each in context or [] if inputs.is_address(each)]
    files = [each for each in context or [] if each not in links]
    with inputs.checking("The request"):
        attachments = list(map(inputs.read_attachment, files))
        return NewRun(links=links, attachments=attachments, **fields)
