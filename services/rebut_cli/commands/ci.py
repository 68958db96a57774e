"""What a CI job runs: `rebut import`, `rebut ci` and `rebut export`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from rebut_cli.client.base import Client, Target, until_stopped
from rebut_cli.commands import options
from rebut_cli.settings import CliSettings
from rebut_cli.terminal import follow
from rebut_cli.terminal.output import console, show, text
from rebut_schemas.run import Run
from rebut_shared.errors import RebutError
from rebut_shared.wording import count

if TYPE_CHECKING:
    from rebut_cli.ci.archive import State
    from rebut_cli.hosting.home import Home

T = TypeVar("T")


def ci(as_json: options.Json = False) -> None:
    """Act on the event that started this GitHub or GitLab job: a label, a /rebut comment, a review or failed checks.

    Exits as `run` does, and with 0 if the event asks nothing of Rebut.
    """
    from rebut_cli.ci.event import commands_of, is_revival, job_event
    from rebut_cli.client.local import LocalClient

    event = job_event()
    commands = _at_home(lambda home: commands_of(home, event))
    if not commands:
        show(console(stderr=as_json), text("This event starts no run, and steers none."))
        if as_json:
            follow.print_json({"status": "ignored"})
        return

    async def begin(client: Client) -> tuple[Run, int]:
        assert isinstance(client, LocalClient)
        for command in commands:
            await (client.drive(known) if known and is_revival(known, command) else client.tell(command))
        return await client.get(commands[0].run), known.sequence if known else 0

    known = _at_home(lambda home: home.log.get(commands[0].run))
    follow.see_through(Target(local=True), begin, as_json)


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="The archive to write.", dir_okay=False)],
    priors_only: Annotated[bool, Option("--priors-only", help="Leave the runs out.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write this machine's runs and priors as one archive, sealed with REBUT_STATE_KEY."""
    from rebut_cli.ci.archive import pack
    from rebut_cli.ci.seal import Seal

    seal = Seal.from_settings()
    contents, state = _at_home(lambda home: pack(home, priors_only=priors_only))
    draft = file.with_name(f".{file.name}")
    try:
        draft.write_bytes(seal.close(contents))
        draft.replace(file)
    except OSError as error:
        raise RebutError(
            f"Cannot write {file}: {error.strerror}.", "Name a file in a folder that you can write."
        ) from None
    _report("Exported", state, as_json)


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="An archive from `rebut export`.", dir_okay=False)],
    as_json: options.Json = False,
) -> None:
    """Check an archive against REBUT_STATE_KEY, and add its runs and priors to this machine's."""
    from rebut_cli.ci.archive import MOST_BYTES, unpack
    from rebut_cli.ci.seal import Seal

    seal = Seal.from_settings()
    try:
        if file.stat().st_size > MOST_BYTES * 1.05:  # what does not compress grows a little
            raise RebutError("It is larger than 1 GiB.", "Give a file that `rebut export` wrote.")
        contents = seal.open(file.read_bytes())
        state = _at_home(lambda home: unpack(home, contents))
    except OSError as error:
        raise RebutError(f"Cannot import {file}: {error.strerror}.", "Check the path, and the free space.") from None
    except RebutError as error:
        raise RebutError(f"Cannot import {file}. {error.cause}", error.next_step) from None
    _report("Imported", state, as_json)


def _at_home(use: Callable[["Home"], Awaitable[T]]) -> T:
    from rebut_cli.hosting.home import Home

    settings = CliSettings.load()
    return until_stopped(settings, lambda stack: use(Home(settings.home, stack)))


def _report(verb: str, state: "State", as_json: bool) -> None:
    priors = " and the priors" if state.priors else ""
    show(console(stderr=as_json), text(f"{verb} {count(len(state.runs), 'run')}{priors}."))
    if as_json:
        follow.print_json({"runs": [run.card.log for run in state.runs], "repos": list(state.priors)})
