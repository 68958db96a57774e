"""The arguments and flags that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from rebut_shared.errors import RebutError


def run_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,63}", name):
        raise RebutError(f"{name!r} is not the name of a run.", "`rebut list` shows the runs.")
    return name


RunName = Annotated[str, Argument(metavar="RUN", help="The run's name, from `rebut list`.", callback=run_name)]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else, on standard output.")]
Server = Annotated[str | None, Option(metavar="URL", help="Drive a deployed Rebut, with the token in REBUT_TOKEN.")]
Repo = Annotated[str | None, Option(metavar="DIR|URL", help="A folder (by default this one), or a forge's repository.")]
Forge = Annotated[
    Literal["github", "gitlab", "gitea"] | None, Option(help="With --server: the kind of forge, if it is in doubt.")
]
Context = Annotated[list[str] | None, Option(metavar="FILE|URL", help="A document or image for the roles. Repeatable.")]
Base = Annotated[
    str | None, Option(metavar="REF", help="What the change is to be merged into. The default branch by default.")
]
ExpectChange = Annotated[list[str] | None, Option(metavar="GLOB", help="Old tests that may change or go. Repeatable.")]
Sandbox = Annotated[Literal["bubblewrap", "none"] | None, Option(help="With none, code runs with all your rights.")]

Model = Annotated[
    str | None, Option(metavar="SPEC", help="Such as anthropic:MODEL, openai:MODEL, claude-code or codex.")
]
ChallengerModel = Annotated[str | None, Option(metavar="SPEC", help="Another model for the Challengers.")]
Record = Annotated[Path | None, Option(metavar="FILE", help="Record the replies, for replay:FILE.", dir_okay=False)]

Dollars = Annotated[float | None, Option(metavar="N", help="A budget in money.")]
Tokens = Annotated[int | None, Option(metavar="N", help="A budget in tokens, read and written.")]
Minutes = Annotated[float | None, Option(metavar="N", help="A budget in time at work.")]
