"""`rebut doctor`."""

import asyncio
import sys
from typing import Annotated

from typer import Option

from rebut_cli.commands import options
from rebut_cli.terminal import inputs
from rebut_cli.terminal.output import console, grid, print_json, show, text
from rebut_shared.telemetry.logs import configure_logging
from rebut_shared.wording import count


def doctor(
    repo: Annotated[
        str | None,
        Option(metavar="DIR|URL", help="A project (by default this one), or a forge's repository."),
    ] = None,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Check settings, programs, sandbox, project, models and forges.

    Each model is asked for one tool call and one short reply. Exits 1 if a check fails.
    """
    from rebut_cli.doctor import examine

    configure_logging(level="critical")
    with console(stderr=True).status("Checking"):
        found = asyncio.run(examine(inputs.flags(model, challenger_model, sandbox), server, repo))
    failed = sum(not diagnosis.ok for diagnosis in found)
    if as_json:
        print_json({"ok": not failed, "checks": [diagnosis.model_dump() for diagnosis in found]})
    else:
        verdict = text(f"\n{count(failed, 'check')} failed.", "bad") if failed else text("\nReady.", "good")
        marks = {True: text("✓", "good"), False: text("✗", "bad")}
        details = [text(each.detail).append(text(f"\n{each.next_step}".rstrip(), "warn")) for each in found]
        rows = [[marks[each.ok], text(each.name, "bold"), detail] for each, detail in zip(found, details, strict=True)]
        show(console(), grid(rows), verdict)
    sys.exit(1 if failed else 0)
