"""Renders the live page and the one-file export from the same templates, which escape all text."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from rebut_gateway.page import debate, diff, drawing, review, wording
from rebut_schemas.activity import Activity
from rebut_schemas.run import Run, Status
from rebut_shared import activity
from rebut_shared.spend import Spend

STATIC = Path(__file__).parent / "static"
STYLES = ("base.css", "run.css", "debate.css", "lists.css")

templates = Environment(
    loader=PackageLoader("rebut_gateway.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(wording.FILTERS)
templates.globals.update(
    styles=STYLES,
    live=True,
    logs={},
    logs_at=debate.logs_at,
    people_at=debate.people_at,
    people_in=debate.people_in,
    answered_by=debate.answered_by,
    is_for_review=review.is_for_review,
    open_objections=review.open_objections,
    failures_of=review.failures_of,
    STATUSES=get_args(Status),
    in_brief=activity.in_brief,
    GONE=activity.GONE,
    phases=debate.phases,
    split_diff=diff.split,
    draw=drawing.draw,
    Spend=Spend,
)


def render(view: str, **values: Any) -> str:
    return templates.get_template(f"{view}.html").render(values)


def export(run: Run, diff: str, logs: Mapping[str, Activity] | None = None) -> str:
    """The run as one HTML file that runs no script and loads nothing."""
    style = "".join((STATIC / name).read_text(encoding="utf-8") for name in STYLES)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return render("run", run=run, diff=diff, logs=logs or {}, live=False, style=style, style_digest=digest)
