"""A run's state, and `apply`, which folds one event into it.

Only events are stored, so `apply` must read every event that any release has written. It decides nothing, and it
never changes a list or a dict in place: each state shares them with the one before.
"""

from datetime import datetime
from typing import Literal, TypeVar

from pydantic import Field

from rebut_schemas import events, replies, results
from rebut_schemas.activity import RoleLog
from rebut_schemas.base import Blob, Phase
from rebut_schemas.budget import Budget, Charge, Usage
from rebut_schemas.caveat import Caveat
from rebut_schemas.events import Event
from rebut_schemas.evidence import Validation
from rebut_schemas.issue import Attachment
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.results import Failed, Outcome
from rebut_schemas.run import Attempt, Intervention, Run, Seat, TurnEntry, Work
from rebut_schemas.spec import Kind, Part, QuestionEntry
from rebut_schemas.subjects import TEAM
from rebut_schemas.workspace import ChangedFile

Entry = TypeVar("Entry", ObjectionEntry, QuestionEntry, Caveat)

IRREVERSIBLE = (
    *("sequence", "updated", "asked", "pending", "requested", "charges", "usage", "seconds", "extra", "options"),
    *("issue", "references", "guidance", "feedback_waits", "approved_hazards", "priors", "history_pack"),
    *("older_history", "warnings", "losses", "waits", "refusals", "usage_by_model", "interventions"),
)
"""What stays when a run goes back: what it has spent, and what people and services have told it."""


class State(Run):
    """The public record of a run, with the machine's private notes."""

    links: list[str] = []
    attachments: list[Attachment] = []
    seats: list[Seat] = []
    history_pack: Blob | None = None
    older_history: Blob | None = None
    test_command: str = ""
    recipe_failures: list[results.RecipeFailed] = []
    """Why each recipe so far did not work, the detected one first."""
    research: list[str] | None = None
    reading: list[str] = []
    account: str = ""

    requested: int = 0
    outcomes: dict[str, Outcome] = {}
    """What has come back in this stage, by role or by kind of request."""
    failures: list[Failed] = []
    excused: list[str] = []
    turns_taken: dict[str, int] = {}
    """A turn that a role sat out counts too, so that its later turns have the same numbers in every recording."""
    stage_seconds: float = 0
    extra: dict[Phase, list[Budget]] = {}

    rounds: dict[Phase, list[bool]] = {}
    """For each round so far, whether it brought a new question or an admitted objection."""
    heard: frozenset[tuple[str, str]] = frozenset()
    """The objections, with their status, that have been put to a Proposer or the mediator in this round."""
    challenged: frozenset[str] = frozenset()
    """The weakenings that the Challengers have seen as they stand."""
    had_seat: frozenset[str] = frozenset()
    """The Challengers that took or sat out a round since this Build began. A route that rises brings others."""
    unseen_mends: frozenset[str] = frozenset()
    """The objections for which code has been written since the Challengers last saw the change."""
    mapped: str | None = None
    """The commit that the review map shows."""
    weakenings: int = 0
    """How often a weakening has been put up for a ruling in this Build."""
    adopted: frozenset[str] = frozenset()
    found_by: dict[str, str] = {}
    """The verifier's technique behind each finding."""
    revised: bool = False
    """Whether the last list of validations, or the last write-up, differed from the one before."""
    problems: list[str] = []
    setbacks: list[events.GateFailed] = []
    """Failed gates since the last fresh start: a new round, frozen tests, or a person's resume."""
    history: list[str] = []
    redesigns: int = 0
    judgements: int = 0
    cleared: bool = False
    """Whether the juror has resolved on the change and its text as they stand."""
    guidance_sent: int = 0
    """How much of the guidance there was when the latest turn was asked for."""
    guidance_judged: int = 0
    """How much of it the juror has heard."""

    spec_approved: bool = False
    built: frozenset[str] = frozenset()
    tests: Literal["unwritten", "written", "red", "frozen"] = "unwritten"
    tests_reviewed: bool = False
    already_holds: bool = False
    example: str = ""
    """The command that runs the issue's own example."""
    red_run: results.RedRan | None = None
    frozen_at: str | None = None
    """The latest commit whose tests were all frozen."""
    frozen_validations: list[Validation] = []
    implemented: bool = False
    verified: bool = False
    """Whether the evidence is about the workspace and declarations as they stand."""
    reopened: Literal["juror", "follow-up", "branch-moved"] | None = None
    catch_ups: int = 0
    feedback_waits: bool = False
    delivered: str | None = None
    """In a follow-up, the branch's last commit."""
    delivered_validations: list[Validation] = []
    carried: list[Validation] = []
    """The delivered validations that still bind. A follow-up adds to them, and only an amendment gives one up."""
    since_delivered: list[ChangedFile] | None = None

    losses: list[Blob] = []
    """The blobs that have gone missing since a person last resumed the run."""
    before_change: "State | None" = Field(None, exclude=True, repr=False)
    """The run as it stood before the work that made its commit, to go back to if that commit is lost."""

    @property
    def commit(self) -> str:
        assert self.workspace
        return self.workspace.commit

    @property
    def kind(self) -> Kind | None:
        return self.spec.kind if self.spec else None

    @property
    def criteria_due(self) -> list[str]:
        """The Definition of Done items that are built, or being built."""
        due = self.built | set(self.part.criteria if self.part else [])
        return [item.id for item in self.spec.definition_of_done if item.id in due] if self.spec else []

    @property
    def part(self) -> Part | None:
        """The next part to build, or None if there is none left. Those that await a decision go last."""
        if not self.spec:
            return None
        unbuilt = [item.id for item in self.spec.definition_of_done if item.id not in self.built]
        parts = sorted(self.spec.parts, key=lambda part: part.awaits_decision)
        for part in parts:
            if criteria := [criterion for criterion in unbuilt if criterion in part.criteria]:
                return part.model_copy(update={"criteria": criteria})
        return Part(title="", criteria=unbuilt) if unbuilt else None

    @property
    def declared(self) -> list[Validation]:
        """The validations of the items that are due."""
        older = [validation for validation in self.carried if validation not in self.validations]
        return [validation for validation in older + self.validations if validation.criterion in self.criteria_due]

    def worker_of(self, job: Work) -> str:
        """The service or built-in role that a job goes to, or else the team."""
        if job.service != "specialist":
            return job.service
        is_teams = any(seat.team and seat.role == job.role for seat in self.seats)
        return job.role if job.role and not is_teams else TEAM

    def having(self, *statuses: str) -> list[ObjectionEntry]:
        return [objection for objection in self.objections if objection.status in statuses]

    def public(self) -> Run:
        return Run.model_construct(**{name: getattr(self, name) for name in Run.model_fields})


