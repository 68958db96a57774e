"""Carries what Python, pytest and Hypothesis have compiled to other checkouts, so that reruns start sooner."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from posixpath import dirname, join
from typing import NamedTuple, TypeVar

from rebut_repo.folders import is_direct, is_plain
from rebut_repo.workspaces import Checkout

MOST_BYTES = 32 * 2**20
FLAGS, STAMP = slice(4, 8), slice(8, 12)
"""Fields of the header. Unless a flag says that it holds a hash, it names its source's time in seconds (PEP 552)."""
CONSTANTS = ".hypothesis/constants"
"""Hypothesis parses every module of a project for its constants, and keeps them by the hash of the source."""
Key = TypeVar("Key")


class Bytecode(NamedTuple):
    modules: dict[tuple[str, str], bytes]
    """By the source's path, and the compiled file's name."""
    constants: dict[str, bytes]


def take(checkout: Checkout, paths: Collection[str]) -> Bytecode:
    """What a run compiled from the tracked files that it left as they were."""
    modules, root, written = {}, checkout.path, checkout.filled
    for folder in {dirname(path) for path in paths if path.endswith(".py")}:
        for file in (root / folder / "__pycache__").glob("*.pyc"):
            source = join(folder, f"{file.name.partition('.')[0]}.py")
            if source in paths and is_plain(root / source) and (root / source).stat().st_mtime_ns <= written:
                modules[source, file.name] = file
    return Bytecode(read(modules), read({file.name: file for file in (checkout.home / CONSTANTS).glob("*")}))


def read(files: Mapping[Key, Path]) -> dict[Key, bytes]:
    """As many as there is room for."""
    found, room = {}, MOST_BYTES
    for key, file in files.items():
        with suppress(OSError):
            if is_plain(file) and (size := file.stat().st_size) <= room:
                found[key], room = file.read_bytes(), room - size
    return found


def lay_in(checkout: Checkout, bytecode: Bytecode, without: Collection[str]) -> None:
    """Writes it into a new checkout, dated like the sources there, except for the sources that differ."""
    root = checkout.path
    for (source, name), content in bytecode.modules.items():
        if source in without or not is_plain(root / source):
            continue
        dated = bytearray(content)
        if not any(dated[FLAGS]):
            dated[STAMP] = (int((root / source).stat().st_mtime) % 2**32).to_bytes(4, "little")
        create(root / dirname(source) / "__pycache__" / name, dated)
    for name, content in bytecode.constants.items():
        create(checkout.home / CONSTANTS / name, content)


def create(file: Path, content: bytes | bytearray) -> None:
    with suppress(OSError):  # the repository or its set-up may have a file of that name itself
        if is_direct(file.parent):
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as opened:
                opened.write(content)
