import asyncio
import os
import shutil

import pytest

from rebut_repo.git import git_text
from rebut_repo.workspaces import FileChange, Workspaces, history, packs
from rebut_shared.blobs import BlobLost
from rebut_shared.errors import RebutError
from tests.support.repos import commit_files, make_repo, make_workspaces, run_git, write_files

LATIN = "Grüße\r\n$Id$\r\n".encode("latin-1")


@pytest.fixture
def workspaces(tmp_path):
    return make_workspaces(tmp_path)


@pytest.fixture
def elsewhere(tmp_path, workspaces):
    """A worker that shares only the blobs."""
    return Workspaces(tmp_path / "other-cache", workspaces.blobs)


async def test_a_change_travels_in_pieces_without_history(tmp_path, workspaces, elsewhere, monkeypatch):
    monkeypatch.setattr(packs, "PIECE_BYTES", 64)
    repo = make_repo(tmp_path / "repo", {"a": "old\n"})
    run_git(repo, "tag", "v1.2")
    commit_files(repo, {"a": "base\n", "gone": "x\n"})
    head = commit_files(repo, {"a": "old\n", "é b/c": b"\0\1", "gone": None})
    before = sorted(repo.rglob("*"))

    workspace = await workspaces.snapshot(repo, "main~", "main")
    cached, _ = await asyncio.gather(elsewhere.open(workspace), elsewhere.open(workspace))

    assert sorted(repo.rglob("*")) == before
    assert (workspace.commit, workspace.tag) == (head, "v1.2")
    assert len(workspace.snapshot) > 1
    assert run_git(cached, "rev-list", "--count", head) == "2"
    assert await elsewhere.read_many(workspace, ["a", "gone", "é b", "../a"]) == {"a": b"old\n"}
    assert await elsewhere.changes(workspace) == [
        FileChange("a", "modified", 1, 1),
        FileChange("gone", "deleted", 0, 1),
        FileChange("é b/c", "added", 0, 0),
    ]
    async with elsewhere.checkout(workspace) as checkout:
        assert run_git(checkout.path, "describe", "--tags", "--dirty").startswith("v1.2-1-g")
    assert not checkout.path.exists()


async def test_a_branch_that_merged_its_base_can_be_built_on(tmp_path, workspaces, elsewhere):
    repo = make_repo(tmp_path / "repo", {"a": "1"}, {"b": "2"})
    commit_files(repo, {"a": "later"})
    run_git(repo, "switch", "head")
    run_git(repo, "merge", "main")

    made = await elsewhere.commit(await workspaces.snapshot(repo, "main", "head"), {"c": b"3"})
    workspace = await elsewhere.publish(made)

    assert [change.path for change in await workspaces.changes(workspace)] == ["b", "c"]


@pytest.mark.parametrize("kind", ["shallow", "sha256"])
async def test_unusual_repositories(tmp_path, workspaces, kind):
    repo = tmp_path / "repo"
    if kind == "shallow":
        commit_files(make_repo(tmp_path / "origin", {"a": "1"}), {"a": "2"})
        run_git(tmp_path, "clone", "--depth=1", (tmp_path / "origin").as_uri(), "repo")
    else:
        run_git(tmp_path, "init", "--object-format=sha256", "repo")
        commit_files(repo, {"a": "2"})
    async with workspaces.checkout(await workspaces.snapshot(repo, "HEAD")) as checkout:
        assert (checkout.path / "a").read_text() == "2"


async def test_a_snapshot_is_packed_again_only_when_its_blobs_are_gone(tmp_path, workspaces, elsewhere):
    repo = make_repo(tmp_path / "repo", {"a": "1"})
    piece = tmp_path / "blobs" / (await workspaces.snapshot(repo, "main")).snapshot[0].sha256
    written = piece.stat().st_mtime_ns
    await workspaces.snapshot(repo, "main")
    assert piece.stat().st_mtime_ns == written
    piece.unlink()
    assert await elsewhere.read(await workspaces.snapshot(repo, "main"), "a") == b"1"


