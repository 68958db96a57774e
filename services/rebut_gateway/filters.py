"""The query by which the page and the API narrow down runs."""

from datetime import date
from typing import Annotated

from fastapi import Depends
from pydantic import BeforeValidator, Field

from rebut_schemas.queries import RunFilter
from rebut_schemas.run import Status

Blank = BeforeValidator(lambda given: given.strip() or None if isinstance(given, str) else given)
"""A browser sends a form's empty fields too."""
Text = Annotated[Annotated[str, Field(max_length=2000)] | None, Blank]
Day = Annotated[date | None, Blank]


async def _run_filter(
    search: Text = None,
    status: Annotated[Status | None, Blank] = None,
    repo: Text = None,
    model: Text = None,
    since: Day = None,
    until: Day = None,
) -> RunFilter:
    return RunFilter(search=search, status=status, repo=repo, model=model, since=since, until=until)


Wanted = Annotated[RunFilter, Depends(_run_filter)]
