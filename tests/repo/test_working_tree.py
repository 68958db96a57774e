import hashlib
import shutil

import pytest

from rebut_repo.working_tree import working_tree
from rebut_shared.errors import RebutError
from tests.support.repos import commit_files, make_repo, run_git, write_files

FILES = {".gitignore": "*.log\n", "kept": "1", "staged": "1", "edited": "1", "gone": "1", "src/deep": "1"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", FILES)


@pytest.fixture
def changes(tmp_path):
    async def of(folder):
        async with working_tree(folder, tmp_path / "cache") as tree:
            rows = run_git(tree.holder, "diff-tree", "-r", "--name-status", tree.head, tree.commit).splitlines()
            assert (tree.commit != tree.head) == bool(rows) == await tree.differs_from(tree.head)
            return dict(row.split("\t")[::-1] for row in rows)

    return of


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_it_takes_what_git_add_would_from_any_folder_and_writes_nothing(repo, home, changes):
    assert await changes(repo) == {}
    write_files(repo, {"staged": "2", "forced.log": "2", "kept": "2"})
    run_git(repo, "add", "--force", ".")
    run_git(repo, "update-index", "--split-index")
    write_files(repo, {"kept": "1", "edited": "2", "gone": None, "new/a file": "2", ".git/info/exclude": "own"})
    write_files(repo, dict.fromkeys(["a.log", "own", ".env", "__pycache__/a.pyc"], "left out"))
    write_files(home, {".gitconfig": "[core]\nexcludesFile = ~/ignored\n", "ignored": ".env"})
    make_repo(repo / "nested", {"other": "1"})
    before = contents(repo)

    found = await changes(repo / "src")

    assert found == {"staged": "M", "edited": "M", "gone": "D", "new/a file": "A", "forced.log": "A"}
    assert contents(repo) == before


async def test_a_linked_worktree_has_its_own_changes(repo, tmp_path, changes):
    run_git(repo, "worktree", "add", "--quiet", tmp_path / "linked")
    write_files(tmp_path / "linked", {"edited": "2"})
    write_files(repo, {"gone": None})
    assert (await changes(tmp_path / "linked"), await changes(repo)) == ({"edited": "M"}, {"gone": "D"})


async def test_files_and_folders_can_change_places(repo, changes):
    shutil.rmtree(repo / "src")
    write_files(repo, {"gone": None, "gone/inner": "2", "lib/deep": "2"})
    (repo / "src").symlink_to("lib")
    assert await changes(repo) == {"gone": "D", "gone/inner": "A", "lib/deep": "A", "src": "A", "src/deep": "D"}


async def test_what_a_sparse_checkout_leaves_out_is_not_deleted(repo, changes):
    run_git(repo, "sparse-checkout", "set", "--sparse-index", "other")
    write_files(repo, {"edited": "2"})
    assert ((repo / "src").exists(), await changes(repo)) == (False, {"edited": "M"})


async def test_no_filter_runs_and_git_lfs_content_is_no_change(repo, changes):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(b'big').hexdigest()}\nsize 3\n"
    commit_files(repo, {".gitattributes": "*.bin filter=lfs\n", "same.bin": pointer, "other.bin": pointer})
    run_git(repo, "config", "filter.lfs.clean", "touch ran")
    write_files(repo, {"same.bin": "big", "other.bin": "bigger"})
    assert (await changes(repo), (repo / "ran").exists()) == ({"other.bin": "M"}, False)


async def test_a_merge_under_way_and_a_bare_repository_are_refused(tmp_path, changes):
    repo = make_repo(tmp_path / "repo", FILES, {"edited": "2"})
    run_git(repo, "merge", "--no-ff", "--no-commit", "head")
    for folder, cause in [(repo, "A merge is under way"), (repo / ".git", "has no working tree")]:
        with pytest.raises(RebutError, match=cause):
            await changes(folder)
