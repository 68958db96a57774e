"""`command:PATH`, with real programs in the real sandbox."""

import json

import pytest

from rebut_schemas.budget import Allowance
from rebut_schemas.issue import Reference
from rebut_shared.errors import RebutError

SECRET = "a-value-for-the-program-alone"


@pytest.fixture
def program(stage, tmp_path):
    """Makes a script with `request`, `sh(command)` and `answer(**fields)` the model of every role."""

    def write(body, *fallbacks):
        path = tmp_path / "a role.py"
        path.write_text(
            "#!/usr/bin/env python3\nimport json, os, sys\nfrom subprocess import getoutput as sh\n"
            "request = json.load(sys.stdin)\nprint('a log line', file=sys.stderr)\n"
            f"def answer(**fields): print(json.dumps(fields))\n{body}\n"
        )
        path.chmod(0o755)
        stage.settings["model"] = [f"command:{path}", *fallbacks]
        return f"command:{path}"

    return write


async def test_a_program_gets_the_request_mends_a_refused_diff_and_reports_its_usage(stage, program):
    spec = program("""
sh("git show HEAD:tests/run.sh > tests/run.sh" if request["faults"] else "echo true > tests/run.sh")
open("request.json", "w").write(json.dumps(request))
answer(summary="Done.", schemaVersion=1, usage={"calls": 3, "inputTokens": 1000, "outputTokens": 100})""")
    stage.settings["prices"] = {spec: {"input": 10, "output": 100}}

    outcome = await stage.turn(allowance=Allowance(tokens=50_000, steps=10))

    assert [change.path for change in await stage.workspaces.changes(outcome.workspace)] == ["request.json"]
    assert (outcome.usage.calls, outcome.usage.tokens, outcome.usage.dollars) == (6, 2200, pytest.approx(0.04))
    request = json.loads(await stage.workspaces.read(outcome.workspace, "request.json"))
    named = ("schemaVersion", "run", "role", "side", "task", "turn", "writes")
    assert [request[name] for name in named] == [1, "run", "implementer", "proposer", "implement", 1, "source"]
    assert request["allowance"] == {
        "tokens": 48_900,
        "steps": 7,
        "dollars": None,
        "seconds": None,
        "unpricedTokens": None,
    }
    assert "tests/run.sh belongs to the tests" in request["faults"][0]
    assert request["faults"][0] in request["prompt"]
    assert request["brief"]["issue"]["title"] == "Totals"
    assert "summary" in request["replySchema"]["required"]


@pytest.mark.parametrize(
    ("role", "task", "own", "other", "fault"),
    [
        ("implementer", "implement", "source", "check", "You changed the tests inside src/lib.rs"),
        ("test-engineer", "write-tests", "check", "source", "You changed the source in src/lib.rs"),
    ],
)
async def test_a_role_changes_only_its_own_part_of_a_file_that_holds_tests(
    stage, program, role, task, own, other, fault
):
    text = "fn source() {}\n#[cfg(test)]\nmod tests { #[test] fn check() {} }\n"
    await stage.repo({"src/lib.rs": text})
    program(f"""
open("src/lib.rs", "w").write({text!r}.replace({own!r} if request["faults"] else {other!r}, "edited"))
answer(summary=str(request["faults"]), validations=[])""")
    outcome = await stage.turn(role, task)
    assert fault in outcome.reply.summary
    assert await stage.workspaces.read(outcome.workspace, "src/lib.rs") == text.replace(own, "edited").encode()


async def test_a_program_is_told_once_of_an_ignored_file_that_it_means_to_ship(stage, program):
    await stage.repo({".gitignore": "build/\n"})
    program("""
sh("mkdir build; touch build/page.md build/cache.o")
answer(summary=f"Wrote build/page.md. {request['faults']}")""")
    outcome = await stage.turn()
    assert "not part of the change: build/page.md. If" in outcome.reply.summary
    assert outcome.usage.calls == 2


