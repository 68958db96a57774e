"""Confidence-based approval, from recorded facts alone. It may waive the spec's approval; it never merges."""

from rebut_orchestrator.debate.state import State
from rebut_schemas.run import Confidence
from rebut_shared.wording import count

Fact = tuple[bool, str, str]
"""Whether it holds, how to say that it does, and how to say that it does not."""


def of_spec(state: State) -> Confidence:
    return _weigh(_spec_facts(state))


def of_change(state: State) -> Confidence:
    evidence = state.evidence
    assert evidence
    quick = max(turn.round for turn in state.turns) <= 1 and not state.oscillations
    untroubled = not state.having("deferred", "compromised") and not state.approved_hazards
    # A test or check that passed before the change shows that nothing broke, not that an item was built.
    proven = {each.criterion for each in evidence.validations if each.kind != "quotation" and each.before == "failed"}
    on_a_word = [entry for entry in state.having("accepted", "rejected") if entry.closed_by != "executed"]
    full_proof = (
        evidence.verdict == "proven"
        and proven >= set(state.criteria_due)
        and not (on_a_word or evidence.not_run or evidence.mutants_not_judged)
        and not (evidence.findings or evidence.flaky or evidence.changed_expectations or evidence.unloadable_before)
        and evidence.sandbox != "none"
    )
    mutants = f"{count(evidence.survivors, 'mutant')} survived" if evidence.survivors else "no mutant was tried"
    return _weigh(
        [
            *_spec_facts(state),
            (quick, "every phase converged in one round", "the debate needed more than one round"),
            (untroubled, "nothing was left open", "an objection or a hazard was let through"),
            (all(each.settled_by for each in state.caveats), "no caveat stands", "a role's caveat was not settled"),
            (full_proof, "every item was proven by execution", "some of the evidence is weaker than a full proof"),
            (evidence.mutants_tried > 0 and not evidence.survivors, "no mutant survived", mutants),
        ]
    )


def _spec_facts(state: State) -> list[Fact]:
    route = f"the route is {state.complexity}"
    safe = all(question.assumption_risk == "low" or question.status == "answered" for question in state.questions)
    unaided = not any(guidance.kind == "answer" for guidance in state.guidance)
    complete = bool(state.spec and not state.spec.open_questions and not state.spec.unread_references)
    return [
        (state.options.debate, "it was debated", "there was no debate"),
        (state.complexity in ("trivial", "simple"), route, route),
        (safe and unaided and complete, "the spec rests on low-risk assumptions only", "the spec needed judgement"),
    ]


def _weigh(facts: list[Fact]) -> Confidence:
    doubts = [doubt for holds, _, doubt in facts if not holds]
    return Confidence(low_risk=not doubts, reasons=doubts or [reason for _, reason, _ in facts])