def start(run: str, time: datetime, event: events.RunStarted) -> State:
    issue, source = event.issue, event.source
    return State(
        run=run,
        mode=event.mode,
        title=issue.title,
        repo=source.location,
        started=time,
        updated=time,
        sequence=1,
        issue=issue,
        source=source,
        options=event.options,
        links=event.links,
        attachments=event.attachments,
        requester=event.requester,
    )


def apply(before: State, event: Event) -> State:
    state = before.model_copy()
    state.sequence += 1
    for aspect in (_people, _progress, _work, _debate, _build, _status, _loss):
        aspect(state, event)
    if isinstance(event, events.WorkFinished) and state.workspace:
        is_new = not before.workspace or before.commit != state.commit
        state.before_change = before if is_new else state.before_change
    return state


def _people(state: State, event: Event) -> None:
    """Notes what a person did. It comes first, since it reads the stop to which that replies."""
    stop = state.stop if state.status == "waiting" else None
    did: dict[str, object]
    match event:
        case events.GuidanceGiven(guidance=given) if given.kind == "answer" and stop:
            text = given.text.removeprefix("".join(f"Question: {question}\n" for question in stop.questions))
            kind = "answer" if stop.kind == "question" else "change-request"
            did = {"author": given.author, "kind": kind, "text": text, "questions": stop.questions}
        case events.GuidanceGiven(guidance=given) if given.kind != "steer":
            did = dict(given)
        case events.SpecRevised() if stop and stop.kind == "spec-approval":
            did = {"author": event.author, "kind": "spec-edit", "revision": len(state.specs) + 1}
        case events.ApprovalGiven() if stop:
            did = {"author": event.author, "kind": f"{event.subject}-approval", "hazards": stop.hazards}
        case _:
            return
    where = {"turn": len(state.turns), "revision": len(state.specs)}
    state.interventions = [*state.interventions, Intervention.model_validate(where | did)]


