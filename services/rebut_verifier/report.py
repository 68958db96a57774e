"""The evidence as people read it: the same sections in the terminal and in Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich import box
from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rebut_schemas.evidence import Evidence
from rebut_shared.wording import not_run
from rebut_verifier.execution.messages import error_in

MOST_ROWS = 20
COLOURS = {"proven": "green", "preserved": "green", "unproven": "yellow", "refuted": "red"}


@dataclass(frozen=True)
class Section:
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[object, ...]]

    def cells(self) -> list[list[str]]:
        more = [(f"and {len(self.rows) - MOST_ROWS} more", *[""] * (len(self.columns) - 1))]
        rows = self.rows[:MOST_ROWS] + (more if len(self.rows) > MOST_ROWS else [])
        return [[printable(str(cell)) for cell in row] for row in rows]


def printable(text: str) -> str:
    """One line without control characters, since a test can put anything in its name or its message."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())[:400]


def headline(evidence: Evidence) -> str:
    return evidence.verdict + not_run(evidence)


def tests(evidence: Evidence) -> Iterator[tuple[str, str]]:
    for test in evidence.fail_to_pass:
        if test in evidence.regressions:
            yield test, "passes as rewritten, but its old form now fails"
        elif test in evidence.unloadable_before:
            yield test, "could not load or finish, now passes (weaker)"
        else:
            yield test, "failed, now passes"


def sections(evidence: Evidence) -> list[Section]:
    main = [run for run in evidence.runs if not run.name.endswith("rerun")]
    sides = {evidence.base: "base", evidence.head: "head"}
    aside = {
        "its expectation changed": evidence.changed_expectations,
        "flaky, so it counts neither way": evidence.flaky,
        "fails with and without the change": evidence.already_failing,
    }
    mutants = f"Mutants that no test noticed ({len(evidence.survivors)} of {evidence.mutants_tried})"
    every = [
        Section("Claims that no longer hold", ("Claim",), [(claim,) for claim in evidence.broken_claims]),
        Section(
            "Runs",
            ("Run", "Source", "Tests", "Passed", "Failed", "Skipped", "Exit", "Time"),
            [
                (
                    r.name,
                    sides.get(r.source, r.source[:7]),
                    sides.get(r.tests, r.tests[:7]),
                    r.passed,
                    r.failed,
                    r.skipped,
                    "none" if r.exit_code is None else r.exit_code,
                    "reused" if r.cached else f"{r.seconds:.1f} s",
                )
                for r in main
            ],
        ),
        Section(
            "Against the change",
            ("Test", "Message"),
            [(each.test, error_in(each.message)) for each in evidence.failures],
        ),
        Section(
            "Findings",
            ("Id", "Place", "Detail"),
            [
                (f.id + " (waived)" * f.waived, f"{f.path}:{f.line}" if f.line else f.path, f.detail)
                for f in evidence.findings
            ],
        ),
        Section("Not run", ("What", "Why"), [(gap.what, gap.why) for gap in evidence.not_run]),
        Section("Fail to pass", ("Test", "Result"), list(tests(evidence))),
        Section(
            "Not held against it", ("Test", "Why"), [(test, why) for why, names in aside.items() for test in names]
        ),
        Section(
            "Definition of Done",
            ("Item", "Kind", "By", "Before", "After", "Met"),
            [
                (v.criterion, v.kind, v.target, v.before, v.after, "yes" if v.met else "no")
                for v in evidence.validations
            ],
        ),
        Section("Checks", ("Check", "Before", "After"), [(c.name, c.before, c.after) for c in evidence.checks]),
        Section(mutants, ("Place", "Mutant"), [(f"{m.path}:{m.line}", m.description) for m in evidence.survivors]),
    ]
    return [section for section in every if section.rows]


def notes(evidence: Evidence) -> list[str]:
    declared, waived = evidence.declarations, [found.id for found in evidence.findings if found.waived]
    sandbox = "none, so the tests ran with your own rights" if evidence.sandbox == "none" else evidence.sandbox
    killed = evidence.mutants_tried - len(evidence.survivors)
    stands = any(found.rulable and not found.waived for found in evidence.findings)
    is_planted = any("planted" in run.name for run in evidence.runs)
    facts = {
        "Compared": f"base {evidence.base[:7]} with head {evidence.head[:7]}",
        "Declared to change": ", ".join(declared.expect_change + declared.expect_change_ids),
        "Waived by declaration, and not cleared by any run": ", ".join(waived),
        "Waived, but no such finding can be lifted": ", ".join(sorted({*declared.waived_findings} - {*waived})),
        "If you have read a finding and it is harmless": "pass its id to --waive" * stands,
        "Mutants noticed": f"{killed} of {evidence.mutants_tried}" if evidence.mutants_tried else "",
        "Mutants not judged": str(evidence.mutants_not_judged or ""),
        "The planted failure": "Rebut's own test, which shows that failures are reported" if is_planted else "",
        "Commands": evidence.detected,
        "Sandbox": sandbox,
        "Granted": ", ".join(evidence.grants),
    }
    return [f"{name}: {printable(value)}" for name, value in facts.items() if value]


def terminal(evidence: Evidence) -> Group:
    """The verdict comes last, where the eye lands."""
    parts: list[Padding | Text] = []
    for section in sections(evidence):
        table = Table(
            title=section.title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, show_edge=False
        )
        table.min_width = len(section.title)
        for column in section.columns:
            table.add_column(column, overflow="fold", header_style="dim")
        for row in section.cells():
            table.add_row(*map(Text, row))
        parts.append(Padding(table, (0, 0, 1, 0), expand=False))
    parts += [Text(note, style="dim") for note in notes(evidence)]
    parts.append(Text(f"\n{headline(evidence)}", style=f"bold {COLOURS[evidence.verdict]}"))
    return Group(*parts, *(Text(printable(reason)) for reason in evidence.reasons))


def escaped(text: str) -> str:
    """Markdown that shows the text and does nothing: no link, tag, mention or table break."""
    return re.sub(r"([@#])", "\\1\u200b", re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", printable(text)))


def markdown(evidence: Evidence) -> str:
    lines = [f"## Verdict: {headline(evidence)}", "", *(f"- {escaped(reason)}" for reason in evidence.reasons)]
    for section in sections(evidence):
        rows = [section.columns, ["---"] * len(section.columns), *(map(escaped, row) for row in section.cells())]
        lines += ["", f"### {section.title}", "", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join([*lines, "", *(f"- {escaped(note)}" for note in notes(evidence)), ""])
