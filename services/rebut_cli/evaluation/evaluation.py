"""Every task under every configuration. A score that is on disk is never earned twice."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rebut_cli.evaluation.configurations import attempt
from rebut_cli.evaluation.grading import Grader
from rebut_cli.evaluation.report import Report, write_report
from rebut_cli.evaluation.repos import task_repo
from rebut_cli.evaluation.scores import Configuration, Score
from rebut_cli.evaluation.tasks import Task
from rebut_cli.settings import Flags
from rebut_repo.project import SetupFailed
from rebut_schemas.budget import Budget
from rebut_shared.blobs import Blobs, FolderBucket
from rebut_shared.errors import RebutError
from rebut_shared.files import write_atomically
from rebut_shared.tasks import side_by_side
from rebut_verifier.settings import VerifierSettings


@dataclass(frozen=True)
class Evaluation:
    tasks: list[Task]
    configurations: list[Configuration]
    beside: Path
    """The folder of the tasks file."""
    folder: Path
    flags: Flags
    budget: Budget

    async def run(self, jobs: int, progress: Callable[[str, str], None]) -> Report:
        scores: dict[str, list[Score]] = {configuration: [] for configuration in self.configurations}
        unfinished: dict[str, str] = {}
        room = asyncio.Semaphore(jobs)

        async def judge(task: Task, configuration: Configuration) -> None:
            name = f"{configuration}/{task.id}"
            async with room:
                try:
                    score = await self._score(task, configuration)
                except RebutError as error:
                    unfinished[name] = str(error)
                    progress(name, f"unfinished: {error}")
                else:
                    scores[configuration].append(score)
                    progress(name, ", ".join([score.grade, *score.findings]))

        await side_by_side(*(judge(task, each) for task in self.tasks for each in self.configurations))
        ordered = {name: sorted(own, key=lambda score: score.task) for name, own in scores.items()}
        return write_report(self.folder, ordered, unfinished)

    async def _score(self, task: Task, configuration: Configuration) -> Score:
        """An attempt's folder is named for all that it depends on, so that other models or tasks never reuse it."""
        flags = {
            name: value for name, value in self.flags.items() if configuration == "mixed" or name != "challenger_model"
        }
        home = self.folder / configuration / _name(task, sorted(flags.items()), self.budget)
        if (kept := home / "score.json").exists():
            return Score.model_validate_json(kept.read_bytes())

        repo = await task_repo(task, self.beside, self.folder / "repos" / _name(task))
        score, change, declarations = await attempt(task, configuration, repo, home, flags, self.budget)
        grader = Grader(VerifierSettings.load(**flags), self.folder / "grading", Blobs(FolderBucket(home / "blobs")))
        if change and change.commit != change.base:
            try:
                score.findings = await grader.findings(change, declarations)
            except SetupFailed as failure:
                score.detail = failure.cause
            if score.grade == "solved":
                score.patch = await grader.patch(change)
                unsolved, score.regressions = await grader.failures(task, change)
                if failures := list(dict.fromkeys([*unsolved, *score.regressions])):
                    score.grade, score.detail = "wrong", f"Not passing: {', '.join(failures[:10])}"
        write_atomically(kept, score.model_dump_json(indent=2).encode())
        return score


def _name(task: Task, *more: object) -> str:
    """A task without regression tests has the name under which the first release stored its scores."""
    fields = task.model_dump_json(exclude=None if task.regression_tests else {"regression_tests"})
    return f"{task.id}-{hashlib.sha256(repr((fields, more)).encode()).hexdigest()[:8]}"
