"""The pull request's text and the status comment, rendered from the run's record alone."""

import operator
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import jinja2

from rebut_delivery import markdown
from rebut_delivery.outsiders import Rewording
from rebut_schemas.budget import Charge
from rebut_schemas.evidence import Evidence, SuiteRun, ValidationResult
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.run import Refusal, Run
from rebut_shared import claims
from rebut_shared.spend import Spend
from rebut_shared.wording import budget_flags, clip, cost, count, dollars

BODY_LIMIT = 65_000
"""GitHub refuses a body of more than 65,536 characters. The other forges take more."""

LIST_LIMITS = (40, 12, 4, 1)
"""How many entries a list may show. A text that is too long is rendered again with less."""

HEADINGS = {
    "proof": re.compile(r"test|verif|validat|evidence", re.IGNORECASE),
    "risks": re.compile(r"risk|caveat|limitation|impact", re.IGNORECASE),
    "change": re.compile(r"summary|descri|overview|\bwhat\b|^#+ *(proposed )?changes", re.IGNORECASE),
}
"""Which heading of a repository's own template takes which of our sections."""

SECTIONS = {"change": "What changed", "proof": "Definition of Done", "risks": "Assumptions and risks"}


def pull_request_text(
    run: Run, evidence: Evidence, template: str = "", folders: Mapping[str, str] | None = None
) -> str:
    """Renders the pull request's body, inside the repository's own `template`. `evidence` names the commit."""
    rewording = Rewording(run, folders or {})
    for room in LIST_LIMITS:
        parts = _module("pull-request.md.j2", run=run, evidence=evidence, rewording=rewording, room=room)
        sections = {name: str(getattr(parts, name)()).strip() for name in SECTIONS}
        body = _fill(template, sections)
        text = _finish("\n\n".join([parts.verdict(), *body, parts.debate(), parts.record()]))
        if len(text) <= BODY_LIMIT:
            break
    return clip(text, BODY_LIMIT)


def status_text(run: Run, in_brief: bool = False) -> str:
    """`in_brief`, it leaves out what a waiting run asks, which has a comment of its own."""
    return clip(_finish(str(_module("status.md.j2", run=run, room=20, in_brief=in_brief))), BODY_LIMIT)


def asking_text(run: Run) -> str:
    """Mentions whoever asked for the run, unless that was a bot."""
    is_person = re.fullmatch(r"\w[\w.-]*", run.requester or "")
    return f"@{run.requester}\n\n{status_text(run)}" if is_person else status_text(run)


def refusal_text(refusal: Refusal) -> str:
    """Mentions the author, whose login is the forge's own word."""
    return _finish(f"@{refusal.author}, Rebut did not act on your comment. {markdown.line(refusal.reason, 1500)}")


def short_name(target: str, evidence: Evidence) -> str:
    """The shortest end of a test's id that tells it from the other validations."""
    parts = target.split("::")
    others = {each.target for each in evidence.validations} - {target}
    ends = ("::".join(parts[start:]) for start in reversed(range(len(parts))))
    return next((end for end in ends if not any(other.endswith(f"::{end}") for other in others)), target)


def _fill(template: str, sections: dict[str, str]) -> list[str]:
    """Puts each section under the template's heading for it. Boxes stay unticked, since only a person can tick them."""
    template = markdown.inert(re.sub(r"<!--.*?(-->|\Z)", "", template, flags=re.DOTALL))[:10_000]
    left = {name: content for name, content in sections.items() if content}
    filled = []
    for piece in re.split(r"^(?=#{1,6} )", template, flags=re.MULTILINE):
        heading, _, rest = piece.partition("\n")
        name = next((name for name in HEADINGS if name in left and HEADINGS[name].search(heading)), None)
        filled.append(f"{heading}\n\n{left.pop(name)}\n\n{rest}" if name and heading.startswith("#") else piece)
    ours = {name: f"### {SECTIONS[name]}\n\n{content}" for name, content in left.items()}
    return [ours.pop("change", ""), *filled, *ours.values()]


def _finish(text: str) -> str:
    return markdown.without_quick_actions(re.sub(r"\n{3,}", "\n\n", text.replace("\r", "")).strip() + "\n")


