"""Finds runs among their cards, and sums up what they spent. There is no I/O here."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, timedelta

from rebut_schemas.budget import Usage
from rebut_schemas.queries import RunFilter, SpendReport, SpendTotal
from rebut_schemas.run import RunSummary


def _day(run: RunSummary) -> date:
    return run.started.astimezone(UTC).date()


def matches(wanted: RunFilter, run: RunSummary, tags: Iterable[str]) -> bool:
    """`tags` are those of the run's card, which hold the addresses of its issue and pull request."""
    addresses = [tag for tag in tags if "://" in tag]
    text = " ".join([run.title, run.run, run.repo, run.branch or "", *addresses]).casefold()
    return (
        wanted.status in (None, run.status)
        and wanted.repo in (None, run.repo)
        and (wanted.model is None or wanted.model in run.usage_by_model)
        and (wanted.since or date.min) <= _day(run) <= (wanted.until or date.max)
        and all(word in text for word in (wanted.search or "").casefold().split())
    )


def spend(runs: Iterable[RunSummary], model: str | None = None) -> SpendReport:
    """With a `model`, only what was spent on that one."""
    by_repo, by_model, by_week = (defaultdict[str, list[Usage]](list) for _ in range(3))
    for run in runs:
        usage, day = run.usage_by_model[model] if model else run.usage, _day(run)
        by_repo[run.repo].append(usage)
        by_week[(day - timedelta(days=day.weekday())).isoformat()].append(usage)
        for name, part in ({model: usage} if model else run.usage_by_model or {"": usage}).items():
            if name or part.calls or not part.is_exact:
                by_model[name].append(part)
    repos = _dearest_first(by_repo)
    return SpendReport(
        runs=sum(total.runs for total in repos),
        usage=sum((total.usage for total in repos), Usage()),
        by_repo=repos,
        by_model=_dearest_first(by_model),
        by_week=sorted(_totals(by_week), key=lambda total: total.name, reverse=True),
    )


def _totals(groups: dict[str, list[Usage]]) -> list[SpendTotal]:
    return [SpendTotal(name=name, runs=len(usages), usage=sum(usages, Usage())) for name, usages in groups.items()]


def _dearest_first(groups: dict[str, list[Usage]]) -> list[SpendTotal]:
    return sorted(_totals(groups), key=lambda total: (-total.usage.known_dollars, -total.usage.tokens, total.name))