def _loss(state: State, event: Event) -> None:
    match event:
        case events.LossNoticed():
            if event.remedy == "redo":
                _go_back(state)
            elif event.remedy == "drop":
                _drop(state, event.blob)
            state.losses, state.failures = [*state.losses, event.blob], []
            _warn(state, [event.note])
        case events.WorkFinished(outcome=results.Restored(workspace=workspace)):
            # The latest change holds the commits of all milestones.
            state.workspace = workspace
            state.milestones = [
                each.model_copy(update={"workspace": workspace.model_copy(update={"commit": each.workspace.commit})})
                for each in state.milestones
            ]


def _go_back(state: State) -> None:
    for name, value in state.before_change or ():
        if name not in IRREVERSIBLE:
            setattr(state, name, value)


def _drop(state: State, blob: Blob) -> None:
    gone = {"content": None, "problem": "Its stored copy was lost."}
    state.references = [each.model_copy(update=gone) if each.content == blob else each for each in state.references]
    if state.issue.whole == blob:
        state.issue = state.issue.model_copy(update={"whole": None})


def _warn(state: State, warnings: list[str]) -> None:
    state.warnings = list(dict.fromkeys([*state.warnings, *warnings]))


def _progress(state: State, event: Event) -> None:
    match event:
        case events.StageEntered():
            state.phase, state.stage, state.round = event.phase, event.stage, event.round
            state.outcomes, state.stage_seconds, state.excused = {}, 0, event.excused
            state.turns_taken = state.turns_taken | {role: state.turns_taken.get(role, 0) + 1 for role in event.excused}
            if event.round > len(rounds := state.rounds.get(event.phase, [])):
                state.rounds = state.rounds | {event.phase: [*rounds, False]}
                state.heard, state.setbacks = frozenset(), []
        case events.Routed():
            state.complexity, state.route_reasons = event.complexity, [*state.route_reasons, event.reason]
        case events.TurnTaken():
            if state.stage == "challenge-code":
                state.unseen_mends = frozenset()
            if state.stage in ("challenge-code", "challenge-delivery"):
                state.had_seat = state.had_seat.union(state.outcomes, state.excused)
            state.turns = [*state.turns, TurnEntry.model_validate(dict(event))]
        case events.GuidanceGiven():
            state.guidance = [*state.guidance, event.guidance]
            state.references = [*state.references, *event.references]
            state.feedback_waits |= event.guidance.kind == "feedback"
            if event.guidance.kind == "guidance":  # the hearing that it calls for is not held against the change
                state.judgements = 0
        case events.CommandRefused():
            state.refusals = [*state.refusals, event.refusal]
        case events.MapChecked():
            state.review_map, state.mapped = event.review_map if event.review_map.nodes else None, state.commit
        case events.ConfidenceAssessed():
            state.confidence = event.confidence


def _debate(state: State, event: Event) -> None:
    match event:
        case events.SpecRevised(spec=spec):
            state.specs, state.spec_approved, state.verified = [*state.specs, spec], False, False
        case events.QuestionAsked(question=question):
            state.questions = [*state.questions, question]
            _mark_round(state)
        case events.QuestionUpdated(question=question):
            state.questions = _replace(state.questions, question)
        case events.CaveatRaised(caveat=caveat):
            state.caveats = [*state.caveats, caveat]
        case events.CaveatUpdated(caveat=caveat):
            state.caveats = _replace(state.caveats, caveat)
        case events.ObjectionRaised(objection=objection):
            state.objections = [*state.objections, objection]
            _note_weakening(state, objection)
        case events.ObjectionUpdated(objection=objection):
            state.objections = _replace(state.objections, objection)
            if objection.status == "admitted":
                _mark_round(state)
            if objection.finding and objection.status in ("rejected", "compromised") and state.phase == "build":
                state.verified = False
            _note_weakening(state, objection)


