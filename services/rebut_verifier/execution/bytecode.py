"""Carries what Python and pytest have compiled to other checkouts of the same files, so that reruns start sooner."""

from collections.abc import Collection
from contextlib import suppress
from posixpath import dirname, join

from rebut_repo.folders import is_plain
from rebut_repo.workspaces import Checkout

MOST_BYTES = 32 * 2**20
FLAGS, STAMP = slice(4, 8), slice(8, 12)
"""Fields of the header. Unless a flag says that it holds a hash, it names its source's time in seconds (PEP 552)."""

Bytecode = dict[tuple[str, str], bytes]
"""By the source's path, and the compiled file's name."""


def take(checkout: Checkout, paths: Collection[str]) -> Bytecode:
    """What a run compiled from the tracked files that it left as they were."""
    found, room, root, written = Bytecode(), MOST_BYTES, checkout.path, checkout.filled
    for folder in {dirname(path) for path in paths if path.endswith(".py")}:
        for file in (root / folder / "__pycache__").glob("*.pyc"):
            source = join(folder, f"{file.name.partition('.')[0]}.py")
            if source not in paths or not (is_plain(file) and is_plain(root / source)):
                continue
            if (root / source).stat().st_mtime_ns <= written and (size := file.stat().st_size) <= room:
                with suppress(OSError):
                    found[source, file.name], room = file.read_bytes(), room - size
    return found


def lay_in(checkout: Checkout, bytecode: Bytecode, without: Collection[str]) -> None:
    """Writes it into a new checkout, dated like the sources there, except for the sources that differ."""
    root = checkout.path
    for (source, name), content in bytecode.items():
        file, dated = root / dirname(source) / "__pycache__" / name, bytearray(content)
        if source in without or not is_plain(root / source) or file.parent.is_symlink():
            continue
        if not any(dated[FLAGS]):
            dated[STAMP] = (int((root / source).stat().st_mtime) % 2**32).to_bytes(4, "little")
        with suppress(OSError):  # the repository may have a file of that name itself
            file.parent.mkdir(exist_ok=True)
            with file.open("xb") as opened:
                opened.write(dated)
