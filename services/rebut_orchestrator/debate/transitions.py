"""Every stage of a run, and the stages that may follow it. The manual's diagram is drawn from this table.

Two moves need no entry: a stage that stops the run may name itself as the place to go on from, and feedback on a
pull request leads to `CATCH_UP` from wherever the run has ended.
"""

from enum import StrEnum


class Stage(StrEnum):
    """A parked run stores its stage by value, so a released value must stay."""

    SNAPSHOT = "snapshot"
    BASELINE = "baseline"
    REPAIR_RECIPE = "repair-recipe"
    DRAFT_SPEC = "draft-spec"
    RESEARCH = "research"
    QUESTION_SPEC = "question-spec"
    REVISE_SPEC = "revise-spec"
    MEDIATE_SPEC = "mediate-spec"
    SPEC_GATE = "spec-gate"
    CATCH_UP = "catch-up"
    WRITE_TESTS = "write-tests"
    AMEND_TESTS = "amend-tests"
    RED = "red"
    CHALLENGE_TESTS = "challenge-tests"
    IMPLEMENT = "implement"
    FIX = "fix"
    VERIFY = "verify"
    CHALLENGE_CODE = "challenge-code"
    CHECK_PROOFS = "check-proofs"
    MEDIATE = "mediate"
    PACKAGE = "package"
    CHALLENGE_DELIVERY = "challenge-delivery"
    CHECK_DELIVERY_PROOFS = "check-delivery-proofs"
    JUDGE = "judge"
    DELIVER = "deliver"


NEXT_IN_SPEC = {Stage.QUESTION_SPEC, Stage.MEDIATE_SPEC, Stage.SPEC_GATE}
NEXT_IN_BUILD = {
    *(Stage.WRITE_TESTS, Stage.AMEND_TESTS, Stage.RED, Stage.CHALLENGE_TESTS, Stage.IMPLEMENT, Stage.FIX, Stage.VERIFY),
    *(Stage.CHALLENGE_CODE, Stage.CHECK_PROOFS, Stage.MEDIATE, Stage.REVISE_SPEC, Stage.PACKAGE),
}
NEXT_IN_DELIVERY = {Stage.PACKAGE, Stage.CHALLENGE_DELIVERY, Stage.CHECK_DELIVERY_PROOFS, Stage.JUDGE, Stage.DELIVER}

SUCCESSORS: dict[Stage, set[Stage]] = {
    Stage.SNAPSHOT: {Stage.BASELINE},
    Stage.BASELINE: {Stage.REPAIR_RECIPE, Stage.DRAFT_SPEC, Stage.VERIFY},
    Stage.REPAIR_RECIPE: {Stage.BASELINE},
    Stage.DRAFT_SPEC: NEXT_IN_SPEC | {Stage.RESEARCH},
    Stage.RESEARCH: {Stage.REVISE_SPEC},
    Stage.QUESTION_SPEC: NEXT_IN_SPEC | {Stage.REVISE_SPEC},
    Stage.REVISE_SPEC: NEXT_IN_SPEC | {Stage.RESEARCH},
    Stage.MEDIATE_SPEC: NEXT_IN_SPEC | {Stage.REVISE_SPEC},
    Stage.SPEC_GATE: {Stage.WRITE_TESTS, Stage.VERIFY, Stage.REVISE_SPEC},
    Stage.CATCH_UP: {Stage.WRITE_TESTS},
    **dict.fromkeys(sorted(NEXT_IN_BUILD - {Stage.REVISE_SPEC, Stage.PACKAGE}), NEXT_IN_BUILD),
    **dict.fromkeys(sorted(NEXT_IN_DELIVERY - {Stage.JUDGE, Stage.DELIVER}), NEXT_IN_DELIVERY),
    Stage.JUDGE: NEXT_IN_DELIVERY | {Stage.AMEND_TESTS, Stage.FIX},
    Stage.DELIVER: NEXT_IN_DELIVERY | {Stage.CATCH_UP, Stage.FIX},
}


class IllegalMove(Exception):
    """The debate's own rules tried something that their tables forbid."""


def check_move(current: Stage, following: Stage) -> None:
    if following not in {*SUCCESSORS[current], current, Stage.CATCH_UP}:
        raise IllegalMove(f"The stage {following} may not follow {current}.")
