"""The machine without a bus: a run, and a stand-in for everything that answers it.

By default every role agrees and every check passes. A test overrides a task or a kind of request with a function of
the request, and gives None to fall back on the default.
"""

from datetime import UTC, datetime
from itertools import count

from rebut_orchestrator import requests
from rebut_orchestrator.debate.machine import Arrival, decide
from rebut_orchestrator.log import History
from rebut_schemas import replies, results
from rebut_schemas.base import Blob
from rebut_schemas.budget import Usage
from rebut_schemas.commands import StartRun
from rebut_schemas.events import Step
from rebut_schemas.evidence import Evidence, TestFailure, Validation, ValidationResult
from rebut_schemas.issue import Issue
from rebut_schemas.objection import CommandProof, Objection, ProofResult, Response
from rebut_schemas.run import Options, PullRequest, Seat
from rebut_schemas.spec import Answer, Clause, Criterion, Question, Spec
from rebut_schemas.workspace import ChangedFile, Source, Workspace

BASE = "0" * 40
BLOB = Blob(sha256="0" * 64, size=0)
NOW = datetime(2030, 1, 1, tzinfo=UTC)
SEATS = [
    Seat(role="ambiguity-reviewer", phase="spec", joins="trivial"),
    Seat(role="risk-reviewer", phase="spec", joins="complex"),
    Seat(role="acceptance-reviewer", phase="build", joins="trivial", reviews_tests=True),
    Seat(role="test-coverage-reviewer", phase="build", joins="simple", reviews_tests=True),
    Seat(role="security-analyst", phase="build", joins="complex"),
    Seat(role="evidence-verifier", phase="delivery", joins="trivial"),
    Seat(role="readiness-reviewer", phase="delivery", joins="complex"),
]


def draft(request, complexity="simple", items=1, answer="assumption", **spec):
    done = [Criterion(id=f"D{n + 1}", text="It works.", check="A test.") for n in range(items)]
    fields = {"objective": "Work.", "approach": "Edit.", "requirements": [Clause(id="R1", text="Work.")]} | spec
    return replies.SpecDraft(
        summary="A spec.",
        spec=Spec(definition_of_done=done, **fields),
        complexity=complexity,
        complexity_reason="By its size.",
        answers=[Answer(question=question.id, kind=answer, text="Yes.") for question in request.brief.questions],
    )


def question(text="Why?", **fields):
    defaults = {"requires_user_input": False, "assumption_risk": "low"} | fields
    return Question(
        id="Q1", severity="major", section="approach", question=text, why_it_matters="", confidence=1, **defaults
    )


def objection(name="it", **fields):
    defaults = {"severity": "major", "target": "code", "proof": CommandProof(command=name, exit_code=1)} | fields
    return Objection(claim=f"{name} is broken", clause="R1", **defaults)


def challenge(*objections):
    return replies.Challenge(summary="Looked.", tried=[], objections=list(objections))


def judgement(decision="resolve", **fields):
    return replies.Judgement(decision=decision, summary="So be it.", **fields)


def accepting(request):
    return [Response(objection=entry.id, stance="accept", reason="Mended.") for entry in request.brief.objections]


def plan(request, criteria=None):
    validations = [
        Validation(criterion=item, kind="test", target=f"test_{item}") for item in criteria or request.brief.criteria
    ]
    return replies.TestPlan(summary="Tests.", validations=validations, responses=accepting(request))


def checked(validations, met=True):
    return [
        ValidationResult(**dict(validation), before="failed", after="passed", met=met) for validation in validations
    ]


def verified(request, failure=None, reproduced=False, **fields):
    commit = request.workspace.commit
    defaults = {
        "verdict": "refuted" if failure else "proven",
        "failures": [TestFailure(test="test_D1", message=failure)] if failure else [],
        "changes": [ChangedFile(path="a.py", kind="source", status="modified", added=1)],
        "validations": checked(request.declarations.validations, met=not failure),
    }
    evidence = Evidence(base=BASE, head=commit, tree=commit, **defaults | fields)
    proofs = proof_results(request, reproduced)
    return results.ChangeVerified(workspace=request.workspace, evidence=evidence, diff=BLOB, proofs=proofs)


def proof_results(request, reproduced):
    return [ProofResult(objection=proof.objection, reproduced=reproduced, detail="") for proof in request.proofs]


