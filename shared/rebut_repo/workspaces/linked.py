"""The content that a commit only points to: submodules and Git LFS files. It is taken from the clone, never fetched."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from rebut_repo.folders import is_direct, is_plain
from rebut_repo.git import git, git_text, resolve
from rebut_repo.workspaces import packs
from rebut_repo.workspaces.trees import SUBMODULE, Entry, list_tree, read_objects
from rebut_schemas.base import Blob
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError

LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")
MAX_NESTING = 8

Contents = dict[str, list[Blob] | None]
"""By the id of a pointer or of a submodule's commit: a file's bytes or a git pack, or None if the clone lacks it."""


@dataclass
class Collector:
    blobs: Blobs
    cache: Path
    contents: Contents = field(default_factory=dict)
    room: int = packs.SNAPSHOT_BYTES

    async def collect(self, repo: Path, rows: list[packs.TreeRow], depth: int = 0) -> None:
        for row in rows:
            if row.mode == SUBMODULE and row.id not in self.contents:
                self.contents[row.id] = None
                if depth < MAX_NESTING:
                    await self._submodule(repo, row, depth)
        attributes = await read_objects(repo, [row.id for row in rows if row.path.endswith(".gitattributes")], "blob")
        if any(b"filter=lfs" in (content or b"") for content in attributes):
            small = [row.id for row in rows if 100 < row.size < 1024 and row.id not in self.contents]
            store = await common_folder(repo) / "lfs" / "objects"
            for name, content in zip(small, await read_objects(repo, small, "blob"), strict=True):
                if pointer := LFS_POINTER.match(content or b""):
                    digest = pointer[1].decode()
                    self.contents[name] = await self._file(store / digest[:2] / digest[2:4] / digest)

    async def _submodule(self, repo: Path, row: packs.TreeRow, depth: int) -> None:
        common = await common_folder(repo)
        for clone in (common / "modules" / row.path, common.parent / row.path, repo / row.path):
            if ".." in Path(row.path).parts or not is_direct(clone) or not clone.is_dir():
                continue
            with suppress(RebutError):
                rows = await packs.list_whole(clone, await resolve(clone, row.id))
                self.room -= sum(each.size for each in rows)
                if self.room >= 0:
                    record = self.cache / "snapshots" / f"{row.id}.json"
                    self.contents[row.id] = await packs.publish_base(clone, row.id, self.blobs, record)
                    await self.collect(clone, rows, depth + 1)
                return

    async def _file(self, file: Path) -> list[Blob] | None:
        if not is_plain(file) or file.stat().st_size > self.room:
            return None
        self.room -= file.stat().st_size
        with file.open("rb") as opened:
            return [await self.blobs.put(piece) for piece in iter(lambda: opened.read(packs.PIECE_BYTES), b"")]

    async def publish(self) -> Blob | None:
        return await self.blobs.put(TypeAdapter(Contents).dump_json(self.contents)) if self.contents else None


async def common_folder(repo: Path) -> Path:
    return Path(await git_text(repo, "rev-parse", "--path-format=absolute", "--git-common-dir")).resolve()


async def contents_of(workspace: Workspace, blobs: Blobs) -> Contents:
    return TypeAdapter(Contents).validate_json(await blobs.get(workspace.linked)) if workspace.linked else {}


async def lay_in(folder: Path, files: dict[str, Entry], contents: Contents, blobs: Blobs, scratch: Path) -> None:
    """Puts the content that could be had in the place of its pointers, in a checkout of these files."""
    for path, entry in files.items():
        if (pieces := contents.get(entry.id)) is None:
            continue
        if entry.is_file:
            with (folder / path).open("wb") as file:
                for piece in pieces:
                    file.write(await blobs.get(piece))
        elif entry.mode == SUBMODULE:
            repo = scratch / entry.id
            scratch.mkdir(exist_ok=True)
            await packs.receive(repo, Workspace(commit=entry.id, base=entry.id, snapshot=pieces), blobs)
            (repo / "index").unlink(missing_ok=True)
            variables = {"GIT_DIR": str(repo), "GIT_WORK_TREE": str(folder / path)}
            await git(folder / path, "read-tree", "--reset", "-u", entry.id, env=variables)
            await lay_in(folder / path, await list_tree(repo, entry.id), contents, blobs, scratch)
