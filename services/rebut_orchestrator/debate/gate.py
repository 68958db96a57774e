"""All that delivery requires. `obstacles` is the whole list, and nothing is delivered until it is empty.

It reads the state alone, so it holds whatever path a run took, and whichever release began it. The stages use its
parts to find what they still owe.
"""

from rebut_orchestrator.debate import ledger
from rebut_orchestrator.debate.names import means
from rebut_orchestrator.debate.state import State
from rebut_schemas.evidence import DELIVERABLE, Validation, ValidationResult
from rebut_schemas.objection import WeakeningKind
from rebut_schemas.work import ProofOf
from rebut_shared.presentation import code_among


def obstacles(state: State) -> list[str]:
    """Why the workspace's commit may not be delivered."""
    outdated = [
        entry.id
        for entry in state.having("accepted")
        if (entry.proof or entry.finding) and entry.commit not in (state.commit, None)
    ]
    requirements = {
        "The verifier's verdict on this commit is not good.": verdict_holds(state),
        "The whole suite has not been run on this commit.": not (state.evidence and state.evidence.interim),
        "Build has not ended on this commit.": state.milestones[-1].workspace.commit == state.commit,
        "A proof has not been run on this commit.": not proofs_due(state),
        "An objection was closed on another commit.": not outdated,
        "An objection is open.": not state.having(*ledger.OPEN),
        "A weakening of the tests lacks a ruling.": not any(weakenings(state).values()),
        "The juror has not let this text through.": state.cleared,
        "The juror has not heard a person's guidance.": not any(
            given.kind == "guidance" for given in state.guidance[state.guidance_judged :]
        ),
    }
    return [obstacle for obstacle, is_met in requirements.items() if not is_met]


def verdict_holds(state: State) -> bool:
    """Whether the verifier's word on this very commit is good, for every item built so far."""
    evidence, spec = state.evidence, state.spec
    if not (evidence and spec and state.verified and evidence.head == state.commit):
        return False
    match spec.kind:
        case "preserves-behaviour":
            fits = True
        case "untestable":
            fits = evidence.verdict == "unverified"
        case "adds-tests" | "steadies" | "faster":
            fits = evidence.verdict == "proven" and any(claim.kind == spec.kind for claim in evidence.claims)
        case _:
            fits = evidence.verdict == "proven" and bool(evidence.fail_to_pass)
    return fits and evidence.verdict in DELIVERABLE and not unproven_criteria(state)


def unproven_criteria(state: State) -> list[str]:
    results = state.evidence.validations if state.evidence else []
    unmet = {result.criterion for result in results if not result.met}
    unchecked = set(criteria_to_validate(state)) - {result.criterion for result in results}
    return [item for item in state.criteria_due if item in unmet | unchecked]


def criteria_to_validate(state: State) -> list[str]:
    """An item that no test can show may go without a validation, and is delivered as not verified."""
    return state.criteria_due if state.kind != "untestable" else [each.criterion for each in state.declared]


def proofs_due(state: State) -> list[ProofOf]:
    """The proofs of new objections and of rejections and, on a commit that could end the run, those of every mend."""
    due = [ProofOf(objection=entry.id, proof=entry.proof) for entry in state.having("raised") if entry.proof]
    for entry in state.having("admitted"):
        if entry.response and entry.response.proof:
            due.append(ProofOf(objection=entry.id, proof=entry.response.proof))
    if verdict_holds(state) or said_to_hold(state):
        for entry in state.having("mending", "accepted"):
            is_replayed = entry.replay and entry.replay.commit == state.commit
            if entry.proof and entry.target != "text" and not is_replayed:
                due.append(ProofOf(objection=entry.id, proof=entry.proof, is_replay=True))
    return due


