import os

from rebut_repo.workspaces import history
from rebut_specialist.turn.attempt import take_turn
from tests.support.models import tool
from tests.support.repos import commit_files, make_repo, run_git


async def test_log_and_blame_show_the_bases_ancestors_and_no_other_commit(stage):
    repo = await stage.repo({"notes.txt": "one\n"})
    commit_files(repo, {"notes.txt": "one\ntwo\n"}, "Add two")
    commit_files(repo, {"notes.txt": "one\ntwo\nthree\n"}, "Add three")
    stage.workspace = await stage.workspaces.snapshot(repo, "main")
    commit_files(repo, {"notes.txt": "the answer\n"}, "From the future")
    request = await stage.request("implementer", "implement")
    request.history = await stage.workspaces.blobs.put(await history.pack(repo, stage.workspace.base))

    commands = [
        "git blame --porcelain -L2,2 notes.txt",
        "git cat-file --batch-all-objects --batch | grep -ac -e 'the answer' -e future; git log --format=%s",
        "git rev-parse --verify HEAD~",
    ]
    stage.says(*(tool("run", command=command) for command in commands), {"summary": "Done."})
    await take_turn(request, await stage.guide(), stage.workspaces, stage.engines())

    blame, log, unasked = (asked.last for asked in stage.asked[1:])
    assert "summary Add two" in blame
    assert log.startswith("Exit code 0.\n0\nAdd three\nAdd two\n")
    assert unasked.startswith("Exit code 128")


async def test_a_history_that_is_too_large_or_not_there_is_shorter(tmp_path, monkeypatch):
    repo = make_repo(tmp_path / "repo", {"large": os.urandom(20_000)})
    for number in range(3):
        commit_files(repo, {"large": str(number)})
    base = run_git(repo, "rev-parse", "HEAD").strip()
    monkeypatch.setattr(history, "DEPTHS", (9, 1))
    assert len(await history.pack(repo, base)) > 20_000

    for module in ("history", "packs"):
        monkeypatch.setattr(f"rebut_repo.workspaces.{module}.PIECE_BYTES", 10_000)
    assert 0 < len(await history.pack(repo, base)) < 10_000

    run_git(tmp_path, "clone", "--quiet", "--depth=1", f"file://{repo}", "shallow")
    assert await history.pack(tmp_path / "shallow", base) is None
