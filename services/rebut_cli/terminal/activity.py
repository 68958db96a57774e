"""What `rebut show --activity` prints: each role's turn, with what it read, wrote and ran."""

from collections.abc import Iterator, Mapping

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from rebut_cli.terminal.output import text
from rebut_schemas.activity import Activity
from rebut_schemas.run import Run
from rebut_shared.activity import GONE, in_brief


def whole(run: Run, logs: Mapping[str, Activity]) -> Iterator[RenderableType]:
    if not run.role_logs:
        yield text(f"Run {run.run} has no log of what its roles did.")
    for entry in run.role_logs:
        activity = logs.get(entry.log.sha256)
        heading = f"[{entry.phase}] {entry.role}, {entry.task}{' (failed)' if entry.failed else ''}: "
        yield Text.assemble(text(heading, "bold"), text(in_brief(activity) if activity else GONE, "dim"))
        if activity:
            yield from _lines(activity)
        yield Text()


def _lines(activity: Activity) -> Iterator[RenderableType]:
    rows = [(activity.unseen, "warn", 2), *((f"given {name}", "dim", 2) for name in activity.given)]
    for action in activity.actions:
        rows += [(f"{action.tool} {action.subject}", "", 2), (action.wrote, "proposer", 4), (action.output, "dim", 4)]
    for words, style, indent in rows:
        if words:
            yield Padding.indent(text(words.rstrip(), style), indent)
