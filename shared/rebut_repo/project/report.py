"""What a run of the tests showed, test by test."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from rebut_repo.folders import is_direct, is_plain
from rebut_repo.languages.base import TestResult
from rebut_repo.languages.coverage import Coverage
from rebut_repo.languages.junit import NotAReport
from rebut_repo.sandbox import Execution
from rebut_shared.masking import Masker
from rebut_shared.wording import shorten_middle

MESSAGE_CHARS = 4000
REPORT_BYTES = 256 * 2**20


@dataclass(frozen=True)
class TestReport:
    __test__ = False

    results: dict[str, TestResult]
    execution: Execution
    command: str
    problem: str = ""
    """A sentence on why there are no results: the report is missing or unreadable, or holds none of a selection."""
    whole: bool = True
    """Whether the whole suite was run. It is also for a selection, where the runner or command cannot take one."""
    coverage: Coverage = field(default_factory=Coverage)
    terse: bool = False
    """Whether its messages lack their tracebacks."""

    @property
    def reported(self) -> bool:
        return not self.problem


def read_report(path: Path, read: Callable[[bytes], Iterable[TestResult]]) -> tuple[dict[str, TestResult], str]:
    """The results in a file or in a folder of XML files, or else why there are none.

    The code under test could have written anything there, and `read` raises ValueError for what it cannot take.
    """
    is_folder = is_direct(path) and path.is_dir()
    files = sorted(path.rglob("*.xml")) if is_folder else [path]
    if not files or not all(map(is_plain, files)):
        return {}, "The test command wrote no report."
    if sum(file.stat().st_size for file in files) > REPORT_BYTES:
        return {}, f"The report is larger than {REPORT_BYTES // 2**20} MiB."
    results: list[TestResult] = []
    others = 0
    for file in files:
        name = f"The report {file.relative_to(path)}" if is_folder else "The report"
        if not file.stat().st_size:
            return {}, f"{name} is empty."
        try:
            results += read(file.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            others += 1
            if not isinstance(error, NotAReport) or others == len(files):
                return {}, f"{name} cannot be read: {' '.join(str(error).split())[:300]}."
    return by_id(results), ""


def by_id(results: Iterable[TestResult]) -> dict[str, TestResult]:
    """Keeps tests of the same name apart, and their messages masked and short. Ids are masked only in results."""
    seen: Counter[str] = Counter()
    found: dict[str, TestResult] = {}
    masker = Masker()
    for result in results:
        unique = result.id
        while unique in found:
            seen[result.id] += 1
            unique = f"{result.id} #{seen[result.id] + 1}"
        message = result.message and masker.mask(result.message.strip())
        found[unique] = replace(result, id=unique, message=shorten_middle(message, MESSAGE_CHARS))
    return found
