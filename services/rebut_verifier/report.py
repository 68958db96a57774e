"""The evidence as people read it: the same sections in the terminal and in Markdown."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rich import box
from rich.console import Group
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from rebut_schemas.evidence import Evidence, Finding, SuiteRun
from rebut_shared.claims import headline, line_ranges, mutants, observed
from rebut_shared.wording import count, escape_markdown
from rebut_verifier.execution.messages import error_in

MOST_ROWS = 20
CHAIN = re.compile(r"^(?:During handling of the above exception|The above exception was the direct cause).*", re.M)
GO_FRAMING = re.compile(r"^ *(?:=== (?:RUN|PAUSE|CONT|NAME) |--- FAIL: ).*|^goroutine \d+ \[[\s\S]*", re.M)
COLOURS = {"proven": "green", "preserved": "green", "unverified": "yellow", "unproven": "yellow", "refuted": "red"}


class ReportSection(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def printable(text: str) -> str:
    """Makes one line without control characters, since a test can put anything in its name or its message."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())[:400]


def cause(message: str) -> str:
    """Why a test failed, in one line. Of chained errors, the last one failed it, and so comes first."""
    errors = [error_in(part) for part in CHAIN.split(GO_FRAMING.sub("", message))]
    return printable(" Raised after: ".join(reversed(errors))) or printable(message)


def section(title: str, columns: str, rows: Iterable[Iterable[object]]) -> ReportSection:
    cells, names = [[printable(str(cell)) for cell in row] for row in rows], columns.split()
    if cells[MOST_ROWS:]:
        cells[MOST_ROWS:] = [[f"and {len(cells) - MOST_ROWS} more", *("" for _ in names[1:])]]
    return ReportSection(title, names, cells)


def run_row(run: SuiteRun, evidence: Evidence) -> tuple[object, ...]:
    sides = {evidence.base: "base", evidence.head: "head"}
    source, tests = (sides.get(commit, commit[:7]) for commit in (run.source, run.tests))
    status = "none" if run.exit_code is None else run.exit_code
    time = "reused" if run.cached else f"{run.seconds:.1f} s"
    name = f"{run.name} ({count(run.files, 'file')})" if run.files else run.name
    return name, source, tests, run.passed, run.failed, run.skipped, status, time


def finding_row(found: Finding) -> tuple[str, str, str]:
    place = f"{found.path}:{found.line}" if found.line else found.path
    return f"{found.id} (waived)" if found.waived else found.id, place, found.detail


def proof_row(test: str, evidence: Evidence) -> tuple[str, str]:
    if test in evidence.regressions:
        return test, "passes as rewritten, but its old form now fails"
    if test in evidence.unloadable_before:
        return test, "could not load or finish, now passes (weaker)"
    return test, "failed, now passes"


def sections(evidence: Evidence) -> list[ReportSection]:
    runs = [run_row(run, evidence) for run in evidence.runs if not run.name.endswith("rerun")]
    aside = [(test, "its expectation changed") for test in evidence.changed_expectations]
    reasons = dict.fromkeys(evidence.flaky, "flaky, so it counts neither way")
    aside += (reasons | dict.fromkeys(evidence.flaky_only_before, "sometimes passes without the change too")).items()
    aside += [(test, "fails with and without the change") for test in evidence.already_failing]
    items = [(v.criterion, v.kind, v.target, v.before, v.after, "yes" if v.met else "no") for v in evidence.validations]
    survivors = [(f"{mutant.path}:{mutant.line}", mutant.description) for mutant in evidence.survivors]
    probes = [(each.command, observed(each.before), observed(each.after)) for each in evidence.probes]
    uncovered = [(each.path, line_ranges(each.lines)) for each in evidence.uncovered_lines]
    unused = [(f"{each.path}:{each.line}", each.name) for each in evidence.only_tests_call]
    every = [
        section("Claims that no longer hold", "Claim", [[claim] for claim in evidence.broken_claims]),
        section("Runs", "Run Source Tests Passed Failed Skipped Exit Time", runs),
        section("Against the change", "Test Message", [(f.test, cause(f.message)) for f in evidence.failures]),
        section("Findings", "Id Place Detail", map(finding_row, evidence.findings)),
        section("Not run", "What Why", [(gap.what, gap.why) for gap in evidence.not_run]),
        section("Fail to pass", "Test Result", [proof_row(test, evidence) for test in evidence.fail_to_pass]),
        section("Before and after", "Probe Before After", probes),
        section("Passing again, with only names updated", "Test", [[test] for test in evidence.renamed]),
        section("Not held against it", "Test Why", aside),
        section("Definition of Done", "Item Kind By Before After Met", items),
        section("Checks", "Check Before After", [(check.name, check.before, check.after) for check in evidence.checks]),
        section("Changed lines that no test ran", "File Lines", uncovered),
        section("New code that only tests call", "Place Name", unused),
        section("Mutants that no test noticed", "Place Mutant", survivors),
    ]
    return [each for each in every if each.rows]


