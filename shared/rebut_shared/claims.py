"""Puts results into words that claim no more than was run, alike in the terminal, the page and a pull request."""

from collections.abc import Sequence
from itertools import groupby

from rebut_schemas.evidence import Evidence, Observation, Outcome, ValidationResult
from rebut_schemas.objection import ObjectionEntry, Proof, ProofResult
from rebut_shared.wording import count


def not_run(evidence: Evidence) -> str:
    """What every headline adds to a verdict when something could not be run."""
    return f", with {count(evidence.not_run, 'thing')} not run" if evidence.not_run else ""


def verdict_word(evidence: Evidence) -> str:
    return "not verified" if evidence.verdict == "unverified" else evidence.verdict


def headline(evidence: Evidence) -> str:
    """The verdict, with the claims that it is about and what was not run."""
    kinds = ", ".join(dict.fromkeys(kind for kind, _ in evidence.declarations.claims))
    return f"{verdict_word(evidence)}{f' ({kinds})' if kinds else ''}{not_run(evidence)}"


def verdict(evidence: Evidence) -> str:
    """The verdict in one line: with its figures if it holds, and otherwise with its reasons."""
    figures = f"{count(evidence.fail_to_pass, 'test')} from fail to pass, {count(evidence.regressions, 'regression')}"
    if changed := {*evidence.changed_expectations, *evidence.excused}:
        figures += f", {count(changed, 'changed expectation')}"
    if evidence.verdict == "proven" and evidence.claims:
        figures = " ".join(claim.detail for claim in evidence.claims)
    holds = evidence.verdict in ("proven", "preserved")
    return f"{headline(evidence)}: {figures if holds else ' '.join(evidence.reasons) or figures}"


def observed(seen: Observation) -> str:
    """What a probe printed, and its status unless that is 0."""
    printed = seen.output.rstrip() or "(nothing printed)"
    return f"{printed}\n(exit status {seen.exit_code})" if seen.exit_code else printed


def mutants(evidence: Evidence) -> str:
    """How the deliberate faults fared. Empty if there were none."""
    caught, judged = evidence.mutants_tried - len(evidence.survivors), evidence.mutants_tried
    parts = [f"{caught} of {count(judged, 'deliberate fault')} caught"] if judged else []
    if evidence.mutants_not_judged:
        parts.append(f"{count(evidence.mutants_not_judged, 'deliberate fault')} not judged")
    return ", ".join(parts)


def line_ranges(lines: Sequence[int]) -> str:
    """As in `3, 7-9`."""
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def suite_run(name: str) -> str:
    """What one of the verifier's runs of the suite executed. A rerun reads as the run that it repeats."""
    if "planted" in name:
        return "with a test that Rebut adds and that must fail, to see that failures are reported"
    return {
        "baseline": "the base's tests, on the base",
        "red": "the change's tests, on the base",
        "green": "the change's tests, on the change",
        "hold": "the base's tests, on the change",
    }.get(name.partition(" ")[0], "")


def run_variant(name: str) -> str:
    """What sets a run of the suite apart from the first of its kind. Empty for that one."""
    label = name.partition(" ")[2]
    return {
        "rerun": "again",
        "metered rerun": "again, with coverage",
        "of the altered tests": "only the altered ones",
        "on the tests concerned": "ahead of the whole suite",
        "with new dependencies": "with the change's dependencies",
    }.get(label, label)


def outcome(word: Outcome, kind: str = "test") -> str:
    """An outcome of a validation of that kind. A quotation neither passes nor fails."""
    if kind == "quotation":
        return {"passed": "present", "failed": "absent"}.get(word, word.replace("-", " "))
    if kind == "benchmark" and word == "passed":
        return "runs"
    return {"passed": "passes", "failed": "fails", "unloadable": "cannot load"}.get(word, word.replace("-", " "))


def after(result: ValidationResult) -> str:
    if result.kind == "benchmark" and result.after != "not-run":
        return "faster" if result.met else "not shown faster"
    return outcome(result.after, result.kind)


def proof_outcome(proof: Proof | None, result: ProofResult) -> str:
    if not result.ran:
        return "not run"
    if proof and proof.kind == "quotation":
        return "cited" if result.reproduced else "not found"
    return "reproduced" if result.reproduced else "did not reproduce"


def standing(entry: ObjectionEntry) -> str:
    """Where an objection stands, in a word or two. `grounds` says what that rests on."""
    if entry.weakening:
        words = {"rejected": "allowed", "compromised": "allowed", "accepted": "withdrawn", "upheld": "refused"}
    elif entry.dispute:
        allowed = "withdrawn" if entry.closed_by == "executed" else "allowed"
        words = {"accepted": allowed, "compromised": "allowed in part", "rejected": "refused"}
    elif entry.result and not entry.result.ran and entry.status in ("dismissed", "contested"):
        return "not run"
    else:
        words = {"accepted": {"executed": "mended", "cited": "changed"}.get(entry.closed_by or "", "accepted")}
    return (words | {"deferred": "left open"}).get(entry.status, entry.status)


def grounds(entry: ObjectionEntry, head: str | None = None) -> str:
    """What an objection's status rests on, and whether that was seen on a commit other than `head`. May be empty."""
    commit, accepted = entry.commit, entry.status == "accepted"
    if entry.ruling and entry.closed_by == "ruled":
        words, commit = f"ruled by the {entry.ruling.role}", entry.ruling.commit
    elif accepted and entry.closed_by and entry.replay:
        words = "cited: the quoted text is gone" if entry.closed_by == "cited" else "its proof was run again"
        commit = entry.replay.commit
    elif accepted and entry.closed_by:
        words = "the verifier no longer finds it"
    elif accepted or entry.status in ("rejected", "compromised"):
        words = "its check is not on record" if accepted else "on a model's word"
    elif entry.ruling and entry.ruling.outcome == "upheld":
        words, commit = f"ruled to stand by the {entry.ruling.role}", entry.ruling.commit
    elif latest := entry.replay or entry.result:
        kind = "quotation" if entry.proof and entry.proof.kind == "quotation" else "proof"
        words, commit = f"{kind} {proof_outcome(entry.proof, latest)}", latest.commit
    else:
        return ""
    return f"{words}, on an earlier commit" if head and commit and commit != head else words


def review_summary(objections: Sequence[ObjectionEntry]) -> str:
    """How many of a review's objections reproduced, are only cited, or have a proof that could not be run."""
    seen = [proof_outcome(entry.proof, entry.result) for entry in objections if entry.result]
    parts = [f"{count(seen.count('reproduced'), 'objection')} reproduced"]
    return ", ".join(parts + [f"{seen.count(word)} {word}" for word in ("cited", "not run") if word in seen])
