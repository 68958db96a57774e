"""Takes coverage in one run of the tests, with the meter of each watched file's language."""

import os
import shutil
from pathlib import Path

from rebut_repo.folders import is_plain
from rebut_repo.languages.base import CoverageMeter, Invocation, Job
from rebut_repo.languages.coverage import Coverage
from rebut_repo.languages.registry import language_of
from rebut_repo.project.report import REPORT_BYTES


class Metering:
    def __init__(self, job: Job, report: Path) -> None:
        """`report` is the job's, as this process sees it. The meters' folders lie beside it."""
        self.meters: list[tuple[CoverageMeter, Job, Path]] = []
        for meter in dict.fromkeys(filter(None, (language_of(path).meter for path in job.watched))):
            watched = {path: lines for path, lines in job.watched.items() if language_of(path).meter is meter}
            name = f"{report.stem}-{len(self.meters)}"
            own = job._replace(watched=watched, meter=job.report.with_name(name))
            self.meters.append((meter, own, report.with_name(name)))

    def attach(self, invocation: Invocation) -> Invocation:
        for meter, job, folder in self.meters:
            folder.mkdir()
            rows = (f"{' '.join(map(str, lines))}\t{job.root / path}\n" for path, lines in job.watched.items())
            (folder / "watched").write_bytes(os.fsencode("".join(rows)))
            (folder / "root").write_bytes(os.fsencode(job.root))
            for script in meter.scripts:
                shutil.copy(script, folder)
            invocation = meter.attach(invocation, job)
        return invocation

    def read(self) -> Coverage:
        return Coverage.merged(read_log(meter, job, folder / "log") for meter, job, folder in self.meters)


def read_log(meter: CoverageMeter, job: Job, log: Path) -> Coverage:
    """The code under test could have written anything there."""
    if not is_plain(log):
        return Coverage()
    try:
        if log.stat().st_size > REPORT_BYTES:
            raise ValueError
        return meter.read(log.read_text(errors="replace"), job)
    except (OSError, ValueError, LookupError):
        return Coverage(doubts=dict.fromkeys(job.watched, "The meter's log cannot be read."))
