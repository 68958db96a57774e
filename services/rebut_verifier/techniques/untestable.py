"""Names what no test can show, in a change that has no failing test to speak for it."""

from rebut_schemas.evidence import Declarations, NotRun
from rebut_shared.presentation import LOOKS
from rebut_shared.wording import listed
from rebut_verifier.techniques.base import Contribution, Verification


def is_asked(declared: Declarations) -> bool:
    return not declared.needs_failing_test


async def apply(verification: Verification) -> Contribution:
    if not verification.executor.project.test_command:
        return Contribution(not_run=[NotRun(what="the tests", why="The repository has no test runner.")])
    looks = [edit.path for edit in verification.change.of("source") if LOOKS.fullmatch(edit.path)]
    if looks and not verification.evidence.declarations.untestable:
        return Contribution(not_run=[NotRun(what=listed(looks), why="No test shows how it looks: it is not verified.")])
    return Contribution()
