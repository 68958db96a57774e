"""Finds old tests that the change removed, skipped, loosened or made flaky."""

from rebut_verifier.execution.test_ids import leaf
from rebut_verifier.techniques.base import Contribution, Verification
from rebut_verifier.techniques.findings import weakening
from rebut_verifier.techniques.findings.suspicion import finding


async def apply(verification: Verification) -> Contribution:
    change, runs, outcomes = verification.change, verification.runs, verification.runs.outcomes
    excused: list[str] = []

    def excuse(path: str, name: str) -> bool:
        ids = [test for test, result in outcomes.baseline.items() if result.file == path and leaf(test) == name]
        declared = [test for test in ids if outcomes.is_declared(test)]
        if not declared and outcomes.is_declared(f"{path}::{name}"):
            declared = ids or [f"{path}::{name}"]
        excused.extend(test for test in declared if test not in runs.found.excused)
        return bool(declared)

    found = [*weakening.dropped(change, runs.found, outcomes.baseline, outcomes.green)]
    found += weakening.loosened(change, excuse)
    for test, count in runs.reruns.newly_flaky.items():
        detail = f"{test} never failed on the base, and failed {count} runs after the change."
        found.append(finding("made-flaky", outcomes.baseline[test].file or "", test, detail))
    return Contribution(findings=found, excused=excused)