def notes(evidence: Evidence) -> list[str]:
    declared, waived = evidence.declarations, [found.id for found in evidence.findings if found.waived]
    sandbox = "none, so the tests ran with your own rights" if evidence.sandbox == "none" else evidence.sandbox
    stands = any(found.rulable and not found.waived for found in evidence.findings)
    is_planted = any("planted" in run.name for run in evidence.runs)
    facts = {
        "Compared": f"base {evidence.base[:7]} with head {evidence.head[:7]}",
        "Declared to change": ", ".join(declared.expect_change + declared.expect_change_ids),
        "Waived by declaration, and not cleared by any run": ", ".join(waived),
        "Waived, but no such finding can be lifted": ", ".join(sorted({*declared.waived_findings} - {*waived})),
        "If you have read a finding and it is harmless": "pass its id to --waive" if stands else "",
        "Mutants": mutants(evidence),
        "The planted failure": "Rebut's own test, which shows that failures are reported" if is_planted else "",
        "Commands": evidence.detected,
        "The model-written recipe": "; ".join(filter(None, evidence.recipe.splitlines())),
        "Left out, as out of the change's reach": ", ".join(evidence.unaffected_suites),
        "Toolchains": ", ".join(evidence.toolchains),
        "Sandbox": sandbox,
        "Services": ", ".join(evidence.services),
        "Granted": ", ".join(evidence.grants),
    }
    return [f"{name}: {printable(value)}" for name, value in facts.items() if value]


def terminal(evidence: Evidence) -> Group:
    """Lays the report out with the verdict last, where the eye lands."""
    parts: list[Padding | Text] = []
    for title, columns, rows in sections(evidence):
        headers = (Column(column, overflow="fold", header_style="dim") for column in columns)
        table = Table(*headers, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
        table.show_edge, table.min_width = False, len(title)
        for row in rows:
            table.add_row(*map(Text, row))
        parts.append(Padding(table, (0, 0, 1, 0), expand=False))
    parts += [Text(note, style="dim") for note in notes(evidence)]
    parts.append(Text(f"\n{headline(evidence)}", style=f"bold {COLOURS[evidence.verdict]}"))
    return Group(*parts, *(Text(printable(reason)) for reason in evidence.reasons))


def objections(evidence: Evidence) -> str:
    """What stands against the change, in plain lines."""
    failures = section("Failures", "Test Message", [(f.test, cause(f.message)) for f in evidence.failures])
    findings = section("Findings", "Id Place Detail", map(finding_row, evidence.findings))
    lines = [f"Verdict: {headline(evidence)}", *map(printable, evidence.reasons[:MOST_ROWS])]
    for title, _, rows in (failures, findings):
        lines += ["", f"{title}:", *(f"- {': '.join(filter(None, row))}" for row in rows)] if rows else []
    return "\n".join(lines)


def markdown(evidence: Evidence) -> str:
    lines = [f"## Verdict: {headline(evidence)}", ""]
    lines += [f"- {escape_markdown(printable(reason))}" for reason in evidence.reasons]
    for title, columns, rows in sections(evidence):
        table = [columns, ["---" for _ in columns], *(map(escape_markdown, row) for row in rows)]
        lines += ["", f"### {title}", "", *(f"| {' | '.join(row)} |" for row in table)]
    return "\n".join([*lines, "", *(f"- {escape_markdown(note)}" for note in notes(evidence)), ""])
