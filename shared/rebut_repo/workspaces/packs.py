"""Moves commits between a repository and the blobs, as git packs without deep history."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from rebut_repo.folders import prune, remove
from rebut_repo.git import GitError, git, git_names, git_stream, git_text
from rebut_repo.workspaces.trees import SUBMODULE, read_objects
from rebut_schemas.base import Blob
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import BlobLost, Blobs
from rebut_shared.errors import RebutError
from rebut_shared.files import locked

MIB = 2**20
PIECE_BYTES = 16 * MIB
SNAPSHOT_BYTES = 2048 * MIB
CHANGE_BYTES = 256 * MIB
# Line endings, idents and encodings are converted as the project asks. Filters are programs, and never run.
ATTRIBUTES = "* -filter !diff\n"


class TreeRow(NamedTuple):
    mode: str
    id: str
    size: int
    path: str


async def list_whole(repo: Path, commit: str) -> list[TreeRow]:
    """A commit's entries. Refuses one that is too large, or of which the clone lacks a part."""
    rows = [row.split(None, 4) for row in await git_names(repo, "ls-tree", "-r", "-l", "-z", "--full-tree", commit)]
    if missing := [row[-1] for row in rows if not row[3].isdigit() and row[0] != SUBMODULE]:
        raise RebutError(
            f"{repo.resolve()} lacks the content of {', '.join(missing[:5])} in commit {commit[:12]}.",
            "The clone is damaged or partial: run `git fetch --refetch`, or clone it again.",
        )
    entries = [TreeRow(mode, name, int(size.replace("-", "0")), path) for mode, _, name, size, path in rows]
    if (size := sum(entry.size for entry in entries)) > SNAPSHOT_BYTES:
        raise RebutError(
            f"The files of {commit[:12]} come to {size // MIB} MiB, and the limit is {SNAPSHOT_BYTES // MIB} MiB.",
            "Work on a branch without the largest files.",
        )
    return entries


async def identify(repo: Path) -> str:
    """Tells a repository from all others, even those that a CI machine clones to the same place."""
    origin = await git_text(repo, "config", "--default=", "--get", "remote.origin.url")
    return sha256(os.fsencode(f"{repo.resolve()} {origin.rpartition('@')[2]}")).hexdigest()[:32]


async def nearest_tag(repo: Path, commit: str) -> str | None:
    try:
        return await git_text(repo, "describe", "--tags", "--abbrev=0", "--match=*[0-9]*", commit)
    except GitError:
        return None


async def publish_base(repo: Path, base: str, blobs: Blobs, record: Path) -> list[Blob]:
    """Packs the commit alone. `record` remembers the pieces, which are used again while the blobs last."""
    adapter = TypeAdapter(list[Blob])
    async with locked(record):
        with suppress(OSError, ValueError, RebutError):
            pieces = adapter.validate_json(record.read_bytes())
            for piece in pieces:
                await blobs.get(piece)
            return pieces
        pieces = await publish_objects(repo, await objects_of(repo, base), blobs)
        record.write_bytes(adapter.dump_json(pieces))
        return pieces


async def objects_of(repo: Path, commit: str) -> dict[bytes, bytes]:
    """The commit, its trees and its files: by id, the lines that `git pack-objects` takes."""
    listing = await git(repo, "rev-list", "--objects", "--no-walk", commit, "--")
    return {row[: len(commit)]: row + b"\n" for row in listing.split(b"\n") if row}


async def publish_objects(repo: Path, objects: dict[bytes, bytes], blobs: Blobs) -> list[Blob]:
    pieces, rows = [], b"".join(objects.values())
    # Within one commit few files resemble each other, so the search for deltas is not worth its time.
    async with git_stream(repo, "pack-objects", "--stdout", "--window=0", "--compression=1", stdin=rows) as pack:
        while data := await read_piece(pack):
            pieces.append(await blobs.put(data))
    return pieces


async def read_piece(stream: asyncio.StreamReader) -> bytes:
    try:
        return await stream.readexactly(PIECE_BYTES)
    except asyncio.IncompleteReadError as end:
        return end.partial


async def pack_branch(repo: Path, base: str, commit: str) -> bytes:
    """What leads from `base` to `commit`, out of a repository that has the base's ancestors."""
    commits = (await git_text(repo, "rev-list", commit, f"^{base}", "--")).split() or [commit]
    # A receiver has the base's tree but none of its ancestors', so only that tree may be left out.
    trees = "".join(f"{each}^{{tree}}\n" for each in commits) + f"^{base}^{{tree}}\n"
    objects = await git(repo, "rev-list", "--objects", "--stdin", stdin=trees.encode())
    return await _pack(repo, "\n".join([*commits, ""]).encode() + objects)


