"""Looking at runs: `rebut list`, `show` and `watch`."""

import sys
from contextlib import suppress
from functools import partial
from typing import Annotated

from typer import Option

from rebut_cli.client.base import Client
from rebut_cli.client.connect import connect
from rebut_cli.commands import options
from rebut_cli.terminal import activity, follow, output, report
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import STATUS_STYLES, grid, line, print_json, text
from rebut_cli.terminal.plain import harmless
from rebut_schemas.activity import Activity
from rebut_schemas.queries import ListRuns
from rebut_schemas.run import Run, RunSummary, Status
from rebut_shared.activity import read_logs
from rebut_shared.errors import RebutError
from rebut_shared.wording import cost

PAGE = 200
WIDE = 110
"""From this many columns, a list has room for a repository's whole name."""


def list_(
    status: Annotated[Status | None, Option(help="Only the runs with this status.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many to list.")] = 30,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List runs, the newest first."""

    async def use(client: Client) -> list[tuple[RunSummary, bool]]:
        runs: list[RunSummary] = []
        offset: int | None = 0
        while offset is not None and len(runs) < limit:
            page = await client.page(ListRuns(status=status, offset=offset, limit=min(PAGE, limit - len(runs))))
            runs, offset = runs + page.runs, page.next_offset
        return [(run, run.status == "running" and not await client.is_driven(run)) for run in runs]

    found = run_with(connect(server), use)
    if as_json:
        return print_json({"runs": [run.model_dump(mode="json") for run, _ in found]})
    out = output.console()
    rows = [
        [
            text(run.run, "bold"),
            text("interrupted", "warn") if abandoned else text(_status(run), STATUS_STYLES[run.status]),
            text(f"{run.started.astimezone():%b %d %H:%M}", "dim"),
            text(cost(run.usage)),
            line(run.repo.rpartition("/")[2], "dim", limit=24 if out.width >= WIDE else 10),
            line(run.title, limit=80),
        ]
        for run, abandoned in found
    ]
    table = grid(rows, "run", "status", "started", ">cost", "repository", "issue")
    for column in table.columns[:5]:
        column.no_wrap = True
    empty = text(f"No run is {status}." if status else "No runs yet. Try `rebut demo`.")
    return output.show(out, table if rows else empty)


def show(
    name: options.RunName,
    diff: Annotated[bool, Option("--diff", help="Print the change so far, delivered or not, for git apply.")] = False,
    spec: Annotated[bool, Option("--spec", help="Print the spec as YAML, for approve --spec.")] = False,
    html: Annotated[bool, Option("--html", help="Print the run's web page, as one file.")] = False,
    deeds: Annotated[bool, Option("--activity", help="Print what each role read, wrote and ran.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Show a run's spec, questions, objections, evidence and cost."""
    if diff + spec + html + deeds + as_json > 1:
        raise RebutError(
            "--diff, --spec, --html, --activity and --json each fill standard output.", "Give one of them."
        )

    async def use(client: Client) -> tuple[Run, bytes, dict[str, Activity]]:
        run = await client.get(name)
        logs = await read_logs(run, partial(client.log, run)) if html or deeds else {}
        if html:
            with suppress(RebutError):  # the page says that the diff has expired
                return run, await client.diff(run), logs
        return run, await client.diff(run) if diff else b"", logs

    run, patch, logs = run_with(connect(server), use)
    if as_json:
        print_json(follow.document(run))
    elif diff:
        _write(patch)
        if not patch:
            print(f"Run {name} has changed nothing.", file=sys.stderr)
    elif html:
        from rebut_gateway.page.rendering import export

        _write(export(run, patch.decode(errors="replace"), logs).encode())
    elif deeds:
        output.show(output.console(), *activity.whole(run, logs))
    elif spec:
        from rebut_cli.terminal.spec_file import write_spec

        if not run.spec:
            raise RebutError(f"Run {name} has no spec yet.")
        _write(write_spec(run.spec, len(run.specs)).encode())
    else:
        output.show(output.console(), *report.whole(run))


def watch(name: options.RunName, server: options.Server = None, as_json: options.Json = False) -> None:
    """Show a run's debate from its start until it stops. Exits as `rebut run` does."""
    run = run_with(connect(server), partial(follow.watch, name, 0, as_json))
    sys.exit(follow.tell_ending(run, as_json))


def _status(run: RunSummary) -> str:
    return "reviewed" if run.stop and run.stop.kind == "reviewed" else run.status


def _write(data: bytes) -> None:
    """Byte for byte, but for a terminal."""
    sys.stdout.buffer.write(harmless(data.decode(errors="replace")).encode() if sys.stdout.isatty() else data)
