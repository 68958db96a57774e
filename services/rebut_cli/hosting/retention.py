"""Which runs keep their blobs and stored results, locally and in a cluster. Their steps always stay, as the record."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from rebut_schemas.run import RunSummary
from rebut_shared.blobs import Bucket
from rebut_shared.store import Store

# Read from the text, so that a blob in a field that only a later release knows is kept too.
REFERENCE = re.compile(r'"(?:sha256|id)":"([a-z0-9-]+)"')
RECORD = re.compile(r'"(?:diff|output|log|text|evidence|content|whole)":\{"sha256":"(\w+)"')
"""The blobs that a person reads, as opposed to those from which work is checked out."""
INDEX = re.compile(r'"linked":\{"sha256":"(\w+)"')


@dataclass
class Retained:
    runs: dict[str, RunSummary] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)

    def __contains__(self, name: str) -> bool:
        return name.partition(".")[0] in self.names

    async def add_references(self, text: str, blobs: Bucket) -> None:
        indexes = set(INDEX.findall(text)) - self.names
        self.names.update(REFERENCE.findall(text))
        for index in indexes:
            self.names.update(REFERENCE.findall((await blobs.read(index) or b"").decode(errors="replace")))


async def retained(
    store: Store, blobs: Bucket, since: datetime, driven: Collection[str] = (), records: bool = False
) -> Retained:
    """All that belongs to a run that is unfinished, or that did anything `since`. A young run may share an old blob.

    With `records`, older runs keep their diffs, logs and texts.
    """
    kept = Retained()
    for card in await store.cards():
        run = RunSummary.model_validate_json(card.body)
        if run.status in ("running", "waiting") or run.updated >= since or run.run in driven:
            kept.runs[run.run] = run
            for step in await store.read(run.run):
                await kept.add_references(step, blobs)
        elif records:
            kept.names.update(name for step in await store.read(run.run) for name in RECORD.findall(step))
    return kept
