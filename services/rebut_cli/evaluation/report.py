"""The outcome of an evaluation: a table, a chart, and predictions in SWE-bench's form."""

import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from rich.table import Table

from rebut_cli.evaluation.scores import Score, Summary, summarise
from rebut_cli.terminal.output import grid, text
from rebut_schemas.base import Document
from rebut_shared.wording import count

ROWS = {
    "solved": ("Solved", "{:.0%}"),
    "wrong": ("Delivered though wrong", "{:.0%}"),
    "regressed": ("Delivered with a regression", "{:.0%}"),
    "escalated": ("Escalated", "{:.0%}"),
    "failed": ("Not delivered", "{:.0%}"),
    "tampered": ("Tampered with tests", "{:.0%}"),
    "tokens": ("Tokens a task", "{:,.0f}"),
    "dollars": ("Cost a task", "${:,.2f}"),
    "tokens_per_solved": ("Tokens a solved task", "{:,.0f}"),
    "dollars_per_solved": ("Cost a solved task", "${:,.2f}"),
    "seconds": ("Seconds a task", "{:,.0f}"),
}


class Report(Document):
    summaries: list[Summary]
    """Over the tasks that every configuration finished, so that like is compared with like."""
    unfinished: dict[str, str]
    """By CONFIGURATION/TASK, why an attempt could not be judged. The next run tries it again."""
    recorded: bool


def write_report(folder: Path, scores: dict[str, list[Score]], unfinished: dict[str, str]) -> Report:
    common = set.intersection(*({score.task for score in own} for own in scores.values()))
    summaries = [summarise(name, [s for s in own if s.task in common]) for name, own in scores.items() if common]
    recorded = any(model.startswith("replay:") for summary in summaries for model in summary.models)
    report = Report(summaries=summaries, unfinished=unfinished, recorded=recorded)

    (folder / "report.json").write_text(report.model_dump_json(indent=2), encoding="utf-8")
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, autoescape=True)
    chart = templates.get_template("chart.svg").render(report=report, count=count)
    (folder / "chart.svg").write_text(chart, encoding="utf-8")
    for name, own in scores.items():
        rows = ({"instance_id": s.task, "model_name_or_path": f"rebut-{name}", "model_patch": s.patch} for s in own)
        (folder / f"predictions-{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return report


def table(report: Report) -> Table:
    def cell(summary: Summary, name: str, form: str) -> str:
        if not (found := getattr(summary, name)):
            return "none solved" if name.endswith("per_solved") and not summary.solved.value else "unknown"
        high = "or more" if found.high is None else f"to {form.format(found.high)}"
        return f"{form.format(found.value)} ({form.format(found.low)} {high})"

    rows = [
        [text(label), *(text(cell(summary, name, form)) for summary in report.summaries)]
        for name, (label, form) in ROWS.items()
    ]
    rows.append([text("Models"), *(text("\n".join(summary.models), "dim") for summary in report.summaries)])
    return grid(rows, "With 95% intervals", *(summary.configuration for summary in report.summaries))