def said_to_hold(state: State) -> list[str]:
    """The tests by which the test-engineer says that nothing need change, if the red run bears that out."""
    red = state.red_run
    if not red or state.tests != "red" or not state.already_holds or state.milestones or red.failures:
        return []
    # Where behaviour is to stay, tests that pass say nothing of whether the work is done. They may be the work.
    if state.kind != "changes-behaviour" and (state.kind != "preserves-behaviour" or state.commit != state.base):
        return []
    if _covers_the_spec(state, red.validations) and all(result.before == "passed" for result in red.validations):
        return [result.target for result in red.validations]
    return []


def is_empty(state: State) -> bool:
    """Whether every item of the spec has been built with no change at all."""
    evidence = state.evidence
    return bool(evidence and not evidence.changes and _covers_the_spec(state, evidence.validations))


def weakenings(state: State) -> dict[WeakeningKind, list[str]]:
    """For each kind that can be told now, the ids on which a gate is weakened with no ruling on this commit."""
    found: dict[WeakeningKind, list[str]] = {}
    if state.tests == "red":
        found = {"replaced-tests": _replaced_tests(state), "already-holds": said_to_hold(state)}
    elif state.evidence and verdict_holds(state):
        evidence, disputed = state.evidence, _disputed_expectations(state)
        changed = [test for test in (*evidence.excused, *evidence.changed_expectations) if test not in disputed]
        found = {
            "changed-expectations": changed,
            "preserved-behaviour": _unproven_source(state),
            "untestable": code_among(evidence.changes) if state.kind == "untestable" and state.test_command else [],
            "already-holds": [result.target for result in evidence.validations if is_empty(state)],
        }
    return {kind: sorted(set(ids) - _allowed(state, kind, state.commit)) for kind, ids in found.items()}


def ruled_expectations(state: State) -> list[str]:
    """The exact ids of the old tests that a ruling has let change."""
    return sorted(_disputed_expectations(state) | _allowed(state, "changed-expectations"))


def _covers_the_spec(state: State, results: list[ValidationResult]) -> bool:
    assert state.spec
    return {result.criterion for result in results} >= {item.id for item in state.spec.definition_of_done}


def _allowed(state: State, kind: WeakeningKind, commit: str | None = None) -> set[str]:
    return {
        name
        for entry in state.having("rejected", "compromised")
        if entry.weakening and entry.weakening.kind == kind and entry.ruling and commit in (entry.ruling.commit, None)
        for name in entry.weakening.ids
    }


def _disputed_expectations(state: State) -> set[str]:
    disputes = [entry.dispute for entry in state.objections if entry.dispute and ledger.is_upheld(entry)]
    return {test for dispute in disputes if dispute.kind == "expectation-must-change" for test in dispute.tests}


def _replaced_tests(state: State) -> list[str]:
    """The frozen tests that were altered, but for those that a ruling sent back, and the validations given up."""
    assert state.red_run
    sent_back: list[str] = []
    for entry in state.having("upheld", "mending"):
        if entry.dispute:
            sent_back += entry.dispute.tests
        elif entry.weakening and entry.weakening.kind == "changed-expectations":
            sent_back += entry.weakening.ids
    altered = [name for name in state.red_run.altered if not any(means(name, test) for test in sent_back)]
    due = [each for each in state.frozen_validations if each.criterion in state.criteria_due]
    return altered + [_replacement(each, state.declared) for each in due if each not in state.declared]


def _replacement(old: Validation, validations: list[Validation]) -> str:
    def named(each: Validation) -> str:
        return f"{each.kind} {each.target} {each.text}".strip()

    successors = ", ".join(named(each) for each in validations if each.criterion == old.criterion)
    return f"{old.criterion}: {named(old)}, replaced by {successors}"


def _unproven_source(state: State) -> list[str]:
    """The source files that change with no test that failed before: on the base or, in a follow-up, as delivered."""
    assert state.spec
    assert state.evidence
    if state.evidence.verdict == "unverified":
        changes = []
    elif state.spec.kind in ("preserves-behaviour", "faster"):
        changes = state.evidence.changes
    elif state.red_run and state.red_run.failing_on_delivered:
        changes = []
    else:
        changes = state.since_delivered or []
    return [change.path for change in changes if change.kind == "source"]
