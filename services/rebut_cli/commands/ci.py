"""What a CI job runs: `rebut import`, `rebut ci` and `rebut export`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebut_cli.ci.archive import MOST_BYTES, ArchiveIndex, pack, unpack
from rebut_cli.ci.seal import Seal
from rebut_cli.client.base import Client
from rebut_cli.client.connect import connect
from rebut_cli.client.local import LocalClient
from rebut_cli.commands import options
from rebut_cli.hosting.home import Home
from rebut_cli.settings import CliSettings
from rebut_cli.terminal import follow
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import announce, text
from rebut_shared.errors import RebutError
from rebut_shared.files import write_atomically
from rebut_shared.wording import count


def ci(as_json: options.Json = False) -> None:
    """Act on the event that started this GitHub or GitLab job. It is a label, a comment, a review or failed checks.

    Exits as `run` does, and with 0 if the event asks nothing of Rebut.
    """
    from rebut_cli.ci.event import commands_of, is_revival, job_event

    commands = run_with(Home(), partial(commands_of, event=job_event()))
    if not commands:
        announce(text("This event starts no run, and steers none."), {"status": "ignored"}, as_json)
        return
    known = run_with(Home(), lambda home: home.log.get(commands[0].run))

    async def opening(client: Client) -> tuple[str, int]:
        assert isinstance(client, LocalClient)
        for command in commands:
            await (client.drive(known) if known and is_revival(known, command) else client.tell(command))
        return commands[0].run, known.sequence if known else 0

    follow.see_through(partial(connect, local=True), opening, as_json)


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="The archive to write.", dir_okay=False)],
    priors_only: Annotated[bool, Option("--priors-only", help="Leave the runs out.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write this machine's runs and priors as one archive. It is sealed with REBUT_STATE_KEY."""
    seal = Seal(CliSettings.load().state_key)
    contents, state = run_with(Home(), partial(pack, priors_only=priors_only))
    try:
        write_atomically(file, seal.close(contents))
    except OSError as error:
        raise RebutError(f"Cannot write {file}: {error.strerror}.", "Name a folder that you can write.") from None
    _report("Exported", state, as_json)


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="An archive from `rebut export`.", dir_okay=False)],
    as_json: options.Json = False,
) -> None:
    """Add an archive's runs and priors to this machine's. It is checked against REBUT_STATE_KEY."""
    seal = Seal(CliSettings.load().state_key)
    try:
        if file.stat().st_size > MOST_BYTES * 1.05:  # what does not compress grows a little
            raise RebutError("It is larger than 1 GiB.", "Give a file that `rebut export` wrote.")
        state = run_with(Home(), partial(unpack, contents=seal.open(file.read_bytes())))
    except OSError as error:
        raise RebutError(f"Cannot import {file}: {error.strerror}.", "Check the path, and the free space.") from None
    except RebutError as error:
        raise RebutError(f"Cannot import {file}. {error.cause}", error.next_step) from None
    _report("Imported", state, as_json)


def _report(verb: str, state: ArchiveIndex, as_json: bool) -> None:
    news = f"{verb} {count(len(state.runs), 'run')}{' and the priors' if state.priors else ''}."
    announce(text(news), {"runs": [run.card.log for run in state.runs], "repos": list(state.priors)}, as_json)
