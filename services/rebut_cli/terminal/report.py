"""A run at rest: how it ended, its spec, its objections and what it cost."""

import shlex
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from rebut_cli.terminal.output import STATUS_STYLES, Hanging, Verbatim, duration, grid, line, spend, text
from rebut_schemas.budget import Usage
from rebut_schemas.evidence import ValidationResult
from rebut_schemas.objection import CommandProof, ObjectionEntry, ProbeProof, Proof, QuotationProof
from rebut_schemas.run import Run
from rebut_schemas.spec import Spec
from rebut_shared import claims
from rebut_shared.spend import Spend
from rebut_shared.wording import cost, count

Shapes = Iterator[RenderableType]


def reproduced(run: Run) -> list[ObjectionEntry]:
    """A review's objections whose proof reproduced, or whose quotation was found."""
    return [objection for objection in run.objections if objection.status == "admitted" and objection.proof]


def not_run(run: Run) -> list[ObjectionEntry]:
    return [objection for objection in run.objections if objection.result and not objection.result.ran]


def ending(run: Run) -> Shapes:
    """What is printed when a run stops."""
    yield Text()
    if run.stop and run.stop.kind == "reviewed":
        yield from _review(run)
    else:
        yield _headline(run)
        yield from _stop(run)
    unheard = "Not yet heard by a role" if run.status in ("running", "waiting") else "Came too late: no role heard this"
    yield from _section(unheard, [(given.author, given.text) for given in run.unheard])
    if run.evidence:
        yield from _section("Not run", [(f"{item.what}. {item.why}",) for item in run.evidence.not_run])
    yield Text()
    for name, value in _facts(run):
        yield Hanging(Text(f"  {name:9}", "dim"), value)


def whole(run: Run) -> Shapes:
    """What `rebut show` prints."""
    yield Text.assemble(line(run.title, "bold"), "  ", text(run.repo, "dim"))
    if run.spec and not (run.stop and run.stop.kind == "spec-approval"):
        yield from _spec(run.spec)
    yield from _section("Questions", [(q.id, q.status, f"{q.question}\n{q.answer}".strip()) for q in run.questions])
    yield from _section("Objections", [_objection(run, objection) for objection in run.objections])
    yield from _section("Evidence", list(map(_validation, run.evidence.validations if run.evidence else [])))
    yield from _charges(run)
    yield from ending(run)


def _objection(run: Run, entry: ObjectionEntry) -> tuple[str, str, str]:
    ids = entry.weakening.ids if entry.weakening else entry.dispute.tests if entry.dispute else []
    basis = claims.grounds(entry, run.evidence.head if run.evidence else None)
    rows = [entry.claim, ", ".join(ids), entry.outcome, basis and f"({basis})"]
    return entry.id, claims.standing(entry), "\n".join(filter(None, rows))


def _validation(result: ValidationResult) -> tuple[str, str, str]:
    change = " → ".join(claims.outcome(word, result.kind) for word in (result.before, result.after))
    return result.criterion, change, f"cited: {result.target}" if result.kind == "quotation" else result.target


def _headline(run: Run) -> Text:
    title = run.pull_request.title if run.pull_request and run.status == "delivered" else run.title
    label = f"Running ({run.phase})" if run.status == "running" else run.status.title()
    if run.status == "unchanged" and run.pull_request:
        label = "The follow-up changed nothing"
    elif run.status in ("delivered", "unchanged") and run.evidence:
        label += claims.not_run(run.evidence)
    return Text.assemble(Text(label, STATUS_STYLES[run.status]), ": ", line(title), style="bold")


def _stop(run: Run) -> Shapes:
    if not run.stop:
        return
    yield _indent(text(run.stop.reason))
    if run.spec and run.stop.kind in ("spec-approval", "explored"):
        yield from _spec(run.spec)
    yield from _section("Questions", [("?", question) for question in run.stop.questions])
    yield from _section("Needs approval", [(hazard.path, hazard.detail) for hazard in run.stop.hazards])


def _facts(run: Run) -> Iterator[tuple[str, str]]:
    pull = run.pull_request
    yield "Run", run.run
    if pull:
        yield "Branch", f"{pull.branch} in {run.repo}"
        yield from [("Address", pull.url)] if pull.url else []
        yield from (("Files" if number == 0 else "", Verbatim(path)) for number, path in enumerate(pull.files))
    if run.evidence:
        is_current = not run.workspace or run.workspace.commit == run.evidence.head
        yield "Verdict", claims.verdict(run.evidence) + ("" if is_current else " (for an earlier commit)")
    if run.usage.calls or not run.usage.is_exact:
        recorded = Spend(run.charges).is_recorded
        worked = duration(sum(run.seconds.values()))
        yield "Spent", f"{spend(run.usage)} · {worked}{' (recorded replies: nothing was paid)' if recorded else ''}"
    yield from (("Next" if number == 0 else "", command) for number, command in enumerate(_next(run)))