async def test_a_challenger_has_its_materials_and_cannot_write_or_see_a_providers_key(stage, program):
    skill = {".rebut/skills/money/SKILL.md": "---\nname: money\ndescription: Cents.\n---\nSee rates.txt.\n"}
    rates = ".rebut/skills/money/rates.txt"
    await stage.repo(skill | {rates: "the base's rates\n"}, {rates: "the head's rates\n"})
    ticket = Reference(id="J1", kind="jira", title="Totals", content=await stage.workspaces.blobs.put(b"a ticket"))
    program("""
read = [open(f"{request['materials']}/{name}").read() for name in
        ("change.diff", "documents/J1.txt", "skills/money/rates.txt")]
answer(summary="It holds.", objections=[], tried=[*read, sh("touch new"), sh("env | grep -c API_KEY")])""")

    outcome = await stage.turn("acceptance-reviewer", "challenge-code", references=[ticket])

    diff, document, rates, touched, keys = outcome.reply.tried
    assert "+the head's rates" in diff
    assert (document, rates.strip(), keys) == ("a ticket", "the base's rates", "0")
    assert "Read-only" in touched
    assert outcome.executed is False  # Rebut did not see it
    assert (outcome.usage.calls, outcome.usage.estimated, outcome.usage.dollars) == (1, True, None)


async def test_only_the_exit_code_for_an_outage_hands_over_to_the_fallback(stage, program):
    stage.says({"summary": "Finished."})
    program("sh('echo half > half.txt'); sys.exit(75)", "openai:mock")
    outcome = await stage.turn()
    assert (outcome.model, await stage.workspaces.read(outcome.workspace, "half.txt")) == ("openai:mock", b"half\n")
    assert "was cut off" in stage.asked[0].prompt

    program("sys.exit('no such module')", "openai:mock")
    outcome = await stage.turn()
    assert outcome.kind == "error"
    assert outcome.cause.endswith("exit code 1: a log line no such module")


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("answer(summary=os.environ['OWN_KEY'])", "summary='[OWN_KEY]'"),
        ("sys.exit(os.environ['OWN_KEY'])", "a log line [OWN_KEY]"),
        ("sh('env > notes.txt'); sys.exit(75)", "wrote the value of OWN_KEY into notes.txt"),
        ("sh('ln -s $OWN_KEY link'); answer(summary='Done.')", "wrote the value of OWN_KEY into link"),
    ],
)
async def test_a_secret_does_not_come_back(stage, program, monkeypatch, body, shown):
    monkeypatch.setenv("OWN_KEY", SECRET)
    stage.settings["command"] = {"secrets": ["OWN_KEY"]}
    program(body, "openai:mock")

    outcome = await stage.turn()

    assert shown in repr(outcome)
    assert SECRET not in repr(outcome)
    assert getattr(outcome, "workspace", None) is None


async def test_the_network_is_the_operators_to_give(stage, program):
    program(f"""import socket
answer(summary=str(socket.socket().connect_ex(("127.0.0.1", {stage.server.server_port})) == 0))""")
    assert (await stage.turn()).reply.summary == "False"
    stage.settings["command"] = {"network": True}
    assert (await stage.turn()).reply.summary == "True"


@pytest.mark.parametrize(
    ("body", "allowance", "cause"),
    [
        ("answer(usage={'dollars': 2})", Allowance(dollars=1), "allowance of $1.00 ran out"),
        ("answer(summary='Done.', usage={'inputTokens': -5})", Allowance(), "usage.inputTokens"),
        ("sh('sleep 600')", Allowance(seconds=0.5), "seconds ran out"),
    ],
)
async def test_a_program_is_held_to_its_allowance(stage, program, body, allowance, cause):
    program(body)
    assert cause in (await stage.turn(allowance=allowance)).cause


async def test_doctors_probe_starts_the_program(stage, program):
    spec = program("assert request['task'] == 'probe'; answer()")
    await stage.engines()[spec].probe()
    program("print('Hello')")
    with pytest.raises(RebutError, match="not one JSON object"):
        await stage.engines()[spec].probe()
    with pytest.raises(RebutError, match="names no program"):
        stage.engines()[f"{spec}.missing"]
