"""What the languages' meters share."""

import re
import shlex

from rebut_repo.languages.base import CoverageMeter, Invocation, Job
from rebut_repo.languages.coverage import ANYONE, Coverage


class Logged(CoverageMeter):
    """Its script logs a row for each event: its kind, a file's number, a line, and a test or reason."""

    def read(self, log: str, job: Job) -> Coverage:
        """Raises ValueError or LookupError for a malformed log."""
        paths = list(job.watched)
        found = Coverage({path: {line: set() for line in job.watched[path]} for path in paths})
        unfinished: set[str] = set()
        for kind, number, line, text in (row.split("\t", 3) for row in dict.fromkeys(log.split("\n")) if row):
            if kind == "ran":
                found.ran[paths[int(number)]].setdefault(int(line), set()).add(self.test_id(text, job))
            elif kind == "load":
                found.loaded.add(paths[int(number)])
            elif kind == "void" and not found.ran[paths[int(number)]].get(int(line)):
                found.ran[paths[int(number)]].pop(int(line), None)
            elif kind == "doubt":
                found.doubts |= dict.fromkeys([paths[int(number)]] if number else paths, text[:200])
            elif kind in ("open", "close"):
                unfinished ^= {text}
        if unfinished:
            found.doubts |= dict.fromkeys(paths, "A process was killed before it could say what it had run.")
        # The meter may have been only in a program that starts the tests, and not in theirs.
        return found if found.loaded or found.doubts or re.search(r"^tests\t", log, re.MULTILINE) else Coverage()

    def test_id(self, name: str, job: Job) -> str:
        return job.locate(name) if name else ANYONE


def prepended(invocation: Invocation, variable: str, value: str, separator: str) -> Invocation:
    """Puts a value before a variable's others, also where the command sets the variable itself."""
    command, variables = invocation
    command = re.sub(rf"(?<![\w$]){variable}=", lambda found: f'{found[0]}"$REBUT_{variable}{separator}"', command)
    joined = separator.join(filter(None, [value, variables.get(variable)]))
    return command, variables | {variable: joined, f"REBUT_{variable}": value}


def wrapped(invocation: Invocation, *script: str) -> Invocation:
    """Has a shell script run the command, which is its last argument."""
    command, variables = invocation
    return shlex.join(["bash", *script, command]), variables


def any_test_has(pattern: str, modules: str, job: Job) -> bool:
    return any(re.search(pattern, job.read(path)) for path in job.paths if re.search(modules, path))
