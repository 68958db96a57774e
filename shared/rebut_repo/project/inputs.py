"""Finds which of a repository's files a set-up depended on, whatever their names, by watching it run."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from pydantic import BaseModel

from rebut_repo.folders import is_plain
from rebut_repo.project.file_kinds import CODE, Kind, is_manifest
from rebut_repo.workspaces import Checkout, Entry
from rebut_repo.workspaces.trees import SUBMODULE

SCRIPT_BYTES = 100_000
FILE_NAME = re.compile(r"[\w.-]+")


class Watch:
    """Notices files that are read, linked, moved or changed, by their access and change times."""

    def __init__(self, checkout: Checkout, paths: Collection[str]) -> None:
        self.root = checkout.path
        probe = checkout.folder / "probe"
        probe.write_text("probe")
        unread = mark(probe)
        probe.read_text()
        self.works = times(probe) != unread
        """False on a file system that keeps no access times."""
        self.marks = {path: mark(self.root / path) for path in paths}
        # Git rereads files that are as new as its index, and a build that asks it for a version would read them all.
        index = self.root / ".git" / "index"
        if is_plain(index):
            os.utime(index, (0, probe.stat().st_mtime + 1))

    def touched(self) -> set[str]:
        return {path for path, marked in self.marks.items() if not self.works or times(self.root / path) != marked}


def times(file: Path) -> tuple[int, int] | None:
    if not os.path.lexists(file):
        return None
    status = file.lstat()
    return status.st_atime_ns, status.st_ctime_ns


def mark(file: Path) -> tuple[int, int] | None:
    """Makes the access time so old that the next read renews it."""
    if os.path.lexists(file):
        os.utime(file, ns=(0, file.lstat().st_mtime_ns), follow_symlinks=False)
    return times(file)


class Inputs(BaseModel):
    """What an environment was made from. Looking for a file leaves no trace, so a new one counts if it might."""

    read: set[str] = set()
    swept: set[tuple[str, str]] = set()
    """Each folder and suffix of which set-up read several files, or all, as it would with a glob."""
    named: set[str] = set()
    """The names of files of code that the command, or a file that it read, mentions."""
    generates: bool = False
    """Whether set-up made more than dependencies."""
    state: dict[str, str] = {}
    """The files that count. Those that were read, and the manifests, have their mode and id."""

    @classmethod
    def of(cls, command: str, root: Path, read: set[str], paths: Collection[str], generates: bool) -> "Inputs":
        siblings = Counter(map(group, paths))
        counts = Counter(group(path) for path in read if not is_manifest(path))
        files = (root / path for path in read)
        texts = [file.read_text(errors="replace") for file in files if is_script(file)]
        return cls(
            read=read,
            swept={key for key, count in counts.items() if count >= min(2, siblings[key])},
            named={name for text in (command, *texts) for name in FILE_NAME.findall(text) if name.endswith(CODE)},
            generates=generates,
        )

    def state_of(self, files: Mapping[str, Entry], kind: Callable[[str], Kind]) -> dict[str, str]:
        state = {}
        for path, entry in files.items():
            if path in self.read or is_manifest(path) or entry.mode == SUBMODULE:
                state[path] = " ".join(entry)
            elif self._might_find(path, kind):
                state[path] = ""
        return state

    def differences(self, files: Mapping[str, Entry], kind: Callable[[str], Kind]) -> set[str]:
        """The paths that keep the environment from fitting a commit with these files."""
        return {path for path, _ in self.state.items() ^ self.state_of(files, kind).items()}

    def _might_find(self, path: str, kind: Callable[[str], Kind]) -> bool:
        folder, suffix = group(path)
        if posixpath.basename(path) in self.named or (folder, suffix) in self.swept:
            return True
        if any(above and end == suffix and path.startswith(f"{above}/") for above, end in self.swept):
            return True
        # An editable install remembers the packages that it found.
        is_package = path.endswith("/__init__.py") and path.count("/") <= 2
        if path.endswith(CODE) and not is_package and not self.generates:
            return False
        return is_package or kind(path) in ("source", "settings")


def group(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def is_script(file: Path) -> bool:
    return is_plain(file) and file.stat().st_size <= SCRIPT_BYTES
