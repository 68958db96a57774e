"""Publishes a repository's base so that it shares the blobs of an earlier one."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rebut_repo.git import GitError, git
from rebut_repo.workspaces import packs
from rebut_schemas.base import Blob
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import BlobLost, Blobs

SHARED_BYTES = 256 * 1024
"""A smaller snapshot is not worth a second pack."""
MOST_OVERLAYS = 500


class Layers(BaseModel):
    """The last commit of a repository that was packed whole, and what each later base added to it."""

    commit: str
    pieces: list[Blob]
    overlays: dict[str, list[Blob]] = {}

    @property
    def is_outgrown(self) -> bool:
        """Whether the overlays together have cost as much as a new whole would."""
        spent = SHARED_BYTES + sum(piece.size for overlay in self.overlays.values() for piece in overlay)
        return spent > sum(piece.size for piece in self.pieces) or len(self.overlays) >= MOST_OVERLAYS


async def publish(repo: Path, base: str, repository: str, blobs: Blobs) -> Workspace:
    """The base's workspace. The layers are noted beside the blobs, so that every replica finds it."""
    name = f"layers-{repository}"
    with suppress(ValidationError, BlobLost, GitError):  # there is none, or its blobs or its commit are gone
        layers = Layers.model_validate_json(await blobs.bucket.read(name) or b"")
        if base == layers.commit or base in layers.overlays or not layers.is_outgrown:
            workspace = await _overlay(repo, base, layers, blobs)
            await blobs.bucket.write(name, layers.model_dump_json().encode())
            return workspace
    layers = Layers(commit=base, pieces=await packs.publish_objects(repo, await packs.objects_of(repo, base), blobs))
    await blobs.bucket.write(name, layers.model_dump_json().encode())
    return Workspace(commit=base, base=base, snapshot=layers.pieces)


async def _overlay(repo: Path, base: str, layers: Layers, blobs: Blobs) -> Workspace:
    for piece in [*layers.pieces, *layers.overlays.get(base, [])]:
        await blobs.get(piece)
    workspace = Workspace(commit=base, base=base, snapshot=layers.pieces)
    if base == layers.commit:
        return workspace
    if base not in layers.overlays:
        shared = await packs.objects_of(repo, layers.commit)
        own = {name: row for name, row in (await packs.objects_of(repo, base)).items() if name not in shared}
        layers.overlays[base] = await packs.publish_objects(repo, own, blobs)
    workspace.overlay = layers.overlays[base]
    workspace.foreign = bool(await git(repo, "rev-list", "--max-count=1", layers.commit, f"^{base}", "--"))
    return workspace
