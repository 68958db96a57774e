"""Roles that do anything their schemas allow or nothing at all, and a verifier whose runs time out and crash."""

from random import Random

from rebut_schemas import replies, results
from rebut_schemas.evidence import Validation
from rebut_schemas.objection import CommandProof, Dispute, ProbeProof, QuotationProof, Response, Ruling, TestProof
from rebut_schemas.run import Hazard
from rebut_schemas.spec import Part
from tests.orchestrator import repository
from tests.orchestrator import world as agreeable
from tests.orchestrator.repository import tree_of

FAULTS = ["f1", "f2", "f3", "f4"]
"""So few that the same fault is often raised, mended and brought back."""
IGNORED = "Never mind."


def proof(dice):
    name = dice.choice(FAULTS)
    return dice.choice(
        [
            CommandProof(command=name, exit_code=1),
            ProbeProof(command=name),
            QuotationProof(path="a.py", start_line=1, end_line=1, text=name),
            TestProof(path="tests/test_p.py", content=name, test=name),
        ]
    )


def responses(request, dice):
    counter = [None, CommandProof(command="no", exit_code=0)]
    stances = ["accept", "accept", "reject", "compromise"]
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
        items=dice.choice([1, 2, 2]),
        answer=dice.choice(["answer", "assumption", "assumption", "needs-person"]),
        kind=dice.choice(["changes-behaviour"] * 12 + ["preserves-behaviour"] * 6 + ["exploration"]),
        expected_changes=dice.choice([[], ["*"], ["*"]]),
        parts=dice.choice([[], parts]),
    )


def ask(request, dice):
    question = agreeable.question(f"{dice.random()}?", requires_user_input=dice.random() < 0.3)
    return replies.Questioning(summary="", questions=[question])


def challenge(request, dice):
    severities, targets = ["minor", "major", "critical"], ["code", "code", "tests", "text", "text"]
    fields = [
        {"severity": dice.choice(severities), "target": dice.choice(targets), "proof": proof(dice)} for _ in range(2)
    ]
    return agreeable.challenge(*(agreeable.objection(**each) for each in fields))


def is_idle(request):
    """Whether the Proposers ignore this feedback."""
    return [guidance.text for guidance in request.brief.guidance if guidance.kind == "feedback"][-1:] == [IGNORED]


def change(request, dice):
    before, honest = tree_of(request), agreeable.implementation(request).tree
    tree = dice.choice(
        [
            before,
            before.commented(),
            honest,
            honest.removing(mended=FAULTS),
            honest.removing(mended=["speed", "steadiness"]),
            honest.removing(mended=["test_old[1]"]),
            honest.adding(hanging=FAULTS),
            honest.adding(tricks=["trick"]),
            honest.adding(tricks=["ruse"]),
        ]
    )
    tests = [dice.choice(["", "*", "test_old", "test_D1", *FAULTS])]
    dispute = Dispute(kind=dice.choice(["test-is-wrong", "expectation-must-change"]), tests=tests, reason="")
    return agreeable.implementation(
        request, tree, responses=responses(request, dice), dispute=dice.choice([None, None, dispute])
    )


def tests(request, dice):
    criteria, kind = dice.choice([None, None, ["D1"]]), dice.choice([None, None, None, "kept-test"])
    wrote = agreeable.plan(request, criteria, kind, dice.choice([None, None, "test_D1"]), already_holds=bool(kind))
    wrote.reply.responses, victim = (
        responses(request, dice),
        [dice.choice(["test_old[1]", "test_old[1]", *sorted(wrote.tree.tests)])],
    )
    if len(wrote.reply.validations) > 1 and dice.random() < 0.3:
        item = wrote.reply.validations.pop().criterion
        wrote.reply.validations.append(Validation(criterion=item, kind="quotation", target="README", text="test_D1"))
    wrote.tree = dice.choice(
        [wrote.tree, wrote.tree, tree_of(request), wrote.tree.adding(gutted=victim), wrote.tree.removing(tests=FAULTS)]
    )
    # One that no item rests on, so that only a ruling stands in the way of dropping it.
    spare = wrote.tree.removing if request.brief.evidence else wrote.tree.adding
    wrote.tree = spare(tests=["test_spare"])
    return wrote


def nothing_to_do(request):
    return agreeable.plan(request, kind="kept-test", already_holds=True)


def describe(request, dice):
    return agreeable.writeup(request, "The same.").model_copy(update={"responses": responses(request, dice)})


def judge(request, dice):
    subjects = [entry.id for entry in [*request.brief.objections, *request.brief.questions] if dice.random() < 0.8]
    rulings = [
        Ruling(subject=each, outcome=dice.choice(["upheld", "overruled", "overruled", "compromised"]), reason="")
        for each in subjects
    ]
    decision = dice.choice(["continue", "steer", "resolve", "resolve", "resolve"] * 6 + ["terminate", "escalate"])
    return agreeable.judgement(decision, rulings=rulings, guidance="Go on.")


def verify(request, dice):
    return dice.choice(
        [
            repository.crashed(request),
            repository.verified(request, failure=f"error {dice.choice('ABCDEFGH')}"),
            repository.verified(request, findings_ran=False),
            repository.verified(request, findings_ran=False),
            repository.verified(request, validations=[]),
            repository.verified(request, claims=[]),
        ]
    )


def deliver(request, dice):
    hazard = Hazard(id="h", kind="protected-path", path="ci.yml", detail="")
    return dice.choice([results.DeliveryHeld(hazards=[hazard]), results.BranchMoved(), results.Done()])


def check(request, dice):
    return dice.choice(
        [repository.checked(request, timed_out=dice.sample(FAULTS, 2)), results.ProofsChecked(proofs=[])]
    )


PLAYS = {
    draft: ["draft-spec", "revise-spec"],
    ask: ["question-spec"],
    tests: ["write-tests", "amend-tests"],
    challenge: ["challenge-tests", "challenge-code", "challenge-delivery"],
    change: ["implement", "fix"],
    describe: ["describe"],
    judge: ["mediate", "judge"],
    verify: ["verify-change"],
    check: ["check-proofs"],
    deliver: ["deliver"],
}


def unruly(seed, kind=None):
    """A script for a `World`, with a spec of any or one kind. Each answer depends on the seed and the request."""
    tempers = Random(seed)

    def sometimes(answer, temper):
        def play(request):
            dice = Random(f"{seed} {request.id}")
            if dice.random() < 0.01:
                return results.Failed(kind=dice.choice(["error", "outage", "budget", "lost"]), cause="It broke.")
            if answer in (tests, change) and is_idle(request):
                validations = {"validations": request.brief.validations} if answer is tests else {}
                return (replies.TestPlan if answer is tests else replies.Implementation)(summary="", **validations)
            return answer(request, dice) if dice.random() < temper else None

        return play

    # Most parties are willing in most runs, so that what one of them does wrong has a chance to be delivered.
    keen = {
        draft: [0.3, 1],
        judge: [0.3, 1, 1, 1],
        tests: [0, 0.1, 0.6, 0.9],
        challenge: [0, 0.3, 0.7],
        change: [0, 0.3, 0.7],
        verify: [0, 0.2, 0.5],
    }
    script = {
        name: sometimes(play, tempers.choice(keen.get(play, [0, 0, 0.1, 0.6])))
        for play, names in PLAYS.items()
        for name in names
    }
    if not kind and tempers.random() < 0.08:
        script["write-tests"] = nothing_to_do
    return script | dict.fromkeys(PLAYS[draft] if kind else [], lambda request: agreeable.draft(request, kind=kind))
