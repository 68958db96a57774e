"""Chooses the interpreter or runtime that a project names, among those that this machine has."""

import os
import re
import subprocess
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rebut_shared.errors import RebutError

Version = tuple[int, ...]


class Toolchain(NamedTuple):
    program: str
    """The name under which commands call it."""
    file: Path


class Choice(NamedTuple):
    toolchain: Toolchain | None
    """None where it is the one on the PATH."""
    is_named: bool
    """Whether it has the very version that the project names, if it names one."""


def here_and_above(names: Iterable[str]) -> list[str]:
    """Where a survey finds the files that name a version: beside a project, or in a folder or two above it."""
    return [up + name for up in ("", "../", "../../") for name in names]


def numbers(text: str) -> Version:
    """The first version in a text, such as (3, 9) for `pypy3.9`. Empty if there is none."""
    found = re.search(r"\d+(\.\d+)*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


@cache
def version_of(file: Path) -> Version:
    try:
        done = subprocess.run([file, "--version"], capture_output=True, text=True, timeout=30, check=False, cwd="/")
    except (OSError, subprocess.SubprocessError):
        return ()
    return numbers(done.stdout)


def installed(places: Iterable[str]) -> list[Path]:
    """The programs that match any of these globs, which may start with `~` or a variable."""
    patterns = (os.path.expandvars(os.path.expanduser(place)) for place in places)  # noqa: PTH111
    files = (file for pattern in patterns if pattern.startswith("/") for file in sorted(Path("/").glob(pattern[1:])))
    return [file for file in files if os.access(file, os.X_OK) and not (file.parent.parent / "pyvenv.cfg").exists()]


def choose(
    program: str, usual: Path | None, places: Iterable[str], named: Version, allows: Callable[[Version], bool]
) -> Choice | None:
    """The version that is named, or else one that is allowed: the usual one, or the nearest to it. None if none is."""
    own = version_of(usual) if usual else ()
    if own and own[: len(named)] == named and allows(own):
        return Choice(None, True)
    versions = {version_of(file): file for file in installed(places) if version_of(file) and allows(version_of(file))}
    if named and (fitting := [version for version in versions if version[: len(named)] == named]):
        return Choice(Toolchain(program, versions[max(fitting)]), True)
    if own and allows(own):
        return Choice(None, False)
    if not versions:
        return None
    nearest = min((version for version in versions if version > own), default=max(versions))
    return Choice(Toolchain(program, versions[nearest]), not named)


def missing(name: str, wanted: str) -> RebutError:
    return RebutError(
        f"The project needs {name} {wanted}, and this machine has no such version.",
        "Install one, with your system's packages or a version manager.",
    )
