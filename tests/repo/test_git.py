import pytest

from rebut_repo.git import git, has_uncommitted_work, merge_base, resolve
from rebut_shared.errors import RebutError
from tests.support.repos import commit_files, make_repo, run_git, write_files


async def test_bad_input_names_its_cause(tmp_path):
    for folder in (tmp_path, tmp_path / "missing"):
        with pytest.raises(RebutError, match="is not a git repository"):
            await resolve(folder, "HEAD")
    run_git(tmp_path, "init")
    with pytest.raises(RebutError, match="has no commits"):
        await resolve(tmp_path, "HEAD")
    commit_files(tmp_path, {"a": "1"})
    for ref in ("nowhere", "--all"):
        with pytest.raises(RebutError, match=f"no branch, tag or commit named '{ref}'"):
            await resolve(tmp_path, ref)


async def test_odd_branch_names_resolve(tmp_path):
    repo = make_repo(tmp_path / "mon dépôt", {"a": "1"}, {"a": "2"}, branch="fix#1+c@v2")
    assert await merge_base(repo, "fix#1+c@v2", "head") == run_git(repo, "rev-parse", "HEAD")


async def test_nothing_that_a_repository_configures_is_run(tmp_path, monkeypatch):
    repo = make_repo(tmp_path / "repo", {"a": "1", ".gitattributes": "* filter=x diff=x"}, {"a": "2"})
    trap = tmp_path / "trap"
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n"
    write_files(tmp_path, {"trap": script, "repo/.git/hooks/reference-transaction": script})
    for name in ("core.fsmonitor", "filter.x.clean", "diff.x.textconv", "diff.external"):
        run_git(repo, "config", name, str(trap))
    run_git(repo, "config", "filter.x.required", "true")
    monkeypatch.setenv("GIT_DIR", str(tmp_path))

    assert b"+2" in await git(repo, "diff", "main", "head")
    await git(repo, "branch", "new")
    (repo / "a").write_text("1")
    assert not await has_uncommitted_work(repo)
    (repo / "a").write_text("3")
    assert await has_uncommitted_work(repo)
    assert not (tmp_path / "ran").exists()
