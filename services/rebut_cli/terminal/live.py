"""The debate as it happens: a transcript that scrolls, and under it a panel that tells where the run stands."""

import time
from collections import Counter
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.rule import Rule
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from rebut_cli.terminal.narration import Remark, narrate_live
from rebut_cli.terminal.output import duration, line, show, spend
from rebut_schemas.base import Phase
from rebut_schemas.events import CloudEvent
from rebut_schemas.run import Run, Work

PHASES: tuple[Phase, ...] = ("spec", "build", "delivery")
ROLE_WIDTH = 24
NARROW = 72
"""Below this many columns, a remark's words go under its speaker."""
UNPRICED = (
    "A model's cost is unknown, so only the limits on tokens and time bind it. "
    "A price can be set under [prices] in the operator's file, config.toml."
)

DOING = {
    "repair-recipe": "finding out how the tests are run",
    "research": "reading the code",
    "draft-spec": "drafting the spec",
    "revise-spec": "answering questions",
    "question-spec": "questioning the spec",
    "write-tests": "writing the tests",
    "amend-tests": "amending the tests",
    "challenge-tests": "challenging the tests",
    "implement": "implementing",
    "fix": "mending the change",
    "challenge-code": "trying to break the change",
    "describe": "describing the change",
    "map": "drawing the review map",
    "challenge-delivery": "challenging the pull request",
    "mediate": "weighing what is contested",
    "judge": "judging",
    "list-seats": "seating the Challengers",
    "run-baseline": "setting up, and running the tests on the base",
    "run-red": "running the new tests without the change",
    "check-proofs": "running the proofs",
    "verify-change": "verifying the change",
    "take-snapshot": "reading the repository",
    "deliver": "committing the branch",
    "resolve-references": "reading the references",
    "recall-priors": "recalling earlier runs",
}


class LiveView:
    """On anything but a terminal, it prints one plain line for each remark."""

    def __init__(self, out: Console) -> None:
        self._out = out
        self._run: Run | None = None
        self._heading: Phase | None = None
        self._began = time.monotonic()
        self._seen: dict[str, float] = {}
        self._spinner = Spinner("dots")
        self._live = Live(console=out, get_renderable=self._panel, transient=True, refresh_per_second=8)

    def __enter__(self) -> Self:
        if self._out.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, run: Run, events: list[CloudEvent]) -> None:
        self._seen = {work.id: self._seen.get(work.id, time.monotonic()) for work in run.pending}
        was_priced, self._run = not self._run or not _is_unpriced(self._run), run
        if was_priced and _is_unpriced(run) and run.status == "running":
            self._tell(run.phase, Remark("!", "warning", UNPRICED, "warn"))
        for event in events:
            for remark in narrate_live(run, event.data):
                self._tell(event.phase, remark)

    def _tell(self, phase: Phase, remark: Remark) -> None:
        if not self._out.is_terminal:
            return show(self._out, line(f"[{phase}] {remark.who}: {remark.words}", limit=1000))
        if self._heading != phase:
            self._heading = phase
            self._out.print(Text(), Rule(Text(phase.title(), "bold"), align="left", style="dim"))
        who, words = line(remark.who, remark.style), line(remark.words, "dim" if remark.style == "dim" else "")
        return self._out.print(self._rows([(Text(remark.mark, remark.style), who, words)]))

    def _rows(self, rows: list[tuple[RenderableType, Text, Text]]) -> Table:
        table = Table.grid(padding=(0, 1))
        table.add_column(width=1)
        if self._out.width >= NARROW:
            table.add_column(width=ROLE_WIDTH, no_wrap=True)
        table.add_column(overflow="fold")
        for mark, who, words in rows:
            table.add_row(mark, *([who, words] if self._out.width >= NARROW else [Group(who, words)]))
        return table

    def _panel(self) -> RenderableType:
        if not (run := self._run):
            return Text()
        working = self._rows([self._worker(work) for work in run.pending if not work.errand])
        footer = Text(f"{spend(run.usage)} · {duration(time.monotonic() - self._began)}", "dim")
        body = Group(working, *_objections(run))
        panel = Panel(
            body,
            title=_progress(run),
            title_align="left",
            subtitle=footer,
            subtitle_align="right",
            border_style="grey50",
        )
        # The cursor rests on a line of its own, or an echoed ^C would wrap and leave part of the panel behind.
        return Group(Text(), panel, Text())

    def _worker(self, work: Work) -> tuple[RenderableType, Text, Text]:
        now, task = time.monotonic(), work.task or work.kind
        doing = line(DOING.get(task, task)).append(f"  {duration(now - self._seen.get(work.id, now))}", "dim")
        return self._spinner, line(work.role or work.service, work.side or "good"), doing


def _progress(run: Run) -> Text:
    now = PHASES.index(run.phase)
    steps = [Text(f"✓ {phase.title()}", "good") for phase in PHASES[:now]]
    steps.append(Text(run.phase.title() + (f", round {run.round}" if run.round else ""), "bold default"))
    steps += [Text(phase.title(), "dim") for phase in PHASES[now + 1 :]]
    return Text(" → ").join(steps).append(f" · {run.complexity}" if run.complexity else "", "dim")


def _objections(run: Run) -> list[Text]:
    closed = ("accepted", "rejected", "compromised", "dismissed", "deferred")
    tally = Counter(each.status if each.status in closed else "open" for each in run.objections)
    styles = {"open": "warn", "accepted": "good"}
    parts = [Text(f"{number} {status}", styles.get(status, "dim")) for status, number in tally.items()]
    return [Text.assemble(("  objections: ", "dim"), Text(", ").join(parts))] if parts else []


def _is_unpriced(run: Run) -> bool:
    return run.usage.dollars is None and run.usage.calls > 0
