"""Shows a rename by the old tests: they passed with the old names, and pass with the new ones."""

from rebut_verifier.change import syntax
from rebut_verifier.change.renames import renamed_tests
from rebut_verifier.change.unused_imports import introduced
from rebut_verifier.execution.test_ids import leaf, outcome
from rebut_verifier.techniques.base import Contribution, Verification


async def apply(verification: Verification) -> Contribution:
    change, outcomes = verification.change, verification.runs.outcomes
    old = {name for edit in change.of("source") for name in (*syntax.names(edit.old), syntax.module_name(edit.path))}
    new = introduced(change)
    tests = {
        (path, name)
        for path, name, renaming in renamed_tests(change)
        if old.issuperset(renaming) and new.issuperset(renaming.values())
    }
    return Contribution(
        renamed=[
            test
            for test, result in outcomes.green.items()
            if (result.file, leaf(test)) in tests and result.outcome == outcome(outcomes.baseline, test) == "passed"
        ]
    )
