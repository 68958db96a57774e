"""Coverage for Rust, through the compiler's instrumentation and LLVM's tools."""

import re
from pathlib import Path

from rebut_repo.languages.base import CoverageMeter, Invocation, Job
from rebut_repo.languages.coverage import ANYONE, Coverage
from rebut_repo.languages.meters import wrapped


class LlvmMeter(CoverageMeter):
    scripts = (Path(__file__).with_name("reporters") / "llvm-cov.sh",)
    tool = "LLVM's tools (`rustup component add llvm-tools`)"

    def attach(self, invocation: Invocation, job: Job) -> Invocation:
        return wrapped(invocation, f"{job.meter}/llvm-cov.sh", str(job.report))

    def read(self, log: str, job: Job) -> Coverage:
        """It is in the format of LCOV, which has no record of a file without functions."""
        found = Coverage({path: {} for path in job.watched if not re.search(r"\bfn\b", job.read(path))})
        for file, record in re.findall(r"^SF:(.*)\n((?s:.*?))^end_of_record", log, re.MULTILINE):
            if (path := job.locate(file)) in job.watched:
                found.loaded.add(path)
                counts = re.findall(r"^DA:(\d+),(\d+)", record, re.MULTILINE)
                found.ran[path] = {int(line): {ANYONE} if int(count) else set() for line, count in counts}
        with_examples = (path for path in job.watched if re.search(r"^\s*//[/!] *```", job.read(path), re.MULTILINE))
        found.doubts = dict.fromkeys(with_examples, "LLVM does not measure the examples in its documentation.")
        return found