async def test_capture_keeps_exact_bytes_and_modes_and_no_litter(tmp_path, workspaces, elsewhere):
    files = {".gitignore": "*.mo", "fr.mo": "1", "old.pyc": "1", "run": "#!/bin/sh", "dir/x": "1", "file": "1"}
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", files), "main")
    workspace = await workspaces.commit(workspace, {"dos": LATIN})
    async with workspaces.checkout(workspace) as checkout:
        assert (checkout.path / "dos").read_bytes() == LATIN
        shutil.rmtree(checkout.path / "dir")
        (checkout.path / "dir").symlink_to("/etc")
        litter = {"pkg/__pycache__/a.pyc": "", "node_modules/x.js": "", "de.mo": "", "made/out": ""}
        edits = {"dos": LATIN * 2, "fr.mo": "2", "old.pyc": "2", "new": "#!/bin/sh", "file": None, "file/inner": "1"}
        write_files(checkout.path, {**litter, **edits})
        checkout.products.add("made")
        stored = sorted((tmp_path / "blobs").iterdir())
        made = [await checkout.capture(), await checkout.capture(only=lambda path: path == "new")]

    assert sorted((tmp_path / "blobs").iterdir()) == stored
    captured, part = [await workspaces.publish(each) for each in made]
    assert [change.path for change in await elsewhere.changes(captured, workspace.commit)] == sorted(
        [*edits, "dir", "dir/x"]
    )
    assert await elsewhere.read(captured, "dos") == LATIN * 2
    modes = {path: entry.mode for path, entry in (await elsewhere.files(captured)).items()}
    assert (modes["run"], modes["new"], modes["dir"]) == ("100755", "100755", "120000")
    assert [change.path for change in await elsewhere.changes(part, workspace.commit)] == ["new"]


async def test_a_checkout_and_its_commit_are_those_that_git_would_make(tmp_path, workspaces):
    rules = "* text=auto\n*.bat eol=crlf\n*.c ident\n*.rc text working-tree-encoding=UTF-16\n*.lf text\n*.x filter=x\n"
    repo = make_repo(tmp_path / "repo", {"legacy": "a\r\n", "untouched.lf": "a\r\n"})
    write_files(repo, {".gitattributes": rules, "a.bat": "a\r\n", "a.c": "$Id$\n", "a.rc": "é\n".encode("utf-16")})
    run_git(repo, "add", ".gitattributes", "a.*")
    run_git(repo, "commit", "-m", "Add attributes")
    run_git(tmp_path, "clone", "repo", "clone")
    clone, workspace = tmp_path / "clone", await workspaces.snapshot(repo, "main")
    edits = {name: (clone / name).read_bytes() * 2 for name in ("a.bat", "a.c", "legacy")}
    edits |= {"a.rc": "ü\n".encode("utf-16"), "new.bat": "a\r\n", "new.txt": "a\r\n", "new.x": "a"}
    async with workspaces.checkout(workspace) as checkout:
        for name in await checkout.files():
            assert (checkout.path / name).read_bytes() == (clone / name).read_bytes()
        assert await checkout.changed() == await checkout.strays() == []
        assert [await checkout.encoding(name) for name in ("new.rc", "a.c")] == ["utf-16", None]
        write_files(checkout.path, edits)
        captured = await checkout.capture()
    write_files(clone, edits)
    run_git(clone, "add", *edits)
    assert await workspaces.tree(captured) == run_git(clone, "write-tree")


async def test_files_that_would_not_ship_are_named(tmp_path, workspaces):
    repo = make_repo(tmp_path / "repo", {".gitignore": "build/", "build/old.md": ""})
    written = ["build/old.md", "docs/build/new.md", "docs/new.md", "htmlcov/a.html"]
    async with workspaces.checkout(await workspaces.snapshot(repo, "main")) as checkout:
        write_files(checkout.path, dict.fromkeys(written, "text"))
        assert await checkout.ignored(written) == ["docs/build/new.md", "htmlcov/a.html"]
        assert await checkout.ignored() == ["docs/build/new.md"]