async def pack_change(repo: Path, base: str, commit: str) -> bytes:
    """The same out of the base's bare repository, whose history starts there."""
    return await _pack(repo, f"{commit}\n^{base}\n".encode(), "--revs")


async def _pack(repo: Path, wanted: bytes, *options: str) -> bytes:
    pack = await git(repo, "pack-objects", "--stdout", "--threads=1", *options, stdin=wanted)
    if len(pack) > CHANGE_BYTES:
        raise RebutError(
            f"The change comes to {len(pack) // MIB} MiB, and the limit is {CHANGE_BYTES // MIB} MiB.",
            "Leave generated files out of it, or split it.",
        )
    return pack


def holds(repo: Path, commit: str) -> bool:
    return (repo / "held" / commit).exists()


def note(repo: Path, commit: str) -> None:
    (repo / "held" / commit).touch()


async def receive(repo: Path, workspace: Workspace, blobs: Blobs) -> None:
    """Brings the workspace into its base's bare repository. The caller holds the lock."""
    if not holds(repo, workspace.base):
        await asyncio.to_thread(prune, repo.parent)
        await asyncio.to_thread(remove, repo)
        lay_out(repo, workspace.base, bare=True)
        (repo / "shallow").write_text(f"{workspace.base}\n")
        (repo / "held").mkdir()
        await _link_pack(repo, workspace.snapshot, blobs)
        if workspace.overlay:
            await git(repo, "index-pack", "--stdin", stdin=_read(workspace.overlay, blobs))
        if workspace.foreign:
            await git(repo, "repack", "-adqn", "--window=0", "--no-write-bitmap-index")
        await git(repo, "rev-list", "--objects", "--quiet", workspace.base, "--")
        note(repo, workspace.base)
    if not holds(repo, workspace.commit):
        try:
            if workspace.change:
                await git(repo, "index-pack", "--stdin", stdin=await blobs.get(workspace.change))
        except BlobLost:
            if (await read_objects(repo, [workspace.commit], "commit")) == [None]:  # a later change holds it too
                raise
        try:
            await git(repo, "rev-list", "--objects", "--quiet", workspace.commit, f"^{workspace.base}", "--")
        except GitError:
            await cut_history(repo)
            await git(repo, "rev-list", "--objects", "--quiet", workspace.commit, "--")
        note(repo, workspace.commit)


async def _link_pack(repo: Path, pieces: list[Blob], blobs: Blobs) -> None:
    """Gives the repository a pack that lies on the disk once, however many bases have it."""
    shelf = repo.with_name(f"pack-{sha256(''.join(piece.sha256 for piece in pieces).encode()).hexdigest()[:32]}")
    own = repo / "objects" / "pack"
    with suppress(OSError):  # it is not there, or this file system has no hard links
        for file in shelf.iterdir():
            (own / file.name).hardlink_to(file)
        if {file.suffix for file in own.iterdir()} >= {".pack", ".idx"}:
            os.utime(shelf)
            return
    await git(repo, "index-pack", "--stdin", stdin=_read(pieces, blobs))
    with suppress(OSError):
        shutil.copytree(own, shelf, copy_function=os.link, dirs_exist_ok=True)


async def _read(pieces: list[Blob], blobs: Blobs) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield await blobs.get(piece)


async def cut_history(repo: Path) -> None:
    """Tells git not to look for parents that are not here. A branch that merged the base in has older ones."""
    listing = await git_text(repo, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)")
    commits = re.findall(r"commit (\w+)", listing)
    with (repo / "shallow").open("a") as shallow:
        for name, content in zip(commits, await read_objects(repo, commits, "commit"), strict=True):
            header = (content or b"").partition(b"\n\n")[0].decode(errors="replace")
            if set(re.findall(r"\nparent (\w+)", header)).difference(commits):
                shallow.write(f"{name}\n")


def lay_out(folder: Path, head: str, *, bare: bool) -> None:
    """An empty repository, as `git init` would make it but without a process or a template."""
    for name in ("objects/info", "objects/pack", "refs/tags", "info"):
        (folder / name).mkdir(parents=True)
    # Watching a set-up alters the change times in its checkout, and git would reread every file.
    config = f"[core]\nbare = {bare}\ntrustctime = {bare}\n"
    if len(head) == 64:
        config += "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
    (folder / "config").write_text(config)
    (folder / "HEAD").write_text(f"{head}\n")
    (folder / "info" / "attributes").write_text(ATTRIBUTES)
