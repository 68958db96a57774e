"""A repository's history of lessons, and the priors that follow from it. No I/O.

The priors depend on which entries there are, not on their order or on how often one is repeated. That is what makes
a redelivered message harmless, and lets two histories be merged.
"""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from rebut_priors.lessons import Lesson, excerpt
from rebut_schemas.base import Document, Name, Severity
from rebut_schemas.prior import Prior

FIRST_CONFIDENCE, REINFORCEMENT, MAX_CONFIDENCE = 0.35, 0.15, 0.95
FADE, MIN_CONFIDENCE = 0.8, 0.1
MOST_PRIORS = 100
MOST_ROOT_CAUSES = 4
WEIGHTS: dict[Severity, int] = {"minor": 1, "major": 2, "critical": 3}


class Learned(Document):
    type: Literal["learned"] = "learned"
    run: Name
    started: AwareDatetime
    task: str
    lessons: list[Lesson]
    covered: list[str]


class Forgotten(Document):
    """These runs no longer count towards these priors. A later run can teach them afresh."""

    type: Literal["forgotten"] = "forgotten"
    runs: dict[str, list[Name]]
    """By the prior's id."""


Entry = Annotated[Learned | Forgotten, Field(discriminator="type")]


class LessonHistory:
    def __init__(self, repo: str, entries: Iterable[Entry]) -> None:
        self.repo = repo
        self._runs: dict[str, Learned] = {}
        self._forgotten: set[tuple[str, str]] = set()
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> bool:
        """Takes in an entry, and says whether it held anything new."""
        if isinstance(entry, Forgotten):
            fresh = {(prior, run) for prior, runs in entry.runs.items() for run in runs} - self._forgotten
            self._forgotten |= fresh
            return bool(fresh)
        known = self._runs.get(entry.run)
        if known is None:
            self._runs[entry.run] = entry
            return True
        origins = {lesson.origin for lesson in known.lessons}
        lessons = [lesson for lesson in entry.lessons if lesson.origin not in origins]
        covered = sorted(set(entry.covered) - set(known.covered))
        self._runs[entry.run] = known.model_copy(
            update={"lessons": known.lessons + lessons, "covered": known.covered + covered}
        )
        return bool(lessons or covered)

    def forgetting(self, prior: str | None) -> Forgotten:
        """The entry that forgets one prior or, with None, all: also those that are too faint to be listed."""
        runs: dict[str, list[str]] = {}
        for run in self._runs.values():
            for taught in self._taught(run):
                if prior in (None, taught):
                    runs.setdefault(taught, []).append(run.run)
        return Forgotten(runs=runs)

    def priors(self) -> list[Prior]:
        """Works out the priors, ranked by confidence and severity, and then by which was seen last."""
        priors: dict[str, Prior] = {}
        needs: dict[str, set[str]] = {}
        for run in sorted(self._runs.values(), key=lambda run: (run.started, run.run)):
            taught, covered = self._taught(run), set(run.covered)
            for prior in list(priors.values()):
                if prior.id not in taught and needs[prior.id] <= covered:
                    prior.confidence = round(prior.confidence * FADE, 2)
                    if prior.confidence < MIN_CONFIDENCE:
                        del priors[prior.id]
            for name, lesson in taught.items():
                priors[name] = self._reinforced(priors.pop(name, None), lesson, run)
                needs[name] = set(lesson.needs)
            if len(priors) > MOST_PRIORS:
                kept = {prior.id for prior in _ranked(priors)[:MOST_PRIORS]}
                priors = {name: prior for name, prior in priors.items() if name in kept}
        return _ranked(priors)

    def _taught(self, run: Learned) -> dict[str, Lesson]:
        """Picks the gravest of a run's lessons for each prior, since a run counts once."""
        lessons = sorted(run.lessons, key=lambda lesson: WEIGHTS[lesson.severity])
        return {lesson.prior: lesson for lesson in lessons if (lesson.prior, run.run) not in self._forgotten}

    def _reinforced(self, old: Prior | None, lesson: Lesson, run: Learned) -> Prior:
        confidence = max(FIRST_CONFIDENCE, old.confidence + REINFORCEMENT if old else 0)
        return Prior(
            id=lesson.prior,
            repo=self.repo,
            pattern=lesson.pattern,
            category=lesson.category,
            topic=excerpt(lesson.topic),
            severity=max(lesson.severity, old.severity, key=WEIGHTS.__getitem__) if old else lesson.severity,
            count=old.count + 1 if old else 1,
            confidence=round(min(confidence, MAX_CONFIDENCE), 2),
            latest_task=run.task,
            latest_run=run.run,
            mitigation=lesson.mitigation,
            root_causes=list(dict.fromkeys(lesson.root_causes + (old.root_causes if old else [])))[:MOST_ROOT_CAUSES],
            roles=list(dict.fromkeys(lesson.roles + (old.roles if old else []))),
        )


def _ranked(priors: dict[str, Prior]) -> list[Prior]:
    return sorted(priors.values(), key=lambda prior: prior.confidence * WEIGHTS[prior.severity])[::-1]
