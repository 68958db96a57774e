"""The message for each piece of work, made from the state. Steps store only the fact that it was asked for."""

from typing import Any

from rebut_orchestrator.debate import caveats, gate, ledger
from rebut_orchestrator.debate.asks import KINDS, side_of
from rebut_orchestrator.debate.state import State
from rebut_schemas import subjects, work
from rebut_schemas.evidence import Declarations
from rebut_schemas.issue import Reference
from rebut_schemas.objection import ObjectionEntry, TestProof
from rebut_schemas.replies import Task
from rebut_schemas.run import Work
from rebut_shared import repair

PRIORS_PER_ROLE = 3


def subject(state: State, job: Work) -> str:
    if job.service != "specialist":
        return subjects.work(job.service)
    return subjects.work("specialist", state.worker_of(job))


def request(state: State, job: Work) -> work.Request:
    return KINDS[job.kind].request.model_validate({"id": job.id, "run": state.run, **_fields(state, job)})


def _fields(state: State, job: Work) -> dict[str, Any]:
    workspace = {"workspace": state.workspace}
    history = {"history": state.history_pack, "older_history": state.older_history}
    match job.kind:
        case "take-turn":
            number = state.turns_taken.get(job.role or "", 0) + 1
            turn = {"role": job.role, "side": job.side, "task": job.task, "number": number}
            given: dict[str, Any] = workspace | {"brief": brief(state, job)}
            if job.task == "repair-recipe" and state.workspace:
                given = repair.assignment(state.workspace, state.recipe_failures)
            return turn | given | history | {"allowance": job.allowance}
        case "run-red":
            ancestors = {"source": state.base, "frozen": state.frozen_at, "delivered": state.delivered}
            return workspace | ancestors | {"validations": state.declared, "adopt": _to_adopt(state)}
        case "check-proofs":
            return workspace | {"proofs": gate.proofs_due(state)}
        case "verify-change":
            change = {"declarations": _declarations(state), "adopt": _to_adopt(state), "delivered": state.delivered}
            # The first review gets whole evidence. A commit that is verified a second time is the one to be delivered.
            is_fix = state.mode != "review" and bool(state.rounds.get("build")) and not state.verified
            return workspace | change | {"interim": is_fix}
        case "take-snapshot" if state.pull_request:
            branch = state.source.model_copy(update={"base": state.base, "head": state.branch})
            return {"source": branch, "follows": state.pull_request}
        case "take-snapshot":
            return {"source": state.source, "issue": None if state.issue.text else state.issue}
        case "pack-history":
            return {"source": state.source, "base": state.base}
        case "resolve-references":
            return {"issue": state.issue, "links": state.links, "attachments": state.attachments}
        case "recall-priors":
            return {"repo": state.repo}
        case "list-seats" | "run-baseline" | "restore-change" | "restore-snapshot":
            return workspace | {"source": state.source}
    return {"state": state.public()} | history


def brief(state: State, job: Work) -> work.Brief:
    """What a role is told: only what its task needs and, unless it is the juror, only what still stands."""
    in_spec, task = state.phase == "spec", job.task
    whole = state.issue.whole
    issue = [Reference(id="issue", kind="issue", title="The issue's whole text", content=whole)] if whole else []
    steers = [guidance for guidance in state.guidance if guidance.kind == "steer"]
    open_questions = [question for question in state.questions if question.status not in ("answered", "assumed")]
    objections, is_juror = _objections(state, task), task == "judge"
    hears_doubts = task and (side_of(task) != "proposer" or task == "describe")
    risks = state.having("compromised", "deferred") if hears_doubts else []
    is_red = state.phase == "build" and (state.tests == "red" or not state.implemented)
    has_evidence = (state.implemented or state.reopened or not state.part) and state.tests != "red"
    return work.Brief(
        phase=state.phase,
        round=state.round,
        complexity=state.complexity,
        issue=state.issue,
        spec=state.spec,
        criteria=state.part.criteria if state.part else state.criteria_due,
        research=state.research or [],
        reading=state.reading,
        references=issue + state.references,
        priors=[prior for prior in state.priors if job.role in prior.roles][:PRIORS_PER_ROLE],
        guidance=[guidance for guidance in state.guidance if guidance.kind != "steer"] + steers[-1:],
        questions=[q for q in open_questions if in_spec and (task != "revise-spec" or q.status == "open")],
        objections=objections,
        caveats=state.caveats if is_juror else caveats.having(state, "open") if hears_doubts else [],
        settled_questions=[each for each in state.questions if is_juror and each not in open_questions],
        settled_objections=[each for each in (state.objections if is_juror else risks) if each not in objections],
        account=state.account if hears_doubts and (state.implemented or state.phase == "delivery") else "",
        mended=[each for each in state.objections if task == "challenge-code" and each.id in state.unseen_mends],
        validations=[] if in_spec else state.declared,
        problems=state.problems if task in ("amend-tests", "fix") else [],
        red=state.red_run.failures if state.red_run and is_red else [],
        evidence=state.evidence if has_evidence else None,
        history=state.history,
        writeup=state.writeup if state.phase == "delivery" else None,
        review_map=state.review_map if state.phase == "delivery" else None,
        test_command=state.test_command,
    )


def _objections(state: State, task: Task | None) -> list[ObjectionEntry]:
    """A Proposer gets what it must answer, a judge what it may rule on, and the others all that is open."""
    target = {"write-tests": "tests", "amend-tests": "tests", "implement": "code", "fix": "code", "describe": "text"}
    if task in target:
        return [entry for entry in state.having("admitted", "upheld") if entry.target == target[task]]
    if task == "judge":
        return ledger.before_juror(state)
    return ledger.before_mediator(state) if task == "mediate" else state.having(*ledger.OPEN)


def _declarations(state: State) -> Declarations:
    def targets(kind: str) -> list[str]:
        return list(dict.fromkeys(each.target for each in state.declared if each.kind == kind))

    return Declarations(
        expect_change=state.spec.expected_changes if state.spec else [],
        expect_change_ids=gate.ruled_expectations(state),
        preserves_behaviour=state.kind == "preserves-behaviour",
        untestable=state.kind == "untestable" or not state.test_command,
        adds_tests=state.kind == "adds-tests",
        steadies=targets("flaky-test"),
        faster=next(iter(targets("benchmark")), ""),
        probes=[state.example] if state.example.strip() else [],
        waived_findings=[entry.finding for entry in state.having("rejected", "compromised") if entry.finding],
        validations=state.declared,
    )


def _to_adopt(state: State) -> list[TestProof]:
    mending = [entry for entry in state.having("mending") if entry.id not in state.adopted and entry.target != "text"]
    return [entry.proof for entry in mending if isinstance(entry.proof, TestProof)]