@pytest.mark.parametrize("name", ["head:lib/b", "head:lib", "head~:lib/b", "main:a", "main^{tree}", "head"])
@pytest.mark.parametrize("damage", [None, b"garbage"])
async def test_a_damaged_clone_ends_in_a_sentence(tmp_path, workspaces, name, damage):
    repo = make_repo(tmp_path / "repo", {"a": "1"}, {"lib/b": "2"})
    run_git(repo, "switch", "head")
    commit_files(repo, {"lib/b": "3"})
    found = run_git(repo, "rev-parse", name)
    for content in (None, damage) if damage else (None,):
        write_files(repo, {f".git/objects/{found[:2]}/{found[2:]}": content})
    with pytest.raises(RebutError):
        await workspaces.snapshot(repo, "main", "head")


async def test_the_checkouts_own_git_folder_is_never_trusted(tmp_path, workspaces):
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", {"a": "1"}), "main")
    async with workspaces.checkout(workspace) as checkout:
        config = f'[filter "x"]\nclean = touch {tmp_path}/ran\n'
        write_files(checkout.path, {".git/config": config, ".git/info/attributes": "* filter=x", "a": "2"})
        assert await workspaces.read(await checkout.capture(), "a") == b"2"
    assert not (tmp_path / "ran").exists()


async def test_paths_that_leave_the_checkout_are_refused(tmp_path, workspaces):
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", {"a": "1"}), "main")
    async with workspaces.checkout(workspace) as checkout:
        (checkout.path / "out").symlink_to(tmp_path)
        assert checkout.locate("b/../a") == checkout.path / "a"
        for path in ("../x", str(checkout.path / "a"), "out/x", ".git/config", "a\0"):
            with pytest.raises(RebutError):
                checkout.locate(path)
    with pytest.raises(RebutError, match="not a path inside"):
        await workspaces.commit(workspace, {"../x": b""})


async def test_the_same_change_is_the_same_commit_and_no_change_is_none(tmp_path, workspaces, elsewhere):
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", {"a": "1"}), "main")
    assert await workspaces.commit(workspace, {"a": b"2"}) == await elsewhere.commit(workspace, {"a": b"2"})
    assert await workspaces.commit(workspace, {"a": b"1"}) == workspace


ODD_NAMES = [
    '"quoted"',
    "two\nlines",
    "a\\n",
    " edges ",
    "done\nD a",
    "é",
    os.fsdecode(b"\xff"),
    "-f",
    "a/inner",
    "dir",
]


@pytest.mark.parametrize("kind", ["sha1", "sha256"])
async def test_a_commit_of_any_names_and_bytes_is_the_one_that_git_would_make(tmp_path, workspaces, elsewhere, kind):
    repo = tmp_path / "repo"
    run_git(tmp_path, "init", f"--object-format={kind}", "repo")
    commit_files(repo, {"a": "1", "dir/x": "1", "run": "#!/bin/sh", "kept": "1"})
    workspace = await workspaces.snapshot(repo, "HEAD")
    files = {"a": None, "dir/x": None, "run": b"#!/bin/bash", "empty": b""}
    files |= dict.fromkeys(ODD_NAMES, b"\0\ndone\nD kept\n")

    made = await workspaces.publish(await workspaces.commit(workspace, files))

    shutil.rmtree(repo / "dir")
    commit_files(repo, {path: content for path, content in files.items() if path != "dir/x"})
    assert await workspaces.tree(made) == await elsewhere.tree(made) == run_git(repo, "rev-parse", "HEAD^{tree}")
    assert run_git(await workspaces.open(made), "for-each-ref") == ""
    emptied = await workspaces.publish(await workspaces.commit(made, dict.fromkeys(await workspaces.files(made))))
    assert await workspaces.tree(emptied) == await elsewhere.tree(emptied)
    assert await elsewhere.files(emptied) == {}


