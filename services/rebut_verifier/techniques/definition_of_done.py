"""Says whether each Definition of Done item is met by the test, check, quotation or claim that it names."""

from rebut_schemas.evidence import Outcome
from rebut_verifier.execution.test_ids import leaf, outcome
from rebut_verifier.techniques import validations
from rebut_verifier.techniques.base import Contribution, Verification


async def apply(verification: Verification) -> Contribution:
    evidence, runs, outcomes = verification.evidence, verification.runs, verification.runs.outcomes
    head, workspaces = runs.split.head, verification.executor.workspaces

    def before(test: str) -> Outcome:
        """An old test that the new ones kept from running on red has the baseline to speak for it."""
        if test in runs.reruns.flaky_only_before:
            return "flaky"
        on_red = outcomes.before(test)
        if on_red not in ("unloadable", "absent") or test in evidence.fail_to_pass:
            return on_red
        if outcome(outcomes.baseline, test) == "passed" and leaf(test) not in outcomes.edited:
            return "passed"
        return "not-run" if on_red == "absent" and runs.red_is_unfinished else on_red

    def as_kept(test: str) -> Outcome:
        return "passed" if test in evidence.renamed else before(test)

    judged, flaky_after = [], runs.reruns.flaky - runs.reruns.flaky_only_before
    for each in evidence.declarations.validations:
        if each.kind == "check":
            judged.append(validations.of_check(each, evidence.checks))
        elif each.kind in validations.CLAIMS:
            judged.append(validations.of_claim(each, evidence.claims))
        elif each.kind == "quotation":
            old, new = [await workspaces.read(head, each.target, commit) for commit in (head.base, head.commit)]
            is_test = verification.executor.project.kind(each.target) == "test"
            judged.append(validations.of_quotation(each, old, new, is_test))
        else:
            was = as_kept if each.kind == "kept-test" else before
            judged.append(validations.of_test(each, outcomes, was, evidence.fail_to_pass, flaky_after))
    return Contribution(validations=validations.by_item(judged))
