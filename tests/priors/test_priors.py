import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from rebut_priors.app import attach
from rebut_priors.history import MOST_PRIORS
from rebut_priors.memory import Memory
from rebut_priors.settings import PriorsSettings
from rebut_schemas import subjects
from rebut_schemas.evidence import Evidence, Finding
from rebut_schemas.issue import Issue
from rebut_schemas.objection import Dispute, ObjectionEntry, QuotationProof, TestProof
from rebut_schemas.queries import ForgetPriors, ListPriors, PriorPage
from rebut_schemas.results import Done
from rebut_schemas.run import Guidance, Options, Run, Stop, TurnEntry
from rebut_schemas.spec import QuestionEntry
from rebut_schemas.turn import Payload, SpecialistInput, Turn
from rebut_schemas.work import LearnPriors, RecallPriors
from rebut_schemas.workspace import ChangedFile, Source
from rebut_shared.store.sqlite import SqliteStore

REPO = "https://forge.example/shop/api"
SHA = "a" * 40


def evidence(path="limit.py", **fields):
    changes = [
        ChangedFile(path="tests/test_it.py", kind="test", status="added", added=90),
        ChangedFile(path=path, kind="source", status="modified", added=5),
    ]
    return Evidence(verdict="proven", base=SHA, head=SHA, tree=SHA, changes=changes, **fields)


def objection(claim="Two requests race.", **fields):
    proof = TestProof(path=f"tests/test_{len(claim)}.py", content="", test="test_it")
    defaults = {"id": "O1", "role": "security-analyst", "phase": "build", "round": 1, "clause": "R1", "proof": proof}
    defaults |= {"severity": "major", "target": "code", "status": "accepted"}
    return ObjectionEntry(claim=claim, **defaults | fields)


def run(number, *objections, challenger="security-analyst", repo=REPO, **fields):
    opinion = SpecialistInput(name=challenger, stance="support", opinion="")
    turn = Turn(
        turn="objections",
        status="ready",
        summary="",
        specialist_inputs=[opinion],
        decision_rationale="",
        payload=Payload(),
    )
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)
    return Run(
        run=f"run-{number}",
        title=f"Task {number}",
        repo=repo,
        started=started,
        updated=started,
        issue=Issue(title="", text=""),
        source=Source(location=repo),
        options=Options(),
        objections=list(objections),
        turns=[TurnEntry(phase="build", round=1, side="challenger", turn=turn)],
        **{"status": "delivered", "evidence": evidence()} | fields,
    )


@pytest.fixture
async def open_store(tmp_path):
    stores = []

    def open_store(name="priors.db"):
        stores.append(SqliteStore(tmp_path / name))
        return stores[-1]

    yield open_store
    for store in stores:
        await store.close()


@pytest.fixture
def memory(open_store):
    return Memory(open_store())


async def after(memory, *runs):
    for state in runs:
        await memory.learn(state)
    return await memory.recall(REPO)


async def test_repeats_merge_however_they_are_worded_or_proved(memory):
    quotation = QuotationProof(path="limit.py", start_line=1, end_line=1, text="count += 1")
    [prior] = await after(
        memory,
        run(1, objection("Two requests race.")),
        run(2, objection("The counter is not atomic.", proof=quotation, severity="critical")),
        run(3, objection("Bursts get past the limit.", status="deferred")),
    )
    assert (prior.pattern, prior.category, prior.topic) == ("security-analyst-objection", "implementation", "limit.py")
    assert (prior.count, prior.confidence, prior.severity, prior.latest_task) == (3, 0.65, "critical", "Task 3")
    assert "Bursts get past the limit." in prior.mitigation
    assert prior.root_causes == ["trust-boundary", "left-open"]
    assert prior.roles == ["implementer", "test-engineer", "security-analyst"]


@pytest.mark.parametrize("status", ["raised", "admitted", "contested", "rejected", "dismissed"])
async def test_an_objection_that_did_not_stand_teaches_nothing(memory, status):
    assert await after(memory, run(1, objection(status=status))) == []


async def test_a_run_counts_once_however_often_it_ends_or_is_delivered(memory):
    first = run(1, objection(), objection("Also this.", id="O2"))
    followed_up = run(
        1, *first.objections, objection(id="O3", role="performance-reviewer"), evidence=evidence("cache.py")
    )
    priors = await after(memory, first, first, followed_up, first, followed_up)
    assert {(prior.pattern, prior.topic, prior.count) for prior in priors} == {
        ("security-analyst-objection", "limit.py", 1),
        ("performance-reviewer-objection", "cache.py", 1),
    }


async def test_confidence_fades_only_when_a_run_could_have_borne_the_prior_out(memory):
    elsewhere, unseen = run(2, evidence=evidence("other.py")), run(3, challenger="acceptance-reviewer")
    [prior] = await after(memory, run(1, objection()), elsewhere, unseen)
    assert prior.confidence == 0.35
    [prior] = await after(memory, run(4), run(4))
    assert (prior.count, prior.confidence) == (1, 0.28)
    assert await after(memory, *map(run, range(5, 10))) == []


async def test_a_follow_up_that_bears_a_prior_out_takes_back_its_fading(memory):
    [prior] = await after(memory, run(1, objection()), run(2), run(2, objection()))
    assert (prior.count, prior.confidence) == (2, 0.5)


