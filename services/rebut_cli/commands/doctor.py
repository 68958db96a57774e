"""`rebut doctor`."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Annotated

from rich.text import Text
from typer import Option

from rebut_cli.commands import options
from rebut_cli.terminal import follow, inputs
from rebut_cli.terminal.output import console, grid, show, text
from rebut_schemas.base import Model
from rebut_shared.errors import RebutError
from rebut_shared.telemetry import configure_logging
from rebut_shared.wording import count

PATIENCE_SECONDS = 120


class Diagnosis(Model):
    name: str
    ok: bool
    detail: str
    next_step: str = ""


def doctor(
    repo: Annotated[str | None, Option(metavar="URL", help="A repository on a forge, to check the rights to.")] = None,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Check settings, programs, the sandbox, each named model and forge rights, and say how to mend what fails.

    Each model is asked for one tool call and one short reply. Exits 1 if a check fails.
    """
    from rebut_cli.doctor import checkups

    async def examine_all() -> list[Diagnosis]:
        planned = checkups(inputs.flags(model, challenger_model, sandbox), server, repo)
        return await asyncio.gather(*(_examine(name, checkup) for name, checkup in planned))

    configure_logging(level="critical")
    with console(stderr=True).status("Checking"):
        found = asyncio.run(examine_all())
    failed = sum(not diagnosis.ok for diagnosis in found)
    if as_json:
        follow.print_json({"ok": not failed, "checks": [diagnosis.model_dump() for diagnosis in found]})
    else:
        verdict = Text(f"\n{count(failed, 'check')} failed.", "bad") if failed else Text("\nReady.", "good")
        show(console(), grid(map(_row, found)), verdict)
    sys.exit(1 if failed else 0)


async def _examine(name: str, checkup: Callable[[], Awaitable[str]]) -> Diagnosis:
    try:
        return Diagnosis(name=name, ok=True, detail=await asyncio.wait_for(checkup(), PATIENCE_SECONDS))
    except RebutError as error:
        return Diagnosis(name=name, ok=False, detail=error.cause, next_step=error.next_step)
    except TimeoutError:
        return Diagnosis(
            name=name, ok=False, detail=f"No answer in {PATIENCE_SECONDS} s.", next_step="Check its address."
        )


def _row(diagnosis: Diagnosis) -> list[Text]:
    detail = text(diagnosis.detail).append(text(f"\n{diagnosis.next_step}".rstrip(), "warn"))
    return [Text("✓", "good") if diagnosis.ok else Text("✗", "bad"), text(diagnosis.name, "bold"), detail]