def delivered(request):
    made = len(request.state.milestones)
    pull_request = PullRequest(branch="b", commit=BASE, title="t", text=BLOB, evidence=BLOB, milestones=made)
    return results.Delivered(pull_request=pull_request)


def implementation(request):
    return replies.Implementation(summary="Changed.", responses=accepting(request))


AGREEABLE = {
    "take-snapshot": lambda _: results.SnapshotTaken(
        workspace=Workspace(commit=BASE, base=BASE, snapshot=[]), base_branch="main"
    ),
    "list-seats": lambda _: results.SeatsListed(seats=SEATS),
    "run-baseline": lambda _: results.BaselineRan(test_command="test", detected="", passed=1, failed=0),
    "run-red": lambda request: results.RedRan(
        workspace=request.workspace, failures=[], validations=checked(request.validations)
    ),
    "check-proofs": lambda request: results.ProofsChecked(proofs=proof_results(request, True)),
    "verify-change": verified,
    "deliver": delivered,
    "recall-priors": lambda _: results.PriorsRecalled(priors=[]),
    "learn-priors": lambda _: results.Done(),
    "report-status": lambda _: results.Done(),
    "research": lambda _: replies.Research(summary="Read.", notes=[]),
    "draft-spec": draft,
    "revise-spec": lambda request: draft(request).model_copy(update={"spec": request.brief.spec}),
    "question-spec": lambda _: replies.Questioning(summary="Clear.", questions=[]),
    "write-tests": plan,
    "amend-tests": plan,
    "challenge-tests": lambda _: challenge(),
    "implement": implementation,
    "fix": implementation,
    "challenge-code": lambda _: challenge(),
    "describe": lambda request: replies.Writeup(
        title="t", summary="s", look_first=[], risks=[], responses=accepting(request)
    ),
    "map": lambda _: replies.ReviewMap(summary="A map.", nodes=[], edges=[]),
    "challenge-delivery": lambda _: challenge(),
    "mediate": lambda _: judgement("continue"),
    "judge": lambda _: judgement(),
}


def name_of(request):
    return getattr(request, "task", request.type)


class World:
    def __init__(self, options=None, **script):
        self.options = options or Options()
        self.script = {name.replace("_", "-"): answer for name, answer in script.items()}
        self.history, self.steps, self.requests, self.unanswered = History(), [], [], []
        self.commits = (f"{number:040x}" for number in count(1))

    @property
    def state(self):
        return self.history.state

    def asked(self, name):
        return [request for request in self.requests if name_of(request) == name]

    def turns(self):
        return [request for request in self.requests if request.type == "take-turn"]

    def events(self, kind):
        return [event.data for event in self.history.events if event.data.type == kind]

    def send(self, message, sender="gateway"):
        """Returns the events that the message caused."""
        events = decide(self.state, Arrival(message, sender, NOW, self.options))
        if events:
            self.steps.append(Step(run="r", sequence=len(self.steps) + 1, input=message.id, time=NOW, events=events))
            self.history = self.history.then(self.steps[-1])
        for job in [event.work for event in events if event.type == "work-requested"]:
            self.requests.append(requests.request(self.state, job))
            self.unanswered.append((job, self.requests[-1]))
        return events

    def result(self, request):
        name = name_of(request)
        answer = (name in self.script and self.script[name](request)) or AGREEABLE[name](request)
        if request.type == "take-turn" and not isinstance(answer, results.Failed):
            writes = isinstance(answer, replies.TestPlan | replies.Implementation)
            workspace = request.workspace.model_copy(update={"commit": next(self.commits)}) if writes else None
            usage = Usage(calls=1, input_tokens=1000, dollars=0.01)
            answer = results.Replied(reply=answer, workspace=workspace, model="m", usage=usage)
        return results.Result(id=request.id, run="r", outcome=answer, seconds=1)

    def start(self, **fields):
        self.send(
            StartRun(run="r", issue=Issue(title="Fix", text="Fix it."), source=Source(location="/repo"), **fields)
        )
        return self

    def settle(self, command=None):
        """Answers every request until the run stops."""
        if command:
            assert self.send(command), "the command was ignored"
        while self.unanswered:
            assert len(self.requests) < 2000, "the run does not end"
            job, request = self.unanswered.pop(0)
            self.send(self.result(request), job.service)
        return self


def run(options=None, **script):
    return World(options, **script).start().settle()