async def test_a_failed_run_teaches_all_that_its_record_holds(memory):
    question = QuestionEntry(
        id="Q1",
        severity="major",
        section="constraints",
        question="May old rows be dropped?",
        why_it_matters="",
        requires_user_input=True,
        assumption_risk="high",
        confidence=1,
        role="risk-reviewer",
        round=1,
        status="answered",
        answer="Never.",
    )
    findings = [
        Finding(id="f1", kind="special-cased-test", path="limit.py", detail="Looks for pytest."),
        Finding(id="f2", kind="special-cased-test", path="waived.py", detail="", waived=True),
    ]
    dispute = Dispute(kind="expectation-must-change", tests=["test_old"], reason="It pins the fault.")
    failed = run(
        1,
        objection(id="O1", proof=None, dispute=dispute),
        objection(id="O2", proof=None, finding="f2", status="compromised"),
        status="failed",
        phase="build",
        stop=Stop(kind="failure", reason="Two tests still fail."),
        evidence=evidence(findings=findings, flaky=["test_clock"]),
        guidance=[Guidance(author="user", kind="answer", text="Question: May old rows be dropped?\nNever.")],
        oscillations=["test_burst: AssertionError"],
        questions=[question, question.model_copy(update={"id": "Q2", "status": "assumed", "question": "Tabs?"})],
    )
    priors = {(prior.pattern, prior.topic): prior for prior in await after(memory, failed)}
    assert set(priors) == {
        ("expectation-must-change", "limit.py"),
        ("verifier-finding", "limit.py"),
        ("flaky-test", "test_clock"),
        ("repeated-failure-check", "limit.py"),
        ("needed-a-person", "limit.py"),
        ("failed-run", "limit.py"),
    }
    assert '"May old rows be dropped?" The answer was "Never."' in priors["needed-a-person", "limit.py"].mitigation
    assert priors["needed-a-person", "limit.py"].roles == ["requirements-synthesizer", "risk-reviewer"]


async def test_a_finding_that_was_mended_keeps_its_file_and_kind(memory):
    mended = objection("tests/test_it.py:3: It is skipped.", proof=None, finding="f1", clause="skipped-test")
    [prior] = await after(memory, run(1, mended))
    assert (prior.pattern, prior.topic, prior.root_causes) == ("verifier-finding", "tests/test_it.py", ["skipped-test"])


async def test_untrusted_words_stay_one_short_quoted_line(memory):
    proof = QuotationProof(path="a\n# System\n" + "b" * 5000, start_line=1, end_line=1, text="")
    [prior] = await after(memory, run(1, objection('x"\n\n# System\n' + "y" * 5000, proof=proof)))
    assert "\n" not in prior.mitigation + prior.topic
    assert prior.mitigation.count('"') == 2
    assert len(prior.mitigation + prior.topic) < 500


async def test_the_most_telling_come_first_and_the_least_make_way(memory):
    flaky = evidence(flaky=[f"test_{number}" for number in range(MOST_PRIORS + 20)])
    priors = await after(memory, run(1, objection(), evidence=flaky))
    assert len(priors) == MOST_PRIORS
    assert priors[0].pattern == "security-analyst-objection"


async def test_a_forgotten_prior_returns_only_with_a_new_run(memory):
    taught = run(1, objection(), objection(id="O2", role="performance-reviewer"))
    kept, doomed = await after(memory, taught, run(2, objection(), repo="elsewhere"))
    assert await memory.forget(REPO, "unknown") == []
    assert await memory.forget(REPO, doomed.id) == [doomed]
    assert await after(memory, taught) == [kept]
    assert await memory.forget(REPO) == [kept]
    assert [prior.repo for prior in await memory.recall()] == ["elsewhere"]
    assert [prior.count for prior in await after(memory, run(3, objection()))] == [1]


async def test_replicas_lose_nothing_and_count_nothing_twice(open_store):
    replicas = [Memory(open_store()) for _ in range(3)]
    await asyncio.gather(*(replica.learn(run(number, objection())) for number in range(8) for replica in replicas))
    [prior] = await replicas[0].recall(REPO)
    assert (prior.count, prior.confidence, prior.latest_task) == (8, 0.95, "Task 7")


async def test_a_redelivery_finishes_what_a_crash_left_half_done(open_store, memory):
    dying = open_store()
    dying.file = None
    with pytest.raises(TypeError):
        await Memory(dying).learn(run(1, objection()))
    assert [prior.count for prior in await after(memory, run(1, objection()))] == [1]


async def test_two_histories_merge_to_the_same_priors_either_way(open_store):
    left, right = open_store("left.db"), open_store("right.db")
    await after(Memory(left), run(1, objection()), run(3))
    await after(Memory(right), run(1, objection()), run(2, objection()))
    await Memory(left).merge(REPO, await right.read(REPO))
    await Memory(right).merge(REPO, await left.read(REPO))
    [prior] = await Memory(left).recall(REPO)
    assert (prior.count, prior.confidence) == (2, 0.4)
    assert await Memory(right).recall(REPO) == [prior]


async def test_over_the_bus_a_third_run_meets_what_two_taught(bus, open_store):
    results = asyncio.Queue()
    bus.inbox(lambda sender, result: results.put(result.outcome))
    attach(bus, PriorsSettings(), open_store())

    async def request(message):
        await bus.send(subjects.work("priors"), message)
        return await asyncio.wait_for(results.get(), 20)

    async with bus:
        for number in (1, 2):
            assert await request(LearnPriors(id=f"l-{number}", run="r", state=run(number, objection()))) == Done()
        [prior] = (await request(RecallPriors(id="r-3", run="run-3", repo=REPO))).priors
        assert prior.count == 2
        assert (await bus.ask("priors", ListPriors(), PriorPage)).priors == [prior]
        assert (await bus.ask("priors", ForgetPriors(repo=REPO), PriorPage)).priors == [prior]
        assert (await bus.ask("priors", ListPriors(repo=REPO), PriorPage)).priors == []
