"""The base's latest ancestors, for `git log` and `git blame`. They lie apart, so that no test run can see them."""

import asyncio
from contextlib import suppress
from pathlib import Path

from rebut_repo.folders import remove
from rebut_repo.git import git, git_stream, git_text
from rebut_repo.workspaces.packs import PIECE_BYTES, cut_history, holds, lay_out, note, read_piece
from rebut_schemas.base import Blob
from rebut_shared.blobs import Blobs
from rebut_shared.files import locked, write_atomically

DEPTHS = (300, 75, 15, 3)
"""How many commits are tried, until their pack is small enough and the clone has all their files."""


async def pack(repo: Path, base: str) -> bytes | None:
    """The commits, and the files that the base lacks. Less than one piece of a snapshot."""
    for depth in DEPTHS:
        # With the boundary, a merge among them has all its parents, and so does not end the log.
        listing = await git_text(repo, "rev-list", f"--max-count={depth}", "--boundary", base, "--")
        if len(commits := listing.replace("-", "").split()) == 1:
            break
        trees = "".join(f"{each}^{{tree}}\n" for each in commits) + f"^{base}^{{tree}}\n"
        objects = await git(repo, "rev-list", "--objects", "--missing=print", "--stdin", stdin=trees.encode())
        if b"\n?" in b"\n" + objects:
            continue
        wanted = "\n".join([*commits, ""]).encode() + objects
        with suppress(TooLarge):
            async with git_stream(repo, "pack-objects", "--stdout", "--threads=1", stdin=wanted) as stream:
                if len(data := await read_piece(stream)) == PIECE_BYTES:
                    raise TooLarge
            return data
    return None


class TooLarge(Exception):
    """Ends the packing early."""


async def unpack(repo: Path, base: str, history: Blob, blobs: Blobs) -> dict[str, str]:
    """Unpacks it beside a snapshot's objects. Returns the variables under which git, in a checkout, sees it."""
    folder = repo / "objects" / f"history-{history.sha256}"
    async with locked(repo):
        if not holds(folder, base):
            await asyncio.to_thread(remove, folder)
            lay_out(folder, base, bare=True)
            (folder / "held").mkdir()
            await git(folder, "index-pack", "--stdin", stdin=await blobs.get(history))
            await cut_history(folder)
            note(folder, base)
        ends = {*(repo / "shallow").read_text().split(), *(folder / "shallow").read_text().split()} - {base}
        write_atomically(folder / "ends", "".join(f"{commit}\n" for commit in sorted(ends)).encode())
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(folder / "objects"), "GIT_SHALLOW_FILE": str(folder / "ends")}
