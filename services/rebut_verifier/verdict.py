"""The verdict that follows from the evidence, and the reasons for it."""

from rebut_schemas.evidence import Evidence, Verdict
from rebut_shared.wording import count, listed


def refutations(evidence: Evidence) -> list[str]:
    checks = [check.name for check in evidence.checks if (check.before, check.after) == ("passed", "failed")]
    others = [failure.test for failure in evidence.failures if failure.test not in (*evidence.regressions, *checks)]
    reasons = {
        f"Broken by the change, {count(evidence.regressions, 'test')} of the base": evidence.regressions,
        "Failing after the change": others,
        "Checks that passed on the base and now fail": checks,
    }
    hint = ["An old test that is meant to change has to be declared (--expect-change)."] * bool(evidence.regressions)
    return [f"{reason}: {listed(names)}." for reason, names in reasons.items() if names] + hint


def doubts(evidence: Evidence) -> list[str]:
    return [
        *(f"Finding {found.id} in {found.path} stands." for found in evidence.findings if not found.waived),
        *(f"{each.criterion} is not met. {each.detail}" for each in evidence.validations if not each.met),
    ]


def lack_of_proof(evidence: Evidence) -> list[str]:
    if evidence.declarations.preserves_behaviour:
        touches_source = any(file.kind == "source" for file in evidence.changes)
        untested = touches_source and not any(run.passed for run in evidence.runs)
        return ["No test passes, so nothing shows that the source behaves as before."] * untested
    if evidence.fail_to_pass:
        return []
    if not evidence.changes:
        return ["The head does not differ from the merge base."]
    flaky = " Flaky tests do not count." * bool(evidence.flaky)
    return [
        f"No test goes from fail to pass.{flaky} Add one that fails without the change, or declare that the change "
        "preserves behaviour (--preserves-behaviour)."
    ]


def decide(evidence: Evidence) -> tuple[Verdict, list[str]]:
    if against := refutations(evidence):
        return "refuted", against + doubts(evidence)
    if against := lack_of_proof(evidence) + doubts(evidence):
        return "unproven", against
    if evidence.declarations.preserves_behaviour:
        return "preserved", ["The change is declared to preserve behaviour, and nothing stands against that."]
    reasons = [f"{count(evidence.fail_to_pass, 'test')} went from fail to pass, and nothing stands against it."]
    if evidence.fail_to_pass == evidence.unloadable_before:
        reasons.append(
            "Weaker evidence: on the base none of them ran to its end, so none was seen to fail an assertion."
        )
    return "proven", reasons
