"""The base's latest ancestors, for `git log` and `git blame`. They lie apart, so that no test run can see them."""

import asyncio
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rebut_repo.folders import remove
from rebut_repo.git import GitError, git, git_stream, git_text
from rebut_repo.workspaces.packs import PIECE_BYTES, cut_history, holds, identify, lay_out, note, read_piece
from rebut_schemas.base import Blob
from rebut_schemas.results import HistoryPacked
from rebut_shared.blobs import BlobLost, Blobs
from rebut_shared.files import locked, write_atomically

DEPTHS = (300, 75, 15, 3)
"""How many commits are tried, until their pack is small enough and the clone has all their files."""


class Anchor(BaseModel):
    """The last base of a repository whose history was packed whole."""

    commit: str
    pack: Blob


async def publish(repo: Path, base: str, blobs: Blobs) -> HistoryPacked:
    """Shares an earlier base's pack, as long as what has come since is small beside it."""
    name = f"history-{await identify(repo)}"
    with suppress(ValidationError, BlobLost, GitError):  # there is none, or its blob or its commit is gone
        anchor = Anchor.model_validate_json(await blobs.bucket.read(name) or b"")
        await blobs.get(anchor.pack)
        if anchor.commit == base:
            return HistoryPacked(pack=anchor.pack)
        commits = await _commits(repo, DEPTHS[0], base, f"^{anchor.commit}")
        is_near = anchor.commit in commits and len(commits) < DEPTHS[0]
        if is_near and (newer := await _pack(repo, base, commits)) and len(newer) < anchor.pack.size / 4:
            return HistoryPacked(pack=await blobs.put(newer), older=anchor.pack)
    if not (whole := await pack(repo, base)):
        return HistoryPacked()
    anchor = Anchor(commit=base, pack=await blobs.put(whole))
    await blobs.bucket.write(name, anchor.model_dump_json().encode())
    return HistoryPacked(pack=anchor.pack)


async def pack(repo: Path, base: str) -> bytes | None:
    """The commits, and the files that the base lacks. Less than one piece of a snapshot."""
    for depth in DEPTHS:
        if len(commits := await _commits(repo, depth, base)) == 1:
            break
        if data := await _pack(repo, base, commits):
            return data
    return None


async def _commits(repo: Path, depth: int, *span: str) -> list[str]:
    # With the boundary, a merge among them has all its parents, and so does not end the log.
    listing = await git_text(repo, "rev-list", f"--max-count={depth}", "--boundary", *span, "--")
    return listing.replace("-", "").split()


async def _pack(repo: Path, base: str, commits: list[str]) -> bytes | None:
    trees = "".join(f"{each}^{{tree}}\n" for each in commits) + f"^{base}^{{tree}}\n"
    objects = await git(repo, "rev-list", "--objects", "--missing=print", "--stdin", stdin=trees.encode())
    if b"\n?" in b"\n" + objects:
        return None
    wanted = "\n".join([*commits, ""]).encode() + objects
    with suppress(TooLarge):
        async with git_stream(repo, "pack-objects", "--stdout", "--threads=1", stdin=wanted) as stream:
            if len(data := await read_piece(stream)) == PIECE_BYTES:
                raise TooLarge
        return data
    return None


class TooLarge(Exception):
    """Ends the packing early."""


async def unpack(repo: Path, base: str, history: Blob, older: Blob | None, blobs: Blobs) -> dict[str, str]:
    """Unpacks it beside a snapshot's objects. Returns the variables under which git, in a checkout, sees it."""
    folder = repo / "objects" / f"history-{history.sha256}"
    async with locked(repo):
        if not holds(folder, base):
            await asyncio.to_thread(remove, folder)
            lay_out(folder, base, bare=True)
            (folder / "held").mkdir()
            for part in filter(None, (history, older)):
                await git(folder, "index-pack", "--stdin", stdin=await blobs.get(part))
            await cut_history(folder)
            note(folder, base)
        ends = {*(repo / "shallow").read_text().split(), *(folder / "shallow").read_text().split()} - {base}
        write_atomically(folder / "ends", "".join(f"{commit}\n" for commit in sorted(ends)).encode())
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(folder / "objects"), "GIT_SHALLOW_FILE": str(folder / "ends")}
