"""Reads git's trees and objects."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from rebut_repo.git import git, git_names
from rebut_shared.errors import RebutError

FILE, PROGRAM, SUBMODULE = "100644", "100755", "160000"

Status = Literal["added", "modified", "deleted"]
STATUS: dict[str, Status] = {"A": "added", "D": "deleted"}


class Entry(NamedTuple):
    """A file in a commit."""

    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """As opposed to a symbolic link."""
        return self.mode in (FILE, PROGRAM)


@dataclass(frozen=True)
class FileChange:
    path: str
    status: Status
    added: int
    """Lines. A binary file has none."""
    removed: int


def check_path(path: str) -> None:
    if "\0" in path or {"", ".", "..", ".git"} & set(path.lower().split("/")):
        raise RebutError(f"{path!r} is not a path inside the repository.", "Give it from the top, as in src/app.py.")


async def list_tree(repo: Path, commit: str) -> dict[str, Entry]:
    rows = (row.split("\t", 1) for row in await git_names(repo, "ls-tree", "-r", "-z", "--full-tree", commit))
    return {path: Entry(*about.split()[::2]) for about, path in rows}


async def list_changes(repo: Path, old: str, new: str) -> list[FileChange]:
    fields = await git_names(repo, "diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", old, new)
    count = len(fields) // 3  # Each file has two raw fields, and then, after all of those, one with its counts.
    changes = []
    for raw, counts in zip(fields[: 2 * count : 2], fields[2 * count :], strict=True):
        added, removed, path = counts.split("\t", 2)
        lines = (0, 0) if added == "-" else (int(added), int(removed))
        changes.append(FileChange(path, STATUS.get(raw[-1], "modified"), *lines))
    return changes


async def read_objects(repo: Path, names: list[str], kind: Literal["blob", "commit"]) -> list[bytes | None]:
    """Each object's content, or None where it is missing or of another kind."""
    if not names:
        return []
    request = b"".join(os.fsencode(name) + b"\n" for name in names)
    output = io.BytesIO(await git(repo, "cat-file", "--batch=%(objecttype) %(objectsize)", stdin=request))
    contents: list[bytes | None] = []
    for _ in names:
        found, _, size = output.readline().strip().rpartition(b" ")
        content = output.read(int(size) + 1)[:-1] if size.isdigit() else None
        contents.append(content if found == kind.encode() else None)
    return contents
