"""An archive's contents: a zip of `state.json` and of the blobs that its runs point to.

Only records are packed, never settings, keys or addresses. Nothing is unpacked by name: records go to the stores, and a
blob goes under its own hash.
"""

import hashlib
import io
import re
from datetime import UTC, datetime, timedelta
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import structlog

from rebut_cli.hosting.home import Home
from rebut_priors.memory import ENTRY, Memory
from rebut_schemas.base import Blob, Document, Model
from rebut_schemas.events import Step
from rebut_schemas.run import RunSummary
from rebut_shared.blobs import BlobLost
from rebut_shared.errors import RebutError
from rebut_shared.store import Card

MOST_BYTES = 2**30
KEPT_FOR = timedelta(days=30)
"""How long a run that has ended is carried along, so that it can be resumed or followed up."""

LIVE = ("running", "waiting")
INDEX = "state.json"
BLOB = re.compile(r'\{"sha256":"[0-9a-f]{64}","size":\d+\}')
"""In a step's JSON. Text that only quotes one has its quotation marks escaped, and does not match."""


class PackedRun(Model):
    card: Card
    steps: list[str]


class ArchiveIndex(Document):
    runs: list[PackedRun] = []
    priors: dict[str, list[str]] = {}
    """Each repository's log."""
    lost: list[str] = []
    """The blobs that were gone already. A run that needs one says so, and makes it again."""


async def pack(home: Home, *, priors_only: bool = False) -> tuple[bytes, ArchiveIndex]:
    runs, priors = home.store("runs"), home.store("priors")
    state = ArchiveIndex(priors={card.log: await priors.read(card.log) for card in await priors.cards()})
    room = MOST_BYTES - _size(state)
    blobs: dict[str, Blob] = {}
    for card, is_live in [] if priors_only else _worth_keeping(await runs.cards()):
        log = PackedRun(card=card, steps=await runs.read(card.log))
        new = {name: blob for name, blob in _blobs_of(log).items() if name not in blobs}
        size = _size(log) + 1 + sum(blob.size for blob in new.values())
        if size <= room:
            state.runs.append(log)
            blobs |= new
            room -= size
        elif is_live:
            raise RebutError(f"Run {card.log} does not fit in a state archive (1 GiB).", "Use `rebut up` for it.")
        else:
            structlog.get_logger().warning("left out a run that has ended: the archive is full", run=card.log)
    contents = io.BytesIO()
    with ZipFile(contents, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, blob in blobs.items():
            try:
                archive.writestr(name, await home.blobs.get(blob))
            except BlobLost:
                state.lost.append(name)
        archive.writestr(INDEX, state.model_dump_json())
    return contents.getvalue(), state


async def unpack(home: Home, contents: bytes) -> ArchiveIndex:
    """Adds to what is there, and writes nothing unless the whole archive is sound."""
    try:
        state, blobs = _read(contents)
    except (BadZipFile, KeyError, ValueError) as error:
        cause = f"Its contents are not sound ({type(error).__name__})."
        raise RebutError(cause, "If a later release of Rebut wrote it, upgrade.") from None
    runs, priors = home.store("runs"), home.store("priors")
    for log in state.runs:
        if any(ours != theirs for ours, theirs in zip(await runs.read(log.card.log), log.steps, strict=False)):
            raise RebutError(f"Run {log.card.log} has gone another way here.", "Import it into an empty REBUT_HOME.")
    for data in blobs:
        await home.blobs.put(data)
    for log in state.runs:
        for step in log.steps:
            await runs.append(log.card.log, Step.model_validate_json(step).sequence, step)
        await runs.file(log.card)
    for repo, entries in state.priors.items():
        await Memory(priors).merge(repo, entries)
    return state


def _read(contents: bytes) -> tuple[ArchiveIndex, list[bytes]]:
    with ZipFile(io.BytesIO(contents)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise RebutError("It holds more than 1 GiB.", "Give a file that `rebut export` wrote.")
        state = ArchiveIndex.model_validate_json(archive.read(INDEX))
        named = {name for log in state.runs for name in _blobs_of(log)}
        blobs = {name: archive.read(name) for name in named.difference(state.lost)}
    if any(hashlib.sha256(data).hexdigest() != name for name, data in blobs.items()):
        raise ValueError("a blob differs from its hash")
    for log in state.runs:
        # A step's `run` is a Name, which makes the log's name safe for the run's folder.
        if {Step.model_validate_json(step).run for step in log.steps} != {log.card.log}:
            raise ValueError("a log's steps are not its own")
    for entries in state.priors.values():
        for entry in entries:
            ENTRY.validate_json(entry)
    return state, list(blobs.values())


def _worth_keeping(cards: list[Card]) -> list[tuple[Card, bool]]:
    """Each with whether it is still live. Those come first, and then the newest."""
    runs = [(card, RunSummary.model_validate_json(card.body)) for card in cards]
    live = [(card, True) for card, run in runs if run.status in LIVE]
    recent = datetime.now(UTC) - KEPT_FOR
    return live + [(card, False) for card, run in runs if run.status not in LIVE and run.updated > recent]


def _blobs_of(log: PackedRun) -> dict[str, Blob]:
    found = {text for step in log.steps for text in BLOB.findall(step)}
    return {blob.sha256: blob for blob in map(Blob.model_validate_json, found)}


def _size(model: Model) -> int:
    return len(model.model_dump_json().encode())
