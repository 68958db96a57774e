"""Picks out of a run what its reviewer needs first."""

import re

from rebut_schemas.evidence import TestFailure, Validation
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.run import Run

CLOSED = ("accepted", "rejected", "compromised", "dismissed")
GRAVEST_FIRST = ("critical", "major", "minor")


def is_for_review(run: Run) -> bool:
    """Whether the change is finished, so that the page opens on it and not on the debate."""
    is_held = run.status == "waiting" and run.stop is not None and run.stop.kind == "change-approval"
    return run.evidence is not None and (run.status == "delivered" or is_held)


def open_objections(run: Run) -> list[ObjectionEntry]:
    entries = [entry for entry in run.objections if entry.status not in CLOSED]
    return sorted(entries, key=lambda entry: GRAVEST_FIRST.index(entry.severity))


def _words(test: str) -> list[str]:
    return re.findall(r"\w+", test)


def failures_of(validation: Validation, failures: list[TestFailure]) -> list[TestFailure]:
    """Those of the test that a validation names, which it may do without the test's file, class or row.

    A test whose file could not be loaded has that file's failure.
    """
    if validation.kind not in ("test", "kept-test"):
        return []
    wanted = _words(validation.target)

    def is_named(test: str) -> bool:
        forms = (test, re.sub(r"\[.*\]$| \(.*\)$| #\d+$", "", test), re.sub(r"(::\w+)/.*", r"\1", test))
        return any(_ends_with(form, validation.target) or _abridges(wanted, form) for form in forms)

    own = [failure for failure in failures if is_named(failure.test)]
    return own or [failure for failure in failures if validation.target.startswith(f"{failure.test}::")]


def _ends_with(test: str, target: str) -> bool:
    return test == target or test.endswith((f"::{target}", f" > {target}", f"/{target}"))


def _abridges(wanted: list[str], test: str) -> bool:
    """Whether the words are the test's own name, after some of the names of what holds it."""
    *owners, name = re.split(r"::| > ", test)
    own, remaining = _words(name), iter(_words(" ".join(owners)))
    return bool(own) and wanted[-len(own) :] == own and all(word in remaining for word in wanted[: -len(own)])