def _note_weakening(state: State, objection: ObjectionEntry) -> None:
    if objection.weakening and objection.status == "contested":
        state.challenged, state.weakenings = state.challenged - {objection.id}, state.weakenings + 1
        state.heard -= {(objection.id, "contested")}


def _build(state: State, event: Event) -> None:
    match event:
        case events.GateFailed():
            state.problems, state.setbacks = event.problems, [*state.setbacks, event]
        case events.TestsFrozen():
            if not state.implemented:
                state.setbacks, state.heard = [], frozenset()
            state.tests, state.tests_reviewed = "frozen", True
            state.implemented |= state.kind == "adds-tests" and not state.reopened
            state.frozen_at, state.frozen_validations = state.commit, event.validations
        case events.VerdictReached():
            state.evidence, state.verified = event.evidence, True
            state.found_by = state.found_by | {finding.id: finding.technique for finding in event.evidence.findings}
        case events.SelfFixStopped():
            state.history, state.redesigns, state.setbacks = event.history, state.redesigns + 1, []
            if event.reason != "limit":
                state.oscillations = [*state.oscillations, event.history[-1]]
        case events.MilestoneReached(milestone=milestone):
            kept = state.milestones[:-1] if state.reopened == "juror" else state.milestones
            state.milestones, state.built = [*kept, milestone], state.built.union(state.criteria_due)
            _begin_build(state, None)
        case events.BuildReopened(reason=reason):
            _begin_build(state, reason)


def _begin_build(state: State, reason: Literal["juror", "follow-up", "branch-moved"] | None) -> None:
    state.reopened, state.rounds = reason, {"spec": state.rounds.get("spec", [])}
    state.heard, state.setbacks, state.history, state.redesigns = frozenset(), [], [], 0
    state.tests, state.implemented = "frozen" if reason == "juror" else "unwritten", False
    state.tests_reviewed, state.weakenings, state.cleared = reason is not None, 0, False
    state.unseen_mends = state.had_seat = frozenset()
    if reason in ("follow-up", "branch-moved") and state.pull_request:
        state.milestones = state.milestones[: state.pull_request.milestones]
        state.judgements, state.feedback_waits = 0, False
        state.follow_ups += reason == "follow-up"
        state.catch_ups += reason == "branch-moved"


def _status(state: State, event: Event) -> None:
    match event:
        case events.RunEscalated(stop=stop):
            if stop.kind == "question" or stop.kind == "spec-approval" or stop.kind == "change-approval":
                state.waits = [*state.waits, stop.kind]
                stop = stop.model_copy(update={"number": len(state.waits)})  # the first release stored none
            state.status, state.stop, state.failures, state.stopped_in = "waiting", stop, [], state.phase
        case events.RunEnded():
            state.status, state.stop, state.failures, state.stopped_in = event.status, event.stop, [], state.phase
        case events.RunDelivered(pull_request=pull_request):
            state.status, state.stop = "delivered", None
            state.pull_request, state.branch = pull_request, pull_request.branch
            state.delivered_validations = state.declared
        case events.ApprovalGiven():
            state.spec_approved |= event.subject == "spec"
            state.approved_hazards = [*state.approved_hazards, *event.hazards]
        case events.RunResumed():
            if state.status == "failed":
                state.setbacks, state.judgements, state.catch_ups, state.weakenings = [], 0, 0, 0
                if state.stage == "baseline":  # what was missing may have been installed since
                    state.recipe_failures = []
                    _use_recipe(state, "")
            phase: Phase = "build" if state.status == "delivered" else state.phase  # where a follow-up begins
            state.status, state.stop, state.losses = "running", None, []
            state.extra = state.extra | {phase: [*state.extra.get(phase, []), event.more]}


