import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from rebut_delivery.snapshot import restore_snapshot
from rebut_repo.workspaces import Workspaces, history
from rebut_schemas.evidence import Evidence
from rebut_schemas.results import BranchMoved
from rebut_schemas.work import RestoreSnapshot
from rebut_shared.errors import Outage, RebutError
from tests.support.deliveries import FIX, writeup
from tests.support.repos import commit_files, run_git, write_files

BRANCH = "rebut/add-up-the-prices"
TOKEN = "ghp_" + "a1B2" * 9


def branches(repo):
    return run_git(repo, "branch", "--format=%(refname:short)").split()


def add_as_a_person(repo, files):
    run_git(repo, "switch", BRANCH)
    commit_files(repo, files, "By a person")
    run_git(repo, "switch", "trunk")


async def test_each_milestone_is_one_commit_and_the_checkout_is_untouched(depot, repo):
    run = await depot.built(FIX, {"latin.txt": b"caf\xe9\r\n"})
    write_files(repo, {"staged.txt": "mine"})
    run_git(repo, "add", "staged.txt")
    hook = f"#!/bin/sh\ntouch {repo}/hook-ran\n"
    write_files(repo, {f".git/hooks/{name}": hook for name in ("reference-transaction", "post-commit", "commit-msg")})
    index = (repo / ".git/index").read_bytes()

    pull = (await depot.deliver(run)).pull_request

    assert (repo / ".git/index").read_bytes() == index
    assert run_git(repo, "status", "--short", "--branch") == "## trunk\nA  staged.txt"
    trees = [await depot.workspaces.tree(milestone.workspace) for milestone in run.milestones]
    log = run_git(repo, "log", "--reverse", "--format=%T %s", f"trunk..{BRANCH}")
    assert log.splitlines() == [f"{trees[0]} Part 1", f"{trees[1]} Part 2"]
    text, evidence = map(Path, pull.files)
    assert Evidence.model_validate_json(evidence.read_text()).head == pull.commit == run_git(repo, "rev-parse", BRANCH)
    assert text.read_bytes() == await depot.workspaces.blobs.get(pull.text)
    assert f"--head {pull.commit[:12]}" in text.read_text()
    assert str(evidence.parent) not in text.read_text()
    run_git(repo, "fsck", "--strict")


async def test_a_taken_name_is_left_alone_and_a_repeat_finds_its_own_branch(depot, repo):
    run_git(repo, "branch", BRANCH)
    run_git(repo, "branch", f"{BRANCH}-2/notes")
    run = await depot.built()
    first = await depot.deliver(run)
    again = await depot.deliver(run.model_copy(update={"updated": run.updated + timedelta(hours=1)}))
    assert first == again
    assert branches(repo) == [BRANCH, f"{BRANCH}-2/notes", f"{BRANCH}-3", "trunk"]
    assert run_git(repo, "rev-parse", BRANCH) == run_git(repo, "rev-parse", "trunk")


async def test_a_name_that_is_taken_at_the_last_moment_is_not_overwritten(depot, repo):
    depot.before_push.append(lambda: run_git(repo, "branch", BRANCH))
    assert (await depot.deliver(await depot.built())).pull_request.branch == f"{BRANCH}-2"


async def test_a_follow_up_that_changes_nothing_adds_no_commit(depot):
    run = await depot.delivered(await depot.built())
    again = (await depot.deliver(await depot.followed_up(run, {}))).pull_request
    assert (again.commit, again.milestones) == (run.pull_request.commit, 2)


async def test_a_branch_named_rebut_and_a_title_in_another_script(depot, repo):
    run_git(repo, "branch", "rebut")
    pull = (await depot.deliver(await depot.built(writeup=writeup(title="価格を合計する")))).pull_request
    assert run_git(repo, "log", "-1", "--format=%s", pull.branch) == "価格を合計する"
    assert pull.branch == "rebut-change"


async def test_nothing_is_delivered_without_proof_of_that_very_tree(depot, repo):
    run = await depot.built()
    for evidence, cause in [
        (None, "unproven"),
        (run.evidence.model_copy(update={"verdict": "refuted"}), "refuted"),
        (run.evidence.model_copy(update={"verdict": "unproven"}), "unproven"),
        (run.evidence.model_copy(update={"tree": "f" * 40}), "other files"),
    ]:
        with pytest.raises(RebutError, match=cause):
            await depot.deliver(run.model_copy(update={"evidence": evidence}))
    with pytest.raises(RebutError, match="review"):
        await depot.deliver(run.model_copy(update={"mode": "review"}))
    depot.cancelled = True
    with pytest.raises(RebutError, match="cancelled"):
        await depot.deliver(run)
    assert branches(repo) == ["trunk"]


async def test_a_commit_message_neither_skips_ci_nor_closes_issues(depot, repo):
    words = writeup(title="Fix #7 [skip [ci skip]ci]", summary="Closes: a/b#8, says @ada.\nskip-checks: true")
    pull = (await depot.deliver(await depot.built(writeup=words))).pull_request
    message = run_git(repo, "log", "-1", "--format=%B", pull.branch)
    assert message == "Fix (#7)\n\nCloses: (a/b#8), says @\u200bada.\n\nRebut-Run: run-1/1"


