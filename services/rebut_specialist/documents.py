"""Texts that a prompt only names: references, the whole of a long issue, logs, and long outputs of commands."""

from rebut_schemas.base import Blob
from rebut_schemas.work import Brief
from rebut_shared.blobs import BlobLost, Blobs


class Documents:
    def __init__(self, brief: Brief, blobs: Blobs) -> None:
        logs = {f"proof:{entry.id}": entry.result.output for entry in brief.objections if entry.result}
        if brief.evidence:
            logs |= {f"run:{run.name}": run.output for run in brief.evidence.runs}
            logs |= {f"check:{check.name}": check.output for check in brief.evidence.checks}
        named = {reference.id: reference.content for reference in brief.references}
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
