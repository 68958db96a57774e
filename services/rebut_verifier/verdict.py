"""The verdict that follows from the evidence, and the reasons for it."""

from rebut_schemas.evidence import DELIVERABLE, Evidence, Verdict
from rebut_shared.wording import clip, count, listed

GOOD = DELIVERABLE
MOST_GAPS = 5


def refutations(evidence: Evidence) -> list[str]:
    checks = [check.name for check in evidence.checks if (check.before, check.after) == ("passed", "failed")]
    named = {*evidence.regressions, *checks}
    others = [failure.test for failure in evidence.failures if failure.test not in named]
    kinds = {
        f"Broken by the change, {count(evidence.regressions, 'test')} of the base": evidence.regressions,
        "Failing after the change": others,
        "Checks that passed on the base and now fail": checks,
    }
    reasons = [f"{reason}: {listed(names)}." for reason, names in kinds.items() if names]
    if evidence.regressions:
        reasons.append("An old test that is meant to change has to be declared (--expect-change).")
    return reasons


def doubts(evidence: Evidence) -> list[str]:
    unmet = (each for each in evidence.validations if not each.met)
    return [
        *(f"The claim {each.kind} does not hold. {each.detail}" for each in evidence.claims if not each.met),
        *(f"Finding {found.id} in {found.path} stands." for found in evidence.findings if not found.waived),
        *(f"{each.criterion} is not met by {clip(each.target, 200)}. {each.detail}" for each in unmet),
    ]


def gaps(evidence: Evidence) -> list[str]:
    """What a good verdict needs to have seen, and this verification did not."""
    return lack_of_proof(evidence) + [
        f"Not run: {clip(gap.what, 200)}. {clip(gap.why, 400)}" for gap in evidence.blocked_by[:MOST_GAPS]
    ]


def lack_of_proof(evidence: Evidence) -> list[str]:
    declared = evidence.declarations
    if not evidence.changes and not evidence.fail_to_pass and not declared.preserves_behaviour:
        return ["The head does not differ from the merge base."]
    if not declared.needs_failing_test:
        passing = {run.name for run in evidence.runs if run.passed}
        changes_source = any(file.kind == "source" for file in evidence.changes)
        if ("baseline" in passing or (changes_source and not declared.untestable)) and "green" not in passing:
            return ["No test passes after the change, so nothing shows that the source behaves as before."]
        executed = {(each.kind, each.target) for each in evidence.claims}
        return [f"The claim {claim[0]} was not executed." for claim in declared.claims if claim not in executed]
    if evidence.fail_to_pass:
        return []
    if rewritten := [test for test in evidence.changed_expectations if test not in evidence.excused]:
        return [
            f"Rewritten to pass, while the old form still fails: {listed(rewritten)}. "
            "Such a test is a proof only if it is declared (--expect-change)."
        ]
    reason = "No test goes from fail to pass."
    if evidence.flaky:
        reason += " Flaky tests do not count."
    if evidence.changes and all(change.kind == "test" for change in evidence.changes):
        reason += " If the tests are the point of the change, declare that (--adds-tests, or --preserves-behaviour)."
    elif not evidence.blocked_by:
        reason += (
            " Add one that fails without the change, or declare that the change preserves behaviour "
            "(--preserves-behaviour)."
        )
    return [reason]


def decide(evidence: Evidence) -> tuple[Verdict, list[str]]:
    if against := refutations(evidence):
        return "refuted", against + doubts(evidence)
    if against := gaps(evidence) + doubts(evidence):
        return "unproven", against
    caveats = []
    if evidence.not_run:
        caveats.append(f"Not run, and so no evidence either way: {listed([gap.what for gap in evidence.not_run])}.")
    if evidence.declarations.untestable:
        return "unverified", ["No test shows that the change works, so a person has to look at it.", *caveats]
    if evidence.claims:
        return "proven", [*(f"The claim {each.kind} holds. {each.detail}" for each in evidence.claims), *caveats]
    if evidence.declarations.preserves_behaviour:
        return "preserved", ["The change is declared to preserve behaviour, and nothing stands against that.", *caveats]
    if evidence.fail_to_pass == evidence.unloadable_before:
        caveats.append("Weaker evidence: on the base none ran to its end, so none was seen to fail an assertion.")
    proof = f"{count(evidence.fail_to_pass, 'test')} went from fail to pass, and nothing stands against it."
    return "proven", [proof, *caveats]