async def test_commits_can_be_signed_and_signed_off(depot, repo, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)  # noqa: ASYNC221
    (tmp_path / "signers").write_text(f"bot@example.com {(tmp_path / 'key.pub').read_text()}")
    policy = depot.settings.delivery
    policy.signing_key, policy.sign_off, policy.author_email = tmp_path / "key", True, "bot@example.com"
    await depot.deliver(await depot.built())
    log = run_git(repo, "-c", f"gpg.ssh.allowedSignersFile={tmp_path}/signers", "log", "-1", "--format=%G? %B", BRANCH)
    assert log.startswith("G ")
    assert log.endswith("Signed-off-by: Rebut <bot@example.com>")


async def test_a_follow_up_keeps_what_people_pushed(depot, repo):
    run = await depot.delivered(await depot.built())
    add_as_a_person(repo, {"one.txt": "1"})
    stale = await depot.followed_up(run, {"shop.py": "total = sum\n"})
    add_as_a_person(repo, {"two.txt": "2"})
    assert await depot.deliver(stale) == BranchMoved()

    fresh = await depot.followed_up(stale, {"shop.py": "total = sum\n"})
    assert await depot.deliver(fresh) == await depot.deliver(fresh)
    subjects = run_git(repo, "log", "--reverse", "--format=%s", f"trunk..{BRANCH}").splitlines()
    assert subjects == ["Add up the prices", "By a person", "By a person", "Answer the review"]
    assert run_git(repo, "rev-parse", f"{BRANCH}^{{tree}}") == fresh.evidence.tree


async def test_a_record_that_names_the_base_branch_cannot_push_to_it(depot, repo):
    run = await depot.delivered(await depot.built())
    run.pull_request.branch = "trunk"
    before = run_git(repo, "rev-parse", "trunk")
    with pytest.raises(RebutError, match="does not push to trunk"):
        await depot.deliver(await depot.followed_up(run, FIX))
    assert run_git(repo, "rev-parse", "trunk") == before


async def test_a_secret_blocks_delivery_wherever_it_is(depot, repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-0123456789abcdef")
    for run, where in [
        (await depot.built({"a.py": f"key = '{TOKEN}'"}, {"a.py": "key = None"}), "a.py holds .* a GitHub token"),
        (await depot.built({"a.bin": b"\0canary-0123456789abcdef"}), "Rebut's own credentials"),
        (await depot.built({'plan b/é "x".md': f"-- a\r++ b\n+++ {TOKEN}"}), "plan b/.* holds"),
        (await depot.built({f"{TOKEN}.txt": ""}), "secret removed"),
        (await depot.built(writeup=writeup(risks=[f"Uses {TOKEN}"])), "text holds"),
    ]:
        with pytest.raises(RebutError, match=where) as raised:
            await depot.deliver(run)
        assert TOKEN not in str(raised.value)
    assert branches(repo) == ["trunk"]


async def test_a_dummy_key_that_the_repository_already_has_may_move(depot, repo):
    commit_files(repo, {"fixture.py": f"key = '{TOKEN}'\n"})
    assert (await depot.deliver(await depot.built({"fixture.py": f"KEY = '{TOKEN}'\n"}))).type == "delivered"


def squash_and_collect(repo, commits):
    run_git(repo, "reset", "--soft", f"HEAD~{commits}")
    commit_files(repo, {"notes.txt": "Rewritten."})
    run_git(repo, "reflog", "expire", "--expire=now", "--all")
    run_git(repo, "gc", "--quiet", "--prune=now")


async def test_a_base_that_git_has_collected_comes_back_with_its_history_or_the_run_waits(depot, repo):
    commit_files(repo, {"notes.txt": "One."})
    base = commit_files(repo, {"notes.txt": "Two."})
    run, ancestors = await depot.built(), await history.publish(repo, base, depot.workspaces.blobs)
    squash_and_collect(repo, 2)
    with pytest.raises(Outage, match="is gone from"):
        await depot.deliver(run)

    delivered = await depot.deliver(run, ancestors)

    assert run_git(repo, "rev-parse", f"{BRANCH}~") == base
    assert f"git rebase --onto trunk {base[:12]} {BRANCH}" in delivered.warnings[0]
    run_git(repo, "fsck", "--strict")


@pytest.mark.parametrize("rewritten", [False, True])
async def test_a_lost_snapshot_comes_back_from_the_repository_or_the_cache(depot, repo, tmp_path, rewritten):
    commit_files(repo, {"notes.txt": "One."})
    workspace = (await depot.built()).workspace
    (tmp_path / "blobs" / workspace.snapshot[0].sha256).unlink()
    if rewritten:
        squash_and_collect(repo, 1)
    else:
        shutil.rmtree(depot.workspaces.cache)
    request = RestoreSnapshot(id="restore", run="run-1", source=depot.source, workspace=workspace)
    restored = (await restore_snapshot(depot.settings, depot.workspaces, request)).workspace
    elsewhere = Workspaces(tmp_path / "elsewhere", depot.workspaces.blobs)
    assert await elsewhere.read(restored, "shop.py") == FIX["shop.py"].encode()
