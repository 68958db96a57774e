"""Coverage for Go, through `go test -coverprofile`."""

import posixpath
import re
import shlex

from rebut_repo.languages.base import CoverageMeter, Invocation, Job
from rebut_repo.languages.coverage import ANYONE, Coverage
from rebut_repo.languages.go.runner import GoTest, folder_of
from rebut_repo.languages.meters import any_test_has

BLOCK = re.compile(r"^(.+)/([^/\n]+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", re.MULTILINE)


class GoMeter(CoverageMeter):
    tool = "a test command that calls `go test` once, with no coverage options of its own"

    def attach(self, invocation: Invocation, job: Job) -> Invocation:
        command, variables = invocation
        folders = {posixpath.dirname(job.local(path)) for path in job.watched}
        packages = ",".join(sorted(f"./{folder}" for folder in folders if not folder.startswith("..")))
        if (
            not packages
            or len(re.findall(GoTest.pattern, command)) != 1
            or re.search(r"\s--?cover(pkg|profile)", command)
        ):
            return invocation
        options = shlex.join([f"-coverpkg={packages}", f"-coverprofile={job.meter}/log"])
        return re.sub(GoTest.pattern, lambda go: f"{go[0]} {options}", command), variables

    def read(self, log: str, job: Job) -> Coverage:
        blocks = set(BLOCK.findall(log))
        folders = {package: folder_of(package, job) for package in {block[0] for block in blocks}}
        found = Coverage({path: {} for path in job.watched if not re.search(r"\bfunc\b", job.read(path))})
        for package, file, first, last, count in blocks:
            path = posixpath.normpath(f"{folders[package]}/{file}")
            found.loaded.add(path)
            lines = found.ran.setdefault(path, {})
            for line in (line for line in job.watched.get(path, ()) if int(first) <= line <= int(last)):
                lines.setdefault(line, set()).update([ANYONE] if int(count) else [])
        if any_test_has(r"\bexec\.Command", GoTest.modules, job):
            found.doubts = dict.fromkeys(job.watched, "Tests start programs, in which nothing is measured.")
        return found
