"""`rebut mcp`, through the SDK's own client."""

import pytest
from mcp import Client, StdioServerParameters

from rebut_cli.client.connect import connect
from rebut_cli.mcp import AgentTools
from rebut_cli.mcp_results import takes_an_agents_answer
from rebut_schemas.evidence import Evidence, Finding
from rebut_schemas.run import Run, Stop
from tests.support.cli import PROGRAM
from tests.support.repos import write_files
from tests.support.tiny import FILES, ISSUE, NEW_TEST, NO_OBJECTION, draft, replay, tiny_repo

QUESTION = "May old results change?"


async def call(client, tool, told=None, **arguments):
    async def note(progress, total, message):
        told.append(message)

    result = await client.call_tool(tool, arguments, progress_callback=None if told is None else note)
    return result.content[0].text if result.is_error else result.structured_content


async def test_verify_needs_no_key_and_takes_no_waiver(rebut, repo):
    told, command = [], StdioServerParameters(command=str(PROGRAM), args=["mcp"], env=rebut.env, cwd=repo)
    async with Client(command) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert set(tools) == {"verify", "review", "start_run", "get_run", "answer_run"}
        assert all(tool.output_schema for tool in tools.values())
        assert set(tools["verify"].input_schema["properties"]) == {
            "base",
            "preserves_behaviour",
            "adds_tests",
            "mutants",
        }
        assert "nothing to verify" in await call(client, "verify")
        assert "no branch, tag or commit named 'nowhere'" in await call(client, "verify", base="nowhere")
        assert "There is no run" in await call(client, "get_run", run="missing")
        assert "model" in await call(client, "start_run", issue=ISSUE)

        write_files(repo, {"calc.py": FILES["calc.py"].replace("+ 2", "+ 3"), "test_three.py": NEW_TEST})
        result = await call(client, "verify", told, expect_change=["*"])

    assert (result["verdict"], result["failures"][0]["message"]) == ("refuted", "AssertionError: 5 != 4")
    assert told[0] == "Verifying: the working tree"


async def test_an_agent_answers_a_question_but_not_an_approval(tmp_path, repo, monkeypatch):
    model = replay(tmp_path / "replies", {"requirements-synthesizer": [[draft(openQuestions=[QUESTION])], [draft()]]})
    told = []
    monkeypatch.setenv("REBUT_RUN__DEBATE", "false")
    async with Client(AgentTools(str(repo), None, {"model": model}).server()) as client:
        started = await call(client, "start_run", issue=ISSUE, approve_spec=True, wait_seconds=0)
        assert started["status"] == "running"
        name = started["run"]
        asking = await call(client, "get_run", run=name, wait_seconds=200)
        assert (asking["status"], asking["stop"]["questions"]) == ("waiting", [QUESTION])
        assert "not at question 2" in await call(client, "answer_run", run=name, to=2, text="Yes.")

        waiting = await call(client, "answer_run", told, run=name, to=1, text="Yes.", wait_seconds=200)
        assert (waiting["stop"]["kind"], f"rebut approve {name}" in waiting["nextStep"]) == ("spec-approval", True)
        assert "for the person to decide" in await call(client, "answer_run", run=name, to=2, text="I approve.")

        async with connect() as person:
            run = await person.get(name)
            assert not await person.is_driven(run)
    [answer] = run.guidance
    assert (answer.author, "not a person" in answer.text, run.stop.number) == ("coding agent", True, 2)
    assert "requirements-synthesizer: A draft." in told


async def test_a_review_gives_only_what_reproduced(tmp_path):
    repo = tiny_repo(tmp_path / "reviewed", change={"calc.py": "def double(number):\n    return number**2\n"})
    proofs = {
        "It squares.": {"kind": "test", "path": "test_three.py", "content": NEW_TEST, "test": "test_three"},
        "It calls eval.": {
            "kind": "quotation",
            "path": "calc.py",
            "startLine": 1,
            "endLine": 2,
            "text": "eval(number)",
        },
    }
    about = {"clause": "objective", "severity": "major", "target": "code"}
    objections = [about | {"claim": claim, "proof": proof} for claim, proof in proofs.items()]
    others = ["test-coverage-reviewer", "security-analyst", "performance-reviewer", "maintainability-reviewer"]
    turns = {"acceptance-reviewer": [[NO_OBJECTION[0] | {"objections": objections}]]}
    model, told = replay(tmp_path / "replies", turns | {role: [NO_OBJECTION] for role in others}), []

    async with Client(AgentTools(str(repo), None, {"model": model}).server()) as client:
        assert "The request is not valid" in await call(client, "review", change="--output=x")
        result = await call(client, "review", told, change="head", wait_seconds=200)

    [found] = result["objections"]
    assert (result["stop"]["kind"], found["claim"], found["proof"]["content"]) == ("reviewed", "It squares.", NEW_TEST)
    assert "eval" not in f"{result} {told}"


FINDING = Finding(id="special-case-1", kind="special-case", path="calc.py", detail="")


@pytest.mark.parametrize(
    ("kind", "phase", "findings", "is_taken"),
    [
        ("question", "spec", [], True),
        ("question", "spec", [FINDING], False),
        ("question", "build", [], False),
        ("question", "delivery", [], False),
        ("change-approval", "delivery", [], False),
        ("budget", "spec", [], False),
    ],
)
def test_a_question_that_could_let_a_fault_through_is_the_persons(kind, phase, findings, is_taken):
    evidence, stop = Evidence.model_construct(findings=findings), Stop(kind=kind, reason="")
    run = Run.model_construct(status="waiting", stop=stop, stopped_in=phase, evidence=evidence)
    assert takes_an_agents_answer(run) == is_taken
