"""`python -m unittest`, with a report in JSON. It runs in the project's Python, which may be old.

Usage: run_unittest.py REPORT FILES_AND_NAMES_AS_JSON [--through SCRIPT_OR_MODULE] [arguments]
"""

from __future__ import annotations

import builtins
import json
import os
import runpy
import sys
import unittest
from pathlib import Path
from typing import Any

REPORT = Path(sys.argv[1])
FILES, NAMES = json.loads(sys.argv[2])
ONLY = {Path(name).resolve() for name in FILES}


def module_file(module: str) -> Path:
    """A module that could not be imported is looked for where it would have come from."""
    if loaded := getattr(sys.modules.get(module), "__file__", None):
        return Path(loaded).resolve()
    stems = [Path(folder, *module.split(".")) for folder in sys.path]
    files = (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py"))
    return next((file.resolve() for file in files if file.exists()), Path(module))


def describe(test: Any) -> tuple[Path, str]:
    """The test's file and name. What stands for a whole module has no name."""
    kind = type(test)
    if kind.__module__ == "unittest.loader":
        return module_file(test._testMethodName), ""
    if kind.__module__ == "doctest":
        return Path(test._dt_test.filename or test.id()).resolve(), test.id()
    if kind.__module__.startswith("unittest."):
        return Path(test.id()), test.id()
    return module_file(kind.__module__), f"{kind.__qualname__}::{test._testMethodName}"


def is_chosen(test: Any) -> bool:
    file, name = describe(test)
    return not ONLY or (file in ONLY and (not NAMES or name.rpartition("::")[2] in ("", *NAMES)))


def flatten(suite: Any) -> list[Any]:
    return [test for each in suite for test in flatten(each)] if isinstance(suite, unittest.TestSuite) else [suite]


class NotingResult(unittest.TextTestResult):
    def startTestRun(self) -> None:  # noqa: N802
        self.ran: set[int] = set()

    def startTest(self, test: unittest.TestCase) -> None:  # noqa: N802
        self.ran.add(id(test))
        if hasattr(builtins, "__rebut_ran__"):
            os.environ["REBUT_CURRENT_TEST"] = "{}::{} (call)".format(*describe(test))
        super().startTest(test)

    def stopTest(self, test: unittest.TestCase) -> None:  # noqa: N802
        super().stopTest(test)
        os.environ.pop("REBUT_CURRENT_TEST", None)


class ReportingRunner(unittest.TextTestRunner):
    resultclass = NotingResult  # type: ignore[assignment]

    def run(self, test: Any) -> Any:
        tests = list(filter(is_chosen, flatten(test)))
        self.failfast = False
        result: Any = super().run(unittest.TestSuite(tests) if ONLY else test)
        failed: dict[int, str] = {}
        for case, message in [*result.errors, *result.failures, *((case, "") for case in result.unexpectedSuccesses)]:
            failed.setdefault(id(getattr(case, "test_case", case)), message)
        skipped = {id(case): reason for case, reason in result.skipped}
        skipped.update({id(case): "It is expected to fail." for case, _ in result.expectedFailures})
        rows = []
        for case in tests:
            file, name = describe(case)
            if id(case) in failed:
                outcome, message = "failed" if name else "unloadable", failed[id(case)]
            elif id(case) in skipped:
                outcome, message = "skipped", skipped[id(case)]
            else:
                outcome, message = fixture_outcome(case, result)
            rows.append({"file": str(file), "name": name, "outcome": outcome, "message": message})
        REPORT.write_text(json.dumps(rows))
        return result


def fixture_outcome(case: Any, result: Any) -> tuple[str, str]:
    """When the set-up or tear-down of a class or module fails or skips, so do its tests."""
    owners = (f"({type(case).__module__})", f"({type(case).__module__}.{type(case).__qualname__})")
    for outcome, fixtures in (("failed", result.errors), ("skipped", result.skipped)):
        for fixture, message in fixtures:
            if not isinstance(fixture, unittest.TestCase) and fixture.id().endswith(owners):
                return outcome, message
    return ("passed", "") if id(case) in result.ran else ("skipped", "The run ended before it.")


sys.path[0] = os.fspath(Path.cwd())
if sys.argv[3:4] != ["--through"]:
    sys.argv = ["python -m unittest", *sys.argv[3:]]
    unittest.main(module=None, testRunner=ReportingRunner)
else:
    unittest.TextTestRunner = ReportingRunner  # type: ignore[misc]
    sys.argv = sys.argv[4:]
    if sys.argv[0].endswith(".py"):
        sys.path[0] = os.fspath(Path(sys.argv[0]).resolve().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
