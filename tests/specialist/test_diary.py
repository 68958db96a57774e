from rebut_schemas.activity import Activity
from rebut_schemas.budget import Allowance
from rebut_specialist.turn.diary import MOST_ACTIONS, TURN_CHARS, Diary
from tests.support.models import tool
from tests.support.repos import make_workspaces

TOKEN = "ghp_" + "a1B2" * 9


async def test_a_failed_turn_keeps_what_it_read_wrote_and_ran_without_secrets(stage):
    await stage.repo({"token.txt": TOKEN})
    calls = [
        tool("read_file", path="shop/prices.py"),
        tool("read_file", path="nowhere.py"),
        tool("write_file", path="shop/new.py", content="x = 1\n"),
        tool("run", command=f"cat token.txt # {TOKEN}"),
    ]
    stage.says(calls, "No JSON.")
    outcome = await stage.turn(allowance=Allowance(steps=2))

    stored = await stage.workspaces.blobs.get(outcome.log)
    read, missing, wrote, ran = Activity.model_validate_json(stored).actions
    assert (outcome.type, TOKEN.encode() in stored) == ("failed", False)
    assert (read.tool, read.subject, read.output) == ("read_file", "shop/prices.py", "")
    assert (missing.output[:6], wrote.subject, wrote.wrote) == ("Error:", "shop/new.py", "x = 1\n")
    assert (ran.subject[:13], ran.output) == ("cat token.txt", "Exit code 0.\n(secret 1 removed)")


async def test_a_long_turn_is_bounded_and_an_idle_one_stores_nothing(tmp_path):
    blobs, diary = make_workspaces(tmp_path).blobs, Diary([])
    assert await diary.store(blobs) is None
    for number in range(MOST_ACTIONS + 5):
        diary.note("run", {"command": f"make {number}", "side": "base"}).output = f"first {'x' * 9000} last"
    blob = await diary.store(blobs)

    activity = Activity.model_validate_json(await blobs.get(blob))
    last = activity.actions[-1]
    assert (blob.size < 1.5 * TURN_CHARS, activity.left_out) == (True, 5)
    assert (last.subject, last.output[:5], last.output[-4:]) == ('make 299 side="base"', "first", "last")
