"""A person's working tree as a commit. It is made in a scratch repository, so theirs is only read."""

import hashlib
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rebut_repo.folders import is_direct, is_plain, scratch_folder
from rebut_repo.git import GitError, git_names, git_text, resolve
from rebut_repo.workspaces import AUTHORSHIP
from rebut_repo.workspaces.checkout import LITTER
from rebut_repo.workspaces.linked import LFS_POINTER, common_folder
from rebut_repo.workspaces.packs import lay_out
from rebut_repo.workspaces.trees import read_objects
from rebut_shared.errors import RebutError

HEEDED = r"^core\.(autocrlf|eol|excludesfile|filemode|ignorecase|precomposeunicode|symlinks)$"
"""The settings that decide what `git add` would take. None names a program."""


class WorkingTree(NamedTuple):
    top: Path
    head: str
    commit: str
    """On top of `head`, or `head` itself if nothing is uncommitted. The same files give the same commit."""
    holder: Path
    """The repository that has `commit`, and all that the person's has."""

    tree: str

    async def differs_from(self, commit: str) -> bool:
        return self.tree != await git_text(self.holder, "rev-parse", f"{commit}^{{tree}}")


@asynccontextmanager
async def working_tree(folder: Path, cache: Path) -> AsyncIterator[WorkingTree]:
    """What `git add --all` would take, less litter and nested repositories. `folder` is anywhere in the tree."""
    if await git_text(folder, "rev-parse", "--is-inside-work-tree") != "true":
        raise RebutError(f"{folder} has no working tree.", "Name a checkout with --repo.")
    top = Path(await git_text(folder, "rev-parse", "--show-toplevel"))
    head, common = await resolve(top, "HEAD"), await common_folder(top)
    own = Path(await git_text(top, "rev-parse", "--absolute-git-dir"))
    if (own / "MERGE_HEAD").exists():
        raise RebutError(f"A merge is under way in {top}, and would count as your change.", "Commit or abort it first.")
    async with scratch_folder(cache / "checkouts") as holder:
        lay_out(holder, head, bare=True)
        (holder / "objects" / "info" / "alternates").write_bytes(os.fsencode(common / "objects"))
        # The index keeps its time, by which git knows whose entries it cannot trust.
        for file in filter(Path.exists, (own / "index", *own.glob("sharedindex.*"), common / "shallow")):
            shutil.copy2(file, holder)
        with suppress(FileNotFoundError):
            shutil.copy(common / "info" / "exclude", holder / "info")
        tree = await _write_tree(top, holder, await _settings(top, common))
        commit = head
        if tree != await git_text(holder, "rev-parse", f"{head}^{{tree}}"):
            commit = await git_text(holder, "commit-tree", tree, "-p", head, stdin=b"Uncommitted work", env=AUTHORSHIP)
        yield WorkingTree(top, head, commit, holder, tree)


async def _settings(top: Path, common: Path) -> list[str]:
    """Git's options for the person's own settings, and then the repository's."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path raises for a user with no home)
    shared = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git")
    named = os.environ.get("GIT_CONFIG_GLOBAL")
    rows, env = [f"core.excludesfile\n{shared / 'ignore'}"], {"HOME": str(home)}
    for file in (*([Path(named)] if named else [shared / "config", home / ".gitconfig"]), common / "config"):
        with suppress(GitError):  # it is missing, or has none of them
            rows += await git_names(
                top, "config", f"--file={file}", "--includes", "-z", "--get-regexp", HEEDED, env=env
            )
    return [word for row in rows for word in ("-c", row.replace("\n~/", f"\n{home}/").replace("\n", "=", 1))]


async def _write_tree(top: Path, holder: Path, settings: list[str]) -> str:
    async def ask(*words: str, paths: list[str] | None = None) -> list[str]:
        stdin = None if paths is None else b"".join(os.fsencode(path) + b"\0" for path in paths)
        return await git_names(top, *settings, *words, stdin=stdin, env=env)

    env = {"GIT_DIR": str(holder), "GIT_WORK_TREE": str(top)}
    listed = await ask("ls-files", "-z", "--modified", "--others", "--exclude-standard", *(f"-x{x}" for x in LITTER))
    paths = [path for path in sorted(set(listed)) if not path.endswith("/")]
    if gone := {path for path in paths if not is_direct((top / path).parent)}:  # its folder is now a symbolic link
        await ask("update-index", "--force-remove", "-z", "--stdin", paths=sorted(gone))
    if changed := await _without_lfs_content(top, holder, [path for path in paths if path not in gone]):
        await ask("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=changed)
    return await git_text(top, "write-tree", "--missing-ok", env=env)


async def _without_lfs_content(top: Path, holder: Path, paths: list[str]) -> list[str]:
    """No filter runs, so git takes a Git LFS file that was only touched for a change to its pointer."""
    files = [path for path in paths if "\n" not in path and is_plain(top / path)]
    untouched = set()
    for path, content in zip(files, await read_objects(holder, [f":0:{path}" for path in files], "blob"), strict=True):
        if pointer := LFS_POINTER.match(content or b""):
            with suppress(OSError), (top / path).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == pointer[1].decode():
                    untouched.add(path)
    return [path for path in paths if path not in untouched]