async def test_what_was_abandoned_is_swept_and_what_is_in_use_is_not(tmp_path, workspaces):
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", {"a": "1"}), "main")
    stale = [workspaces.cache / "checkouts" / "killed", workspaces.cache / "snapshots" / "unused.git"]
    for folder in stale:
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    async with workspaces.checkout(workspace) as busy:
        os.utime(busy.folder, (0, 0))
        async with workspaces.checkout(workspace):
            assert busy.path.exists()
    assert not any(folder.exists() for folder in stale)


async def test_a_commit_that_is_too_large_is_refused(tmp_path, workspaces, monkeypatch):
    monkeypatch.setattr("rebut_repo.workspaces.packs.SNAPSHOT_BYTES", 5)
    with pytest.raises(RebutError, match="the limit is"):
        await workspaces.snapshot(make_repo(tmp_path / "repo", {"a.txt": "Ten bytes."}), "main")


def size_of(folder):
    return sum({file.stat().st_ino: file.stat().st_size for file in folder.rglob("*") if file.is_file()}.values())


async def test_bases_of_one_repository_share_its_objects_and_see_no_other_branch(tmp_path, workspaces, elsewhere):
    repo = make_repo(tmp_path / "repo", {"data": os.urandom(1_000_000)})
    commit_files(repo, {"solution": "42"})
    await elsewhere.open(await workspaces.snapshot(repo, "main"))
    commit_files(repo, {"notes": "later"})
    later = await elsewhere.snapshot(repo, "main")
    assert await elsewhere.read_many(later, ["notes", "solution"]) == {"notes": b"later", "solution": b"42"}
    assert size_of(elsewhere.cache) < 1_100_000

    earlier = await workspaces.snapshot(repo, "main~2")
    assert len(await elsewhere.read(earlier, "data")) == 1_000_000
    held = run_git(await elsewhere.open(earlier), "cat-file", "--batch-all-objects", "--batch-check")
    assert run_git(repo, "rev-parse", "main:solution") not in held
    assert size_of(tmp_path / "blobs") < 1_100_000


async def test_a_lost_change_is_published_again_by_whoever_has_it(tmp_path, workspaces, elsewhere):
    base = await workspaces.snapshot(make_repo(tmp_path / "repo", {"a": "1"}), "main")
    first = await workspaces.publish(await workspaces.commit(base, {"a": b"2"}))
    second = await workspaces.publish(await workspaces.commit(first, {"a": b"3"}))
    for each in (first, second):
        (tmp_path / "blobs" / each.change.sha256).unlink()
    with pytest.raises(BlobLost) as raised:
        await elsewhere.republish(second)
    assert raised.value.as_outcome().missing == second.change
    assert await elsewhere.read(await workspaces.republish(second), "a") == b"3"
    assert await elsewhere.read(first, "a") == b"2"


async def test_a_later_base_shares_the_history_of_an_earlier_one_but_never_the_reverse(tmp_path, workspaces):
    repo = make_repo(tmp_path / "repo", {"data": os.urandom(100_000), "a": "1"})
    earlier = commit_files(repo, {"data": None, "b": "1"})
    first = await history.publish(repo, earlier, workspaces.blobs)
    base = commit_files(repo, {"a": "2", "b": None})

    second = await history.publish(repo, base, workspaces.blobs)

    assert (second.older, second.pack.size < 1000) == (first.pack, True)
    cached = await workspaces.open(await workspaces.snapshot(repo, base))
    env = await history.unpack(cached, base, second.pack, second.older, workspaces.blobs)
    assert await git_text(cached, "rev-list", "--objects", base, env=env) == run_git(
        repo, "rev-list", "--objects", base
    )
    await history.publish(repo, commit_files(repo, {"data": os.urandom(100_000)}), workspaces.blobs)
    await history.publish(repo, commit_files(repo, {"data": None}), workspaces.blobs)
    assert (await history.publish(repo, base, workspaces.blobs)).older is None