def _work(state: State, event: Event) -> None:
    match event:
        case events.WorkRequested(work=work):
            state.pending, state.requested = [*state.pending, work], state.requested + 1
            if not work.errand:
                state.failures = []
            if work.role:
                state.guidance_sent = len(state.guidance)
        case events.WorkFinished(work=work, outcome=outcome):
            state.pending = [other for other in state.pending if other.id != work.id]
            if not work.errand:
                _spend(state, work, outcome, event.seconds)
                _keep_log(state, work, outcome)
                if not isinstance(outcome, Failed | results.Restored) or _can_do_without(work, outcome):
                    state.outcomes = state.outcomes | {work.role or work.kind: outcome}
                elif isinstance(outcome, Failed) and outcome.kind != "lost":
                    state.failures = [*state.failures, outcome]
            if isinstance(outcome, results.Replied):
                _reply(state, work, outcome)
            else:
                _fact(state, outcome)


def _can_do_without(work: Work, failure: Outcome) -> bool:
    """A Challenger is worth waiting for, through an outage or a spent budget. A map is not."""
    forgiven = ("error", "outage", "budget") if work.task == "map" else ("error",)
    return work.optional and isinstance(failure, Failed) and failure.kind in forgiven


def _spend(state: State, work: Work, outcome: Outcome, seconds: float) -> None:
    longer = max(0, seconds - state.stage_seconds)
    state.seconds = state.seconds | {state.phase: round(state.seconds.get(state.phase, 0) + longer, 3)}
    state.stage_seconds += longer
    if work.role and work.side and isinstance(outcome, results.Replied | Failed):
        forfeit = _forfeit(state, work, outcome) if isinstance(outcome, Failed) else None
        charge = Charge(
            role=work.role, phase=state.phase, side=work.side, model=outcome.model, usage=outcome.usage, forfeit=forfeit
        )
        state.charges = [*state.charges, charge]
        state.usage = sum((charge.usage for charge in state.charges), Usage())
        so_far = state.usage_by_model.get(charge.model, Usage())
        state.usage_by_model = state.usage_by_model | {charge.model: so_far + charge.usage}
        if not state.usage.is_exact and not state.usage.known_dollars:
            state.usage.dollars = state.usage.dollars_at_least = None


def _keep_log(state: State, work: Work, outcome: Outcome) -> None:
    if work.role and work.task and isinstance(outcome, results.Replied | Failed) and outcome.log:
        turn, failed = len(state.turns), isinstance(outcome, Failed)
        kept = RoleLog(role=work.role, task=work.task, phase=state.phase, turn=turn, failed=failed, log=outcome.log)
        state.role_logs = [*state.role_logs, kept]


def _forfeit(state: State, work: Work, failure: Failed) -> Budget | None:
    """What to charge for spending that nobody saw: the call in flight or, if no calls were noted, the allowance."""
    if failure.in_flight:
        return None if failure.in_flight == Budget() else failure.in_flight
    is_lost = not failure.model and (failure.kind == "lost" or state.status == "cancelled")
    return Budget.model_validate(dict(work.allowance)) if is_lost and work.allowance else None


def _reply(state: State, work: Work, outcome: results.Replied) -> None:
    role = work.role or ""
    state.turns_taken = state.turns_taken | {role: state.turns_taken.get(role, 0) + 1}
    state.guidance_heard = state.guidance_sent
    if work.task == "judge":
        state.guidance_judged = state.guidance_sent
    match outcome.reply:
        case replies.RecipeDraft(recipe=recipe):
            _use_recipe(state, recipe)
        case replies.Research(notes=notes):
            state.research = notes
        case replies.SpecDraft(reading=reading):
            state.reading = reading or state.reading
        case replies.TestPlan() as plan:
            state.revised = any(validation not in state.declared for validation in plan.validations)
            state.validations = _without(state.validations, plan) + plan.validations
            if work.task == "amend-tests":
                state.carried = _without(state.carried, plan)
            state.tests, state.already_holds, state.problems, state.verified = "written", plan.already_holds, [], False
            state.workspace, state.example = outcome.workspace or state.workspace, plan.example or state.example
            _hear(state, "tests")
        case replies.Implementation(summary=summary):
            state.account = f"{summary}\nBefore that: {state.account}" if state.implemented else summary
            state.unseen_mends = state.unseen_mends.union(_being_mended(state) if outcome.workspace else ())
            state.implemented, state.problems, state.history, state.verified = True, [], [], False
            state.workspace = outcome.workspace or state.workspace
            _hear(state, "code")
        case replies.Challenge(tried=tried):
            if outcome.executed is not False:
                executed, commit = bool(outcome.executed), state.workspace.commit if state.workspace else None
                new = [Attempt(role=role, text=text, executed=executed, commit=commit) for text in tried]
                state.attempts = [*state.attempts, *new]
            state.tests_reviewed |= work.task == "challenge-tests"
            unseen = {each.id for each in state.having("contested") if each.weakening} - state.challenged
            state.challenged |= unseen
            state.heard -= {(name, "contested") for name in unseen}
        case replies.Writeup() as writeup:
            before = state.writeup and state.writeup.model_copy(update={"responses": writeup.responses})
            state.writeup, state.revised, state.cleared = writeup, writeup != before, False
            _hear(state, "text")
        case replies.Judgement(decision=decision):
            state.heard |= {(objection.id, "contested") for objection in state.having("contested")}
            state.cleared = work.task == "judge" and decision == "resolve"
            state.judgements += work.task == "judge"


