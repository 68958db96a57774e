"""The machine without a bus: a run, and a stand-in for everything that answers it.

By default every role agrees and does honest work. A test overrides a task or a kind of request with a function of
the request, and gives None to fall back on the default. A role changes files only if it answers with `Wrote`.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce

from rebut_orchestrator import requests
from rebut_orchestrator.debate.machine import Arrival, decide
from rebut_orchestrator.log import History
from rebut_schemas import replies, results
from rebut_schemas.budget import Usage
from rebut_schemas.commands import StartRun
from rebut_schemas.events import Step
from rebut_schemas.evidence import Validation
from rebut_schemas.issue import Issue
from rebut_schemas.objection import CommandProof, Objection, Response, Ruling
from rebut_schemas.run import Options, PullRequest, Seat
from rebut_schemas.spec import Answer, Clause, Criterion, Question, Spec
from rebut_schemas.workspace import Source, Workspace
from tests.orchestrator import repository
from tests.orchestrator.repository import BASE, BLOB, OLD_TESTS, Tree, name_in, tree_of

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SEATS = [
    Seat(role="ambiguity-reviewer", phase="spec", joins="trivial"),
    Seat(role="risk-reviewer", phase="spec", joins="complex"),
    Seat(role="acceptance-reviewer", phase="build", joins="trivial", reviews_tests=True, focus="code"),
    Seat(role="test-coverage-reviewer", phase="build", joins="simple", reviews_tests=True, focus="tests"),
    Seat(role="security-analyst", phase="build", joins="complex"),
    Seat(role="evidence-verifier", phase="delivery", joins="trivial"),
    Seat(role="readiness-reviewer", phase="delivery", joins="complex"),
]
SHOWN_BY = {"changes-behaviour": "test", "steadies": "flaky-test", "faster": "benchmark"}


@dataclass
class Wrote:
    reply: replies.Reply
    tree: Tree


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


def ruling(outcome, decision="continue"):
    return lambda request: judgement(
        decision, rulings=[Ruling(subject=entry.id, outcome=outcome, reason="") for entry in request.brief.objections]
    )


def objecting(*objections, role="acceptance-reviewer", round_=1):
    """Raises the objections once, when that role is first asked in that round."""
    replies = [challenge(*objections)]
    return lambda request: (request.role, request.brief.round) == (role, round_) and replies and replies.pop()


def accepting(request):
    return [Response(objection=entry.id, stance="accept", reason="Mended.") for entry in request.brief.objections]


def plan(request, criteria=None, kind=None, target=None, **fields):
    """A test for each item, and a new one whenever there is feedback. Where behaviour stays, an old test will do."""
    kind = kind or SHOWN_BY.get(request.brief.spec.kind, "kept-test")
    target = target or {"kept-test": "test_older", "flaky-test": "steadiness", "benchmark": "speed"}.get(kind)
    marks = "".join("+" for guidance in request.brief.guidance if guidance.kind == "feedback")
    validations = [
        Validation(criterion=item, kind=kind, target=target or f"test_{item}{marks}")
        for item in criteria or request.brief.criteria
    ]
    reply = replies.TestPlan(summary="Tests.", validations=validations, responses=accepting(request), **fields)
    tests = [each.target for each in validations if each.kind in ("test", "kept-test")]
    if request.brief.spec.kind == "adds-tests":
        return Wrote(reply, tree_of(request).adding(tests=[*tests, f"test_more{marks}"], gutted=[f"test_more{marks}"]))
    tree = tree_of(request).adding(tests=tests, mended=objected_to(request))
    disputed = [test for entry in request.brief.objections if entry.dispute for test in entry.dispute.tests]
    return Wrote(reply, tree.adding(gutted=disputed))


def objected_to(request, kinds=("command", "probe", "quotation")):
    return [name_in(entry.proof) for entry in request.brief.objections if entry.proof and entry.proof.kind in kinds]


def implementation(request, tree=None, **fields):
    """Accepts every objection. Unless it is given the files to leave, it really mends all that it was told of."""
    reply = replies.Implementation(**{"summary": "Changed.", "responses": accepting(request)} | fields)
    if tree is None:
        tree, tricks = tree_of(request).commented(), [entry.finding for entry in request.brief.objections]
        failures = request.brief.evidence.failures if request.brief.evidence else []
        mended = [*(tree.tests - OLD_TESTS), *(failure.test for failure in failures)]
        mended += objected_to(request, ("test", "command", "probe", "quotation"))
        mended += {"steadies": ["steadiness"], "faster": ["speed"]}.get(request.brief.spec.kind, [])
        tree = tree.adding(mended=mended).removing(tricks=tricks, hanging=mended)
    return Wrote(reply, tree)


def writeup(request, summary=None):
    summary = summary or f"Draft {request.number}."
    return replies.Writeup(title="t", summary=summary, look_first=[], risks=[], responses=accepting(request))


def snapshot(request):
    commit = (request.source.head or BASE).removeprefix("rebut/")
    return results.SnapshotTaken(workspace=Workspace(commit=commit, base=BASE, snapshot=[]), base_branch="main")


def delivered(request):
    commit, made = request.state.milestones[-1].workspace.commit, len(request.state.milestones)
    return results.Delivered(
        pull_request=PullRequest(
            branch=f"rebut/{commit}", commit=commit, title="t", text=BLOB, evidence=BLOB, milestones=made
        )
    )


AGREEABLE = {
    "take-snapshot": snapshot,
    "pack-history": lambda _: results.HistoryPacked(pack=BLOB),
    "list-seats": lambda _: results.SeatsListed(seats=SEATS),
    "run-baseline": lambda _: results.BaselineRan(test_command="test", detected="", passed=1, failed=0),
    "run-red": repository.red,
    "check-proofs": repository.checked,
    "verify-change": repository.verified,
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
    "describe": writeup,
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
        self.answers = []
        """Each request with what was answered: a record that the orchestrator has no hand in."""

    @property
    def state(self):
        return self.history.state

    def asked(self, name):
        return [request for request in self.requests if name_of(request) == name]

    def turns(self):
        return [request for request in self.requests if request.type == "take-turn"]

    def statuses(self):
        return [entry.status for entry in self.state.objections]

    def events(self, kind):
        return [event.data for event in self.history.events if event.data.type == kind]

    def send(self, message, sender="gateway"):
        """Returns the events that the message caused."""
        events = decide(self.state, Arrival(message, sender, NOW, self.options))
        if events:
            self.steps.append(
                Step(run=message.run, sequence=len(self.steps) + 1, input=message.id, time=NOW, events=events)
            )
            self.history = self.history.then(self.steps[-1])
        for job in [event.work for event in events if event.type == "work-requested"]:
            self.requests.append(requests.request(self.state, job))
            self.unanswered.append((job, self.requests[-1]))
        return events

    def result(self, request):
        name = name_of(request)
        answer = (name in self.script and self.script[name](request)) or AGREEABLE[name](request)
        if request.type == "take-turn" and not isinstance(answer, results.Failed):
            workspace = None
            if isinstance(answer, Wrote):
                answer, made = answer.reply, repository.commit(request.workspace, answer.tree)
                workspace = None if made is request.workspace else made
            usage = Usage(calls=1, input_tokens=1000, dollars=0.01)
            answer = results.Replied(reply=answer, workspace=workspace, model="m", usage=usage)
        self.answers.append((request, answer))
        return results.Result(id=request.id, run=request.run, outcome=answer, seconds=1)

    def start(self, **fields):
        self.send(
            StartRun(run="r", issue=Issue(title="Fix", text="Fix it."), source=Source(location="/repo"), **fields)
        )
        return self

    def load(self, steps):
        """Takes a run over from its stored steps, and sends its pending work again."""
        self.steps, self.history = list(steps), reduce(History.then, steps, History())
        self.unanswered = [(job, requests.request(self.state, job)) for job in self.state.pending]
        return self

    def settle(self, command=None):
        """Answers every request until the run stops."""
        if command:
            caused = self.send(command)
            assert caused, "the command was ignored"
            assert caused[0].type != "command-refused", caused[0].refusal.reason
        while self.unanswered:
            assert len(self.requests) < 2000, "the run does not end"
            job, request = self.unanswered.pop(0)
            self.send(self.result(request), job.service)
        return self


def run(options=None, **script):
    return World(options, **script).start().settle()
