"""Tools that run something in the sandbox."""

import re
from abc import abstractmethod
from collections import Counter
from typing import Literal

from pydantic import Field

from rebut_repo.project import Session, TestReport
from rebut_repo.sandbox import Execution
from rebut_specialist.documents import Documents
from rebut_specialist.tools.base import PAGE_CHARS, RepoPath, Tool, ToolError, folded_lines, page
from rebut_specialist.tools.failures import digest
from rebut_specialist.turn.working_copy import WorkingCopy, ignored_notice

MAX_COMMAND_CHARS = 24_000
READS_HISTORY = re.compile(r"\bgit\b.*\b(log|shortlog|blame|annotate|show|diff|rev-list|cat-file)\b")
FEW_FILES = 3
"""When a command leaves more ignored files than this, they are taken for build output, but for those that it names."""


class Running(Tool):
    """A tool that works on the change, on the base, or on both for comparison."""

    side: Literal["change", "base", "both"] = "change"
    """Only `run_tests` with `files` brings new tests to the base."""

    @property
    def succeeded(self) -> bool:
        """What is run on the base is run to be looked at."""
        return self._succeeded and self.side == "change"

    @abstractmethod
    async def run(self, session: Session, working_copy: WorkingCopy, documents: Documents) -> str: ...

    def files_needed(self) -> list[str]:
        """The files that the base is to have as they are now, beside those that the role has added."""
        return []

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        if self.side == "change":
            return await self.run(await working_copy.session(), working_copy, documents)
        before = await self.run(await working_copy.base_session(self.files_needed()), working_copy, documents)
        if self.side == "base":
            return before
        after = await self.run(await working_copy.session(), working_copy, documents)
        return (
            f"The same on both:\n{after}" if before == after else f"On the base:\n{before}\n\nOn the change:\n{after}"
        )


class RunCommand(Running, title="Run"):
    """Runs a shell command, git log and blame too. Set any variable that the test command sets."""

    command: str
    timeout: int = Field(120, ge=1, le=1800)
    """Seconds."""

    async def run(self, session: Session, working_copy: WorkingCopy, documents: Documents) -> str:
        if len(self.command) > MAX_COMMAND_CHARS or "\0" in self.command:
            raise ToolError(f"a command has at most {MAX_COMMAND_CHARS} characters, and no NUL.")
        env = await working_copy.history() if READS_HISTORY.search(self.command) else {}
        execution = await session.run(self.command, timeout=self.timeout, env=env, quickly=True)
        working_copy.has_executed |= not execution.timed_out
        ignored = await working_copy.newly_ignored()
        if len(ignored) > FEW_FILES:
            ignored = [path for path in ignored if path.rpartition("/")[2] in self.command]
        self._succeeded = execution.exit_code == 0 and not ignored
        printed = working_copy.masks.hide(execution.unmasked.decode(errors="replace"))
        return f"{_output(execution, printed, documents)}\n{ignored_notice(ignored)}".rstrip()


class RunTests(Running):
    """Runs the tests as the verifier does: all, or those of some files."""

    files: list[RepoPath] = []

    def files_needed(self) -> list[str]:
        return self.files

    async def run(self, session: Session, working_copy: WorkingCopy, documents: Documents) -> str:
        if not working_copy.project.test_command:
            raise ToolError("the project has no test command.")
        reports = await session.test_suites(only=self.files or None)
        await working_copy.newly_ignored()  # what tests leave behind is not the role's writing
        working_copy.has_executed |= any(each.results and not each.execution.timed_out for each in reports.values())
        self._succeeded = all(map(_has_passed, reports.values()))
        summaries = {name: _summary(report, documents) for name, report in reports.items()}
        return "\n\n".join(f"{name}: {text}" if len(reports) > 1 else text for name, text in summaries.items())


class UpdateLockFiles(Tool):
    """Regenerates the lock files after you have edited a manifest."""

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        paths = await (await working_copy.session()).relock()
        self._succeeded = True
        return f"Updated {', '.join(paths)}." if paths else "No lock file needed it."


def _has_passed(report: TestReport) -> bool:
    outcomes = {result.outcome for result in report.results.values()}
    return report.execution.exit_code == 0 and outcomes - {"skipped"} == {"passed"}


def _summary(report: TestReport, documents: Documents) -> str:
    if not report.results or report.execution.timed_out:
        problem = report.problem or "The tests gave no full report."
        return f"{problem}\n{_output(report.execution, report.execution.output.decode(errors='replace'), documents)}"
    counts = Counter(result.outcome for result in report.results.values())
    failures = [result for result in report.results.values() if result.outcome in ("failed", "unloadable")]
    lines = [", ".join(f"{count} {outcome}" for outcome, count in counts.items())]
    if failures:
        lines.append(digest([(f"{each.outcome}: {each.id}", each.message) for each in failures]))
        lines.append(f"[The whole output is the document {documents.keep(report.execution.output)}.]")
    return "\n".join(lines)


def _output(execution: Execution, text: str, documents: Documents) -> str:
    if len(text) > PAGE_CHARS:
        more = f"Go on with read_document, id={documents.keep(text.encode())}, line={{}}."
        text = page(folded_lines(text), more=more)
    ending = "Stopped: it ran out of time." if execution.timed_out else f"Exit code {execution.exit_code}."
    return f"{ending}\n{text}".rstrip()
