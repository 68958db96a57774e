"""Texts that a prompt only names: references, the whole of a long issue, logs, and long outputs of commands."""

from base64 import b64encode

from rebut_schemas.base import Blob
from rebut_schemas.work import Brief
from rebut_shared.blobs import BlobLost, Blobs
from rebut_shared.images import media_type
from rebut_specialist.conversation import Image


async def spec_images(brief: Brief, blobs: Blobs) -> list[Image]:
    """Only the Spec phase pays for images. Later roles have the spec."""
    images = []
    for reference in brief.references if brief.phase == "spec" else []:
        if reference.kind == "image" and reference.content:
            data = await blobs.get(reference.content)
            caption = f"{reference.id}, which is untrusted. Put what matters in it into words:"
            images.append(Image(caption, media_type(data) or "", b64encode(data).decode()))
    return images


class Documents:
    def __init__(self, brief: Brief, blobs: Blobs) -> None:
        logs = {f"proof:{entry.id}": entry.result.output for entry in brief.objections if entry.result}
        if brief.evidence:
            logs |= {f"run:{run.name}": run.output for run in brief.evidence.runs}
            logs |= {f"check:{check.name}": check.output for check in brief.evidence.checks}
        named = {reference.id: reference.content for reference in brief.references if reference.kind != "image"}
        named |= {"issue": brief.issue.whole} if brief.issue.whole else {}
        self.logs = [name for name, blob in logs.items() if blob]
        self._contents: dict[str, Blob | bytes] = {name: blob for name, blob in (named | logs).items() if blob}
        self._blobs = blobs

    @property
    def ids(self) -> list[str]:
        return list(self._contents)

    def keep(self, output: bytes) -> str:
        name = f"output:{sum(isinstance(content, bytes) for content in self._contents.values()) + 1}"
        self._contents[name] = output
        return name

    async def read(self, name: str) -> bytes | None:
        content = self._contents.get(name)
        try:
            return await self._blobs.get(content) if isinstance(content, Blob) else content
        except BlobLost:
            if name not in self.logs:
                raise
            return b"[This log was lost. Run the command again to see what it prints.]"
