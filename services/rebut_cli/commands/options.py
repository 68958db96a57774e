"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from rebut_cli.terminal.inputs import run_name

MODELS, BUDGET = "Models", "Budget"

RunName = Annotated[str, Argument(metavar="RUN", help="The run's name, from `rebut list`.", callback=run_name)]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else, on standard output.")]
Server = Annotated[str | None, Option(metavar="URL", help="Drive a deployed Rebut, with the token in REBUT_TOKEN.")]
Repo = Annotated[
    str | None, Option(metavar="DIR|URL", help="A folder (by default this one), or a repository on a forge.")
]
Forge = Annotated[
    Literal["github", "gitlab", "gitea"] | None,
    Option(help="With --server: the kind of forge, where an address does not tell."),
]
Context = Annotated[
    list[str] | None, Option(metavar="FILE|URL", help="A document that the roles may read. Can be repeated.")
]
Sandbox = Annotated[
    Literal["bubblewrap", "none"] | None, Option(help="With none, the repository's code runs with all your rights.")
]

Model = Annotated[
    str | None,
    Option(
        metavar="SPEC",
        help="anthropic:MODEL, openai:MODEL, claude-code, codex, opencode, command:PATH or replay:FILE.",
        rich_help_panel=MODELS,
    ),
]
ChallengerModel = Annotated[
    str | None, Option(metavar="SPEC", help="Another model for the Challengers.", rich_help_panel=MODELS)
]
Record = Annotated[
    Path | None,
    Option(metavar="FILE", help="Record the replies, for replay:FILE.", dir_okay=False, rich_help_panel=MODELS),
]

Dollars = Annotated[float | None, Option(metavar="N", help="Money.", rich_help_panel=BUDGET)]
Tokens = Annotated[int | None, Option(metavar="N", help="Tokens, in and out.", rich_help_panel=BUDGET)]
Minutes = Annotated[float | None, Option(metavar="N", help="Time at work.", rich_help_panel=BUDGET)]
