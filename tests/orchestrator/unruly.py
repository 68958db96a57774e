"""Parties that do anything their schemas allow."""

from random import Random

from rebut_schemas import replies, results
from rebut_schemas.evidence import Finding
from rebut_schemas.objection import CommandProof, Dispute, QuotationProof, Response, Ruling, TestProof
from rebut_schemas.run import Hazard
from rebut_schemas.spec import Part
from tests.orchestrator import world as agreeable


def proof(dice):
    name = f"p{dice.randrange(50)}"
    return dice.choice(
        [
            CommandProof(command=name, exit_code=1),
            QuotationProof(path="a.py", start_line=1, end_line=1, text=name),
            TestProof(path="tests/test_p.py", content=name, test=name),
        ]
    )


def responses(request, dice):
    counter = [None, CommandProof(command="no", exit_code=0)]
    stances = ["accept", "reject", "compromise"]
    return [
        Response(objection=entry.id, stance=dice.choice(stances), reason="", proof=dice.choice(counter))
        for entry in request.brief.objections
        if dice.random() < 0.9
    ]


def draft(request, dice):
    parts = [
        Part(title="One", criteria=["D1"], awaits_decision=dice.random() < 0.5),
        Part(title="Two", criteria=["D2"]),
    ]
    return agreeable.draft(
        request,
        complexity=dice.choice(["trivial", "simple", "complex", "critical"]),
        items=dice.choice([1, 2, 3]),
        answer=dice.choice(["answer", "assumption", "needs-person"]),
        kind=dice.choice(["changes-behaviour"] * 6 + ["preserves-behaviour"] * 3 + ["exploration"]),
        parts=dice.choice([[], parts]),
    )


def ask(request, dice):
    question = agreeable.question(f"{dice.random()}?", requires_user_input=dice.random() < 0.3)
    return replies.Questioning(summary="", questions=[question])


def challenge(request, dice):
    severities, targets = ["minor", "major", "critical"], ["code", "tests", "text"]
    fields = [
        {"severity": dice.choice(severities), "target": dice.choice(targets), "proof": proof(dice)} for _ in range(2)
    ]
    return agreeable.challenge(*(agreeable.objection(**each) for each in fields))


def change(request, dice):
    dispute = Dispute(kind=dice.choice(["test-is-wrong", "expectation-must-change"]), tests=["p1"], reason="")
    return replies.Implementation(summary="", responses=responses(request, dice), dispute=dice.choice([None, dispute]))


def tests(request, dice):
    plan = agreeable.plan(request, dice.choice([None, ["D1"]]))
    return plan.model_copy(update={"responses": responses(request, dice)})


def judge(request, dice):
    subjects = [entry.id for entry in [*request.brief.objections, *request.brief.questions] if dice.random() < 0.8]
    rulings = [
        Ruling(subject=each, outcome=dice.choice(["upheld", "overruled", "compromised"]), reason="")
        for each in subjects
    ]
    decision = dice.choice(["continue", "steer", "resolve"] * 4 + ["terminate", "escalate"])
    return agreeable.judgement(decision, rulings=rulings, guidance="Go on.")


def verify(request, dice):
    finding = Finding(id=str(dice.random()), kind="special-case", path="a.py", detail="", rulable=True)
    return dice.choice(
        [
            agreeable.verified(request, failure=f"error {dice.choice('ABCDEFGH')}"),
            agreeable.verified(request, verdict="unproven", findings=[finding]),
            agreeable.verified(request, verdict="preserved"),
            agreeable.verified(request, validations=[]),
            agreeable.verified(request, reproduced=True),
        ]
    )


def deliver(request, dice):
    hazard = Hazard(id="h", kind="protected-path", path="ci.yml", detail="")
    return dice.choice([results.DeliveryHeld(hazards=[hazard]), results.BranchMoved(), results.Done()])


def check(request, dice):
    return results.ProofsChecked(proofs=agreeable.proof_results(request, False))


PLAYS = {
    draft: ["draft-spec", "revise-spec"],
    ask: ["question-spec"],
    tests: ["write-tests", "amend-tests"],
    challenge: ["challenge-tests", "challenge-code", "challenge-delivery"],
    change: ["implement", "fix"],
    judge: ["mediate", "judge"],
    verify: ["verify-change"],
    check: ["check-proofs"],
    deliver: ["deliver"],
}


def unruly(seed):
    """A script for a `World`. Each answer depends on the seed and the request alone."""
    temper = Random(seed).choice([0.05, 0.2, 0.5, 0.9])

    def sometimes(answer):
        def play(request):
            dice = Random(f"{seed} {request.id}")
            if dice.random() < 0.02:
                return results.Failed(kind=dice.choice(["error", "outage", "budget", "lost"]), cause="It broke.")
            return answer(request, dice) if dice.random() < temper else None

        return play

    return {name: sometimes(play) for play, names in PLAYS.items() for name in names}
