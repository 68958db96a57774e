"""A role never sees a secret, and never writes a mask."""

from rebut_repo.workspaces import history
from rebut_schemas.evidence import Validation
from rebut_specialist.turn.attempt import take_turn
from tests.support.models import tool
from tests.support.repos import commit_files

TOKEN, OLD = "ghp_" + "Dummy1" * 6, "glpat-" + "Dummy2" * 4
CONFIG = f'KEY = "{TOKEN}"\r\nURL = "postgres://app:hunter2@db/prod"\r\nSIZE = 1\r\n'
ONE, TWO, THREE = (f"(secret {number} removed)" for number in (1, 2, 3))
DONE = {"summary": "Done."}


async def test_no_tool_shows_a_secret_and_edits_keep_those_that_the_code_holds(stage):
    repo = await stage.repo({"shop/config.py": f'KEY = "{OLD}"\n', "AGENTS.md": f"Sign in with {TOKEN}."})
    commit_files(repo, {"shop/config.py": CONFIG})
    stage.workspace = await stage.workspaces.snapshot(repo, "main")
    request = await stage.request("implementer", "implement")
    request.history = await stage.workspaces.blobs.put(await history.pack(repo, stage.workspace.base))
    stage.says(
        tool("read_file", path="shop/config.py"),
        tool("run", command="git log -p shop/config.py; git blame shop/config.py"),
        tool("write_file", path="shop/old.py", content=f'KEY = "{THREE}"'),
        tool("search", pattern="KEY"),
        tool("edit_file", path="shop/config.py", old=f"{TWO}@db", new=f"{TWO}@db2"),
        tool("write_file", path="shop/config.py", content=f'URL = "postgres://app:{TWO}@db2/prod"\nSIZE = 2\n'),
        tool("write_file", path="shop/keys.py", content=f'KEY = "{ONE}"\n'),
        tool("read_diff"),
        DONE,
    )
    outcome = await take_turn(request, await stage.guide(), stage.workspaces, stage.engines())

    read, log, revived, _, edited, *_ = (asked.last for asked in stage.asked[1:])
    assert read == f'1\tKEY = "{ONE}"\n2\tURL = "postgres://app:{TWO}@db/prod"\n3\tSIZE = 1'
    assert f'-KEY = "{THREE}"' in log
    assert (revived.startswith(f"Error: {THREE} is only a mask"), edited) == (True, "Edited.")
    assert not [secret for secret in (TOKEN, OLD, "hunter2") if secret in str(stage.asked[-1].body)]
    assert await stage.workspaces.read_many(outcome.workspace, ["shop/config.py", "shop/keys.py", "shop/old.py"]) == {
        "shop/config.py": b'URL = "postgres://app:hunter2@db2/prod"\r\nSIZE = 2\r\n',
        "shop/keys.py": f'KEY = "{TOKEN}"\n'.encode(),
    }


async def test_a_mask_that_a_command_wrote_is_sent_back_and_a_value_that_was_asked_for_is_written(stage):
    wanted = "amqp://app:made-up-1@mq"
    stage.says(
        tool("run", command=f"echo 'amqp://app:{ONE}@mq' > README.md"),
        DONE,
        tool("write_file", path="README.md", content=f"amqp://app:{ONE}@mq"),
        DONE,
    )
    outcome = await stage.turn(
        validations=[Validation(criterion="D1", kind="quotation", target="README.md", text=wanted)]
    )
    assert stage.asked[2].last.startswith(f"README.md holds {ONE}, which is only a mask.")
    assert await stage.workspaces.read(outcome.workspace, "README.md") == wanted.encode()


async def test_a_proof_holds_neither_a_mask_nor_the_repositorys_secret_but_may_make_one_up(stage):
    def challenge(value):
        proof = {"kind": "command", "command": f"./check '{value}'", "exitCode": 1}
        objection = {"claim": "It leaks.", "clause": "objective", "severity": "major", "target": "code", "proof": proof}
        return DONE | {"tried": [], "objections": [objection]}

    await stage.repo({"shop/config.py": CONFIG})
    stage.says(challenge(ONE), challenge(TOKEN), challenge(OLD))
    outcome = await stage.turn("security-analyst", "challenge-code")
    assert "is only a mask" in stage.asked[1].last
    assert "copies what looks like a GitHub token" in stage.asked[2].last
    assert OLD in outcome.reply.objections[0].proof.command