def _module(name: str, **context: Any) -> Any:
    return _environment().get_template(name).make_module(context)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rebut_delivery"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (markdown.cell, markdown.code, markdown.fenced, markdown.label, markdown.line, markdown.prose)
    wordings = (markdown.measured, claims.headline, claims.observed, claims.after, claims.line_ranges)
    figures = (budget_flags, cost, count, dollars, tally, shared_models, short_name, alike, standings)
    results = (claims.not_run, claims.mutants, claims.outcome, claims.standing, claims.grounds)
    runs = (claims.suite_run, claims.run_variant)
    environment.filters |= {each.__name__: each for each in (*filters, *wordings, *figures, *results, *runs)}
    for filter_, reword in (markdown.line, "prose"), (markdown.prose, "prose"), (markdown.code, "paths"):
        environment.filters[filter_.__name__] = _reworded(filter_, reword)
    environment.tests["holds"] = operator.contains
    environment.globals |= {each.__name__: each for each in (Spend, verify_command, portable, issue_reference)}
    return environment


def _reworded(filter_: Callable[..., str], method: str) -> Callable[..., str]:
    """The filter, after the `rewording` of a template that has one."""

    @jinja2.pass_context
    def apply(context: jinja2.runtime.Context, words: str, *limit: int) -> str:
        rewording = context.get("rewording")
        return filter_(getattr(rewording, method)(words) if rewording else words, *limit)

    return apply


def tally(runs: Iterable[SuiteRun]) -> list[tuple[tuple[str, int, int, int, int], int]]:
    """Each run's name, chosen files and counts, with how many runs ended just so."""
    return list(Counter((run.name, len(run.files), run.passed, run.failed, run.skipped) for run in runs).items())


def alike(results: Iterable[ValidationResult]) -> list[list[ValidationResult]]:
    """Groups the results that are of one kind and ended in the same way."""
    groups: dict[object, list[ValidationResult]] = {}
    for result in results:
        groups.setdefault((result.kind, result.before, result.after, result.met), []).append(result)
    return list(groups.values())


def standings(objections: Iterable[ObjectionEntry]) -> str:
    return ", ".join(f"{times} {word}" for word, times in Counter(map(claims.standing, objections)).items())


def shared_models(charges: Sequence[Charge]) -> list[str]:
    """The models that argued on both sides."""
    proposers, challengers = ({c.model for c in charges if c.side == side} for side in ("proposer", "challenger"))
    return sorted(proposers & challengers - {""})


def verify_command(evidence: Evidence) -> str:
    words = ["rebut", "verify", "--base", evidence.base[:12], "--head", evidence.head[:12]]
    for glob in evidence.declarations.expect_change:
        words += ["--expect-change", glob]
    declared = evidence.declarations
    flags = {"preserves-behaviour": declared.preserves_behaviour, "untestable": declared.untestable}
    words += [f"--{flag}" for flag, is_set in flags.items() if is_set]
    for claim, target in [] if declared.untestable else declared.claims:
        words += filter(None, [f"--{claim}", target])
    return shlex.join(words)


def portable(evidence: Evidence) -> str:
    """As much of the evidence as `rebut verify --evidence` needs, for a reviewer who has only the pull request."""
    fields = {"schema_version", "verdict", "base", "head", "tree", "declarations"}
    fields |= {"recipe"} if evidence.recipe else set()
    # GitLab looks for closing words in code blocks too. JSON can spell what they point at in another way.
    spelt = {ord("#"): r"\u0023", ord("`"): r"\u0060"}
    document = evidence.model_dump_json(include=fields).translate(spelt)
    document = markdown.SKIPS_CI.sub(lambda match: f"\\u{ord(match[0][0]):04x}{match[0][1:]}", document)
    return markdown.CLOSING.sub(lambda match: f"{match[1]}\\u{ord(match[2][0]):04x}{match[2][1:]}", document)


def issue_reference(run: Run) -> str:
    """The one place where a pull request closes an issue: its own."""
    url = run.issue.url or ""
    if own := re.fullmatch(rf"{re.escape(run.source.location)}(?:/-)?/(?:issues|work_items)/(\d+)", url):
        return f"Closes #{own[1]}."
    return f"For <{url}>." if re.fullmatch(r"https?://[^\s<>]{1,500}", url) else ""