def _next(run: Run) -> Iterator[str]:
    if run.stop and run.stop.next_step:
        yield run.stop.next_step
    if run.status == "delivered" and run.pull_request and not run.pull_request.url:
        yield Verbatim(shlex.join(["git", "-C", run.repo, "diff", f"{run.base!s:.12}", run.pull_request.branch]))
        if run.follow_ups < run.options.follow_ups:
            yield Verbatim(f'rebut follow-up {run.run} "..."')
    elif run.status != "delivered" and run.mode == "change" and run.diff and run.diff.size:
        yield f"rebut show {run.run} --diff"


def _spec(spec: Spec) -> Shapes:
    yield from _section("Objective", [(spec.objective,)])
    yield from _section("Requirements", [(clause.id, clause.text) for clause in spec.requirements])
    yield from _section("Constraints", [(clause.id, clause.text) for clause in spec.constraints])
    yield from _section("Assumptions", [(clause.id, clause.text) for clause in spec.assumptions])
    yield from _section("Open questions", [("?", question) for question in spec.open_questions])
    yield from _section("Approach", [(spec.approach,)])
    done = [(item.id, f"{item.text}\nCheck: {item.check}") for item in spec.definition_of_done]
    yield from _section("Definition of Done", done)
    yield from _section("Existing tests whose expectations change", [("·", glob) for glob in spec.expected_changes])
    yield from _section("Parts", [(", ".join(part.criteria), part.title) for part in spec.parts])
    yield from _section("Findings", [("·", finding) for finding in spec.findings])
    yield from _section("References that could not be read", [("·", each) for each in spec.unread_references])
    yield from _section("Scope", [(", ".join([spec.kind.replace("-", " "), *spec.paths]),)])


def _review(run: Run) -> Shapes:
    objections = reproduced(run) + not_run(run)
    headline = claims.review_summary(objections)
    yield Text.assemble(("Reviewed", "warn" if objections else "good"), f": {headline}", style="bold")
    for objection in objections:
        severity = Text(objection.severity, "warn" if objection.severity == "minor" else "bad")
        yield Text.assemble("\n", text(objection.id, "bold"), "  ", severity, "  ", text(objection.role, "challenger"))
        yield _indent(text(objection.claim))
        if objection.result and not objection.result.ran:
            yield _indent(text(f"\nIts proof could not be run, so it shows nothing. {objection.result.detail}", "warn"))
        elif objection.proof:
            yield _indent(_proof(objection.proof, objection.result.detail if objection.result else ""))


def _proof(proof: Proof, seen: str) -> RenderableType:
    match proof:
        case QuotationProof():
            what, body, seen = f"Cited from {proof.path}:{proof.start_line}-{proof.end_line}", proof.text, ""
        case CommandProof():
            what, body = f"This command exits with {proof.exit_code}", proof.command
        case ProbeProof():
            what, body = "This command gives something else than on the base", proof.command
        case _:
            what, body = (
                f"Failing test {proof.test}, {'for' if proof.after else 'in a new file'} {proof.path}",
                proof.content,
            )
    code = _indent(text(body.rstrip(), "proposer"))
    return Group(text(f"\n{what}:", "dim"), code, *([text(seen, "dim")] if seen else []))


def _charges(run: Run) -> Shapes:
    if not run.charges:
        return
    rows, whole = [], Spend(run.charges)
    for phase in whole.by("phase"):
        rows.append(_cost_row(phase.charges[0].phase.title(), phase.usage, "bold"))
        rows += [_cost_row(f"  {role.charges[0].role}", role.usage) for role in phase.by("role")]
    yield Text("\nCost", "bold")
    yield _indent(grid(rows, "", ">calls", ">tokens in", ">cached", ">tokens out", ">cost"))
    if whole.lost:
        note = f"Also {count(whole.lost, 'lost attempt')} of unknown cost, charged to the budget by estimate."
        yield _indent(Text(note, "dim"))


def _cost_row(name: str, usage: Usage, style: str = "") -> list[Text]:
    figures = (usage.calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    return [text(cell, style) for cell in (name, *(f"{figure:,}" for figure in figures), cost(usage))]


def _section(title: str, rows: Sequence[tuple[str, ...]]) -> Shapes:
    if rows:
        yield Text(f"\n{title}", "bold")
        yield _indent(grid([*(text(label, "dim") for label in row[:-1]), text(row[-1])] for row in rows))


def _indent(shape: RenderableType) -> RenderableType:
    return Padding.indent(shape, 2)