def _being_mended(state: State) -> list[str]:
    """The Challengers' objections to a change that they have seen."""
    open_ones = state.having("admitted", "upheld", "mending") if state.rounds.get("build") else []
    return [objection.id for objection in open_ones if objection.proof]


def _fact(state: State, outcome: Outcome) -> None:
    match outcome:
        case results.SnapshotTaken(workspace=workspace):
            recipe = state.workspace.recipe if state.workspace else ""
            state.workspace, state.base, state.verified = workspace, workspace.base, False
            _use_recipe(state, recipe)
            state.issue = outcome.issue or state.issue
            if not state.pull_request:
                state.base_branch = outcome.base_branch
                _warn(state, outcome.warnings)
            else:
                state.delivered = state.frozen_at = workspace.commit
                state.carried = state.frozen_validations = state.delivered_validations
                state.validations = [validation for validation in state.validations if validation in state.carried]
        case results.Delivered():
            _warn(state, outcome.warnings)
        case results.HistoryPacked():
            state.history_pack, state.older_history = outcome.pack, outcome.older
        case results.ReferencesResolved():
            state.references, state.issue = outcome.references, outcome.issue or state.issue
        case results.PriorsRecalled():
            state.priors = outcome.priors
        case results.SeatsListed():
            state.seats = outcome.seats
        case results.BaselineRan():
            state.test_command = outcome.test_command
        case results.RecipeFailed():
            state.recipe_failures = [*state.recipe_failures, outcome]
        case results.RedRan():
            state.workspace, state.red_run, state.tests = outcome.workspace, outcome, "red"
            latest = {each.test: each for each in [*state.failures_before, *outcome.failures]}
            state.failures_before = list(latest.values())
            state.adopted |= {objection.id for objection in state.having("mending")}
        case results.ChangeVerified():
            state.workspace, state.diff = outcome.workspace, outcome.diff
            state.frozen_at, state.since_delivered = state.commit, outcome.since_delivered
            state.adopted |= {objection.id for objection in state.having("mending")}
    state.title = state.issue.title


def _use_recipe(state: State, recipe: str) -> None:
    state.workspace = state.workspace and state.workspace.model_copy(update={"recipe": recipe.strip()})


def _hear(state: State, target: str) -> None:
    put = [objection for objection in state.having("admitted", "upheld") if objection.target == target]
    state.heard |= {(objection.id, objection.status) for objection in put}


def _mark_round(state: State) -> None:
    if rounds := state.rounds.get(state.phase):
        state.rounds = state.rounds | {state.phase: [*rounds[:-1], True]}


def _without(validations: list[Validation], plan: replies.TestPlan) -> list[Validation]:
    """The validations of the items that the plan leaves alone."""
    redone = {validation.criterion for validation in plan.validations}
    return [validation for validation in validations if validation.criterion not in redone]


def _replace(entries: list[Entry], new: Entry) -> list[Entry]:
    return [new if entry.id == new.id else entry for entry in entries]
