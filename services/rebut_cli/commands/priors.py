"""`rebut priors`."""

from typing import Annotated

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text
from typer import Option

from rebut_cli.client.base import Client
from rebut_cli.client.connect import connect
from rebut_cli.commands import options
from rebut_cli.terminal import inputs
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import console, grid, line, print_json, show, text
from rebut_schemas.prior import Prior
from rebut_schemas.queries import ForgetPriors, ListPriors
from rebut_shared.errors import RebutError
from rebut_shared.wording import count


def priors(
    repo: Annotated[str | None, Option(metavar="DIR|URL", help="Only this repository's. By default, all.")] = None,
    forget: Annotated[str | None, Option(metavar="ID", help="Forget this prior.")] = None,
    forget_all: Annotated[bool, Option("--forget-all", help="Forget all of the priors of --repo.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List or forget the lessons of earlier runs."""
    if forget_all and (forget is not None or not repo):
        raise RebutError("--forget-all takes a repository, and no ID.", "Give --repo, such as `--repo .`.")
    location = inputs.location(repo) if repo else None

    async def use(client: Client) -> list[Prior]:
        if forget_all and location:
            return await client.priors(ForgetPriors(repo=location))
        known = await client.priors(ListPriors(repo=location))
        if forget is None:
            return known
        repos = [prior.repo for prior in known if prior.id == forget]
        if not repos:
            raise RebutError(f"There is no prior {forget}.", "`rebut priors` lists them.")
        if len(repos) > 1:
            raise RebutError(f"{count(len(repos), 'prior')} have the id {forget}.", "Give --repo as well.")
        return await client.priors(ForgetPriors(repo=repos[0], id=forget))

    found = run_with(connect(server), use)
    if as_json:
        print_json({"priors": [prior.model_dump(mode="json") for prior in found]})
    elif forget or forget_all:
        show(console(), text(f"Forgot {count(len(found), 'prior')}."))
    else:
        show(console(), *(_listing(found) or [text("No priors yet. Runs leave them when they meet trouble.")]))


def _listing(found: list[Prior]) -> list[RenderableType]:
    shapes: list[RenderableType] = []
    for repo in dict.fromkeys(prior.repo for prior in found):
        rows = [
            [
                text(prior.id),
                text(prior.severity, "dim" if prior.severity == "minor" else "warn"),
                text(str(prior.count)),
                text(f"{prior.confidence:.2f}"),
                Text.assemble(line(f"{prior.pattern}: {prior.topic}"), "\n", line(prior.mitigation, "dim")),
            ]
            for prior in found
            if prior.repo == repo
        ]
        table = grid(rows, "id", "severity", ">seen", ">confidence", "lesson")
        shapes += [text(repo, "bold"), Padding.indent(table, 2)]
    return shapes
