"""The evidence as notes on a pull request's lines, in the forms that GitHub and GitLab take from a job."""

import json
import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Literal, NamedTuple

from rebut_schemas.evidence import DELIVERABLE, Evidence, TestFailure
from rebut_shared.claims import headline, line_ranges
from rebut_shared.wording import ZERO_WIDTH
from rebut_verifier.report import cause, printable

MOST_PER_LEVEL = 10
"""GitHub shows no more from one step."""
SEVERITIES = {"error": "major", "warning": "minor", "notice": "info"}


class Annotation(NamedTuple):
    level: Literal["error", "warning", "notice"]
    title: str
    message: str
    path: str = ""
    line: int = 1


def annotations(evidence: Evidence) -> Iterator[Annotation]:
    """The verdict first, then what stands against the change, and then advice."""
    is_good = evidence.verdict in DELIVERABLE and not evidence.broken_claims
    yield Annotation("notice" if is_good else "error", f"Rebut: {headline(evidence)}", " ".join(evidence.reasons))
    for found in evidence.findings:
        title = f"{found.id} (waived)" if found.waived else found.id
        yield Annotation("notice" if found.waived else "error", title, found.detail, found.path, found.line or 1)
    for failure in evidence.failures:
        yield Annotation("error", failure.test, cause(failure.message), *_place(failure))
    for gap in evidence.not_run:
        yield Annotation("warning", f"Not run: {gap.what}", gap.why)
    for each in evidence.uncovered_lines:
        message = f"No test ran these changed lines: {line_ranges(each.lines)}."
        yield Annotation("warning", "Not covered", message, each.path, min(each.lines, default=1))
    for mutant in evidence.survivors:
        yield Annotation("notice", "No test noticed this fault", mutant.description, mutant.path, mutant.line)


def _place(failure: TestFailure) -> tuple[str, int]:
    """The test's file, if its id names one, and the line of it that the message names."""
    path = failure.test.partition("::")[0]
    if not re.fullmatch(r"\S+\.\w+", path):
        return "", 1
    line = re.search(rf'\b{re.escape(path.rpartition("/")[2])}(?::|", line )(\d{{1,7}})', failure.message)
    return path, int(line[1]) if line else 1


def github(evidence: Evidence) -> str:
    """Workflow commands, one on each line."""

    def data(words: str) -> str:
        return printable(words).replace("%", "%25").replace("##[", f"##{ZERO_WIDTH}[")

    def value(words: str) -> str:
        return data(words).replace(":", "%3A").replace(",", "%2C")

    lines, every = [], list(annotations(evidence))
    for level in SEVERITIES:
        for note in [note for note in every if note.level == level][:MOST_PER_LEVEL]:
            place = f",file={value(note.path)},line={note.line}" if note.path else ""
            lines.append(f"::{level} title={value(note.title)}{place}::{data(note.message)}\n")
    return "".join(lines)


def gitlab(evidence: Evidence) -> str:
    """A Code Quality report. Each entry needs a file, so one about the whole change goes on its first."""
    first = evidence.changes[0].path if evidence.changes else "."
    entries = [
        {
            "check_name": "rebut",
            "description": f"{printable(note.title)}. {printable(note.message)}",
            "fingerprint": sha256(repr(note).encode()).hexdigest(),
            "severity": SEVERITIES[note.level],
            "location": {"path": note.path or first, "lines": {"begin": note.line}},
        }
        for note in annotations(evidence)
        if note.path or note.level != "notice"  # GitLab would count a good verdict as a fault
    ]
    return json.dumps(entries, indent=2) + "\n"
