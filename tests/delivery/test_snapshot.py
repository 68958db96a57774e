import pytest

from rebut_schemas.issue import Issue
from rebut_shared.errors import RebutError
from tests.support.repos import commit_files, run_git


async def test_uncommitted_work_is_left_out_with_a_warning(depot, repo):
    assert (await depot.snapshot()).warnings == []
    (repo / "shop.py").write_text("draft")
    taken = await depot.snapshot()
    assert "Uncommitted work" in taken.warnings[0]
    assert taken.base_branch == "trunk"
    assert b"return 0" in await depot.workspaces.read(taken.workspace, "shop.py")


async def test_a_detached_head_has_no_base_branch(depot, repo):
    run_git(repo, "switch", "--detach")
    taken = await depot.snapshot()
    assert (taken.base_branch, taken.workspace.commit) == (None, run_git(repo, "rev-parse", "HEAD"))


async def test_a_head_is_based_on_where_it_left_the_default_branch(depot, repo):
    fork = run_git(repo, "rev-parse", "HEAD")
    commit_files(repo, {"later.txt": "later"})
    run_git(repo, "switch", "--create", "c++/#1@x", fork)
    tip = commit_files(repo, {"feature.txt": "new"})
    run_git(repo, "tag", "c++/#1@x", fork)
    taken = await depot.snapshot(head="c++/#1@x")
    assert (taken.workspace.base, taken.workspace.commit, taken.base_branch) == (fork, tip, "trunk")


async def test_a_review_without_an_intent_takes_it_from_the_commit_messages(depot, repo):
    run_git(repo, "switch", "--create", "topic")
    for message in ("Round prices", "Round taxes\n\nHalf to even."):
        run_git(repo, "commit", "--allow-empty", "--message", message)

    taken = await depot.snapshot(Issue(title="Review topic", text=""), base="trunk", head="topic")

    assert taken.issue.text == "Its commit messages:\n\nRound prices\n\nRound taxes\n\nHalf to even."
    assert (await depot.snapshot(Issue(title="Review topic", text="Round."), base="trunk", head="topic")).issue is None


async def test_bad_sources_are_named(depot, tmp_path):
    empty = tmp_path / "empty"
    empty.mkdir()
    with pytest.raises(RebutError, match="not a git repository"):
        await depot.snapshot(location=str(empty))
    run_git(empty, "init")
    with pytest.raises(RebutError, match="no commits"):
        await depot.snapshot(location=str(empty))
    with pytest.raises(RebutError, match="named 'nope'"):
        await depot.snapshot(base="nope")
