import asyncio
import threading

from rebut_schemas.budget import Budget
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, Overrides, ResumeRun
from tests.method import lines
from tests.support import tiny
from tests.support.models import tool

UNSAFE = {
    "id": "Q1",
    "severity": "critical",
    "section": "constraints",
    "question": "May stored totals be rewritten?",
    "whyItMatters": "It cannot be undone.",
    "requiresUserInput": True,
    "assumptionRisk": "high",
    "confidence": 0.9,
}


async def test_a_parked_run_survives_a_restart(rebut):
    answer = {"question": "Q1", "kind": "needs-person", "text": "Only the owner can say."}
    rebut.script = {
        "question-spec": [{"summary": "One danger.", "questions": [UNSAFE]}],
        ("requirements-synthesizer", 2): lines.draft(answers=[answer], openQuestions=[UNSAFE["question"]]),
    }
    parked = await rebut.run()
    assert (parked.status, parked.stop.questions, parked.pending) == ("waiting", [UNSAFE["question"]], [])

    async with rebut.services():
        run = await rebut.tell(AnswerRun(run=parked.run, text="Leave them as they are."))
    assert (run.status, len(rebut.prompts("draft-spec"))) == ("delivered", 1)
    assert "Leave them as they are." in rebut.prompts("revise-spec")[-1].prompt


async def test_build_follows_the_spec_as_it_was_approved(rebut):
    async with rebut.services():
        parked = await rebut.tell(rebut.start(overrides=Overrides(approve_spec=True)))
        assert (parked.stop.kind, rebut.prompts("write-tests")) == ("spec-approval", [])

        edited = parked.spec.model_copy(update={"approach": "Shift left by one."})
        run = await rebut.tell(ApproveRun(run=parked.run, spec=edited))
    assert (run.status, "Shift left by one." in rebut.prompts("implement")[0].prompt) == ("delivered", True)


async def test_guidance_reaches_the_next_turn_and_cancelling_stops_the_one_in_flight(rebut):
    gates = {"draft-spec": threading.Event(), "question-spec": threading.Event()}
    rebut.script = {task: lambda asked: gates[asked.task].wait(200) and tiny.STEPS[asked.task] for task in gates}

    async def until(condition):
        async with asyncio.timeout(120):
            while not await condition():  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async with rebut.services():
        await rebut.bus.tell("gateway", rebut.start())
        await until(lambda: asyncio.to_thread(rebut.prompts, "draft-spec"))
        await rebut.bus.tell("gateway", guidance := AnswerRun(run="run-1", text="Keep the signature."))
        await until(lambda: rebut.log.has_taken("run-1", guidance.id))
        gates["draft-spec"].set()
        await until(lambda: asyncio.to_thread(rebut.prompts, "question-spec"))
        run = await rebut.tell(CancelRun(run="run-1"))
        gates["question-spec"].set()
    assert "Keep the signature." in rebut.prompts("question-spec")[0].prompt
    assert (run.status, run.pending, run.charges[-1].forfeit) == ("cancelled", [], None)
    assert (run.charges[-1].usage.calls, run.charges[-1].usage.estimated) == (1, True)


async def test_a_spent_budget_parks_the_run_and_more_resumes_it(rebut):
    async with rebut.services():
        parked = await rebut.tell(rebut.start(overrides=Overrides(budget=Budget(tokens=15_000))))
        assert (parked.stop.kind, parked.usage.tokens <= 15_000) == ("budget", True)

        run = await rebut.tell(ResumeRun(run=parked.run, more=Budget(tokens=1_000_000)))
    assert (run.status, len(rebut.prompts("draft-spec"))) == ("delivered", 1)


async def test_parts_become_commits_and_the_one_that_awaits_a_decision_goes_last(rebut):
    done = [*tiny.SPEC["definitionOfDone"], {"id": "D2", "text": "half(4) is 2.", "check": "A test."}]
    parts = [
        {"title": "Add half", "criteria": ["D2"], "awaitsDecision": True},
        {"title": "Mend double", "criteria": ["D1"]},
    ]
    both = lines.returning("number * 2") + "\n\ndef half(number):\n    return number // 2\n"
    rebut.script = {
        "draft-spec": lines.draft(definitionOfDone=done, parts=parts, openQuestions=["Round down?", "Negatives too?"]),
        "revise-spec": lines.draft(definitionOfDone=done, parts=[part | {"awaitsDecision": False} for part in parts]),
        ("test-engineer", 2): lines.writes_test("test_half", "calc.half(4), 2", "D2"),
        ("implementer", 2): lines.writes_source(both),
    }
    async with rebut.services():
        parked = await rebut.tell(rebut.start())
        assert (parked.stop.questions, len(parked.milestones)) == (["Round down?", "Negatives too?"], 1)

        run = await rebut.tell(AnswerRun(run=parked.run, text="Down, always."))
    assert rebut.git("log", "--format=%s", f"main..{run.branch}").splitlines() == ["Add half", "Mend double"]


async def test_an_exploration_ends_in_findings_and_questions(rebut):
    found = {"findings": ["calc.py:2 adds instead of multiplying."], "openQuestions": ["Who relies on that?"]}
    rebut.script = {"draft-spec": lines.draft(kind="exploration", definitionOfDone=[], **found)}
    run = await rebut.run()

    assert (run.status, run.spec.findings, run.stop.questions) == ("unchanged", *found.values())
    assert rebut.branches() == []


async def test_a_protected_path_waits_for_approval(rebut):
    rebut.script = {
        "implement": [tool("write_file", path="CODEOWNERS", content="* @owner\n"), *tiny.STEPS["implement"]]
    }
    async with rebut.services():
        parked = await rebut.tell(rebut.start())
        assert ([hazard.path for hazard in parked.stop.hazards], rebut.branches()) == (["CODEOWNERS"], [])

        run = await rebut.tell(ApproveRun(run=parked.run))
    assert rebut.branches() == [run.branch]


async def test_a_change_that_holds_a_secret_is_blocked(rebut):
    rebut.script = {"implement": lines.writes_source(lines.returning("number * 2") + f'\n\nKEY = "ghp_{"a1B2" * 9}"\n')}
    run = await rebut.run()

    assert (run.status, "calc.py" in run.stop.reason, rebut.branches()) == ("failed", True, [])


async def test_confidence_waives_the_spec_gate_and_marks_the_pull_request(rebut, monkeypatch):
    monkeypatch.setenv("REBUT_VERIFIER__MUTATION_SECONDS", "120")
    run = await rebut.run(overrides=Overrides(approve_spec=True, auto_approve=True))

    assert (run.status, run.confidence.low_risk, "no mutant survived" in rebut.text(run)) == ("delivered", True, True)
    assert rebut.git("rev-parse", "main") == run.base
