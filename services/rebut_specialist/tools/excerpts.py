"""The code that a turn's prompt holds, so that the role need not spend a call on fetching it. Large things stay out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import ValidationError

from rebut_schemas.work import TakeTurn
from rebut_specialist.documents import Documents
from rebut_specialist.tools import definitions
from rebut_specialist.tools.base import ToolError
from rebut_specialist.tools.reading import ReadFile
from rebut_specialist.turn.working_copy import WorkingCopy

DIFF_CHARS = 8000
EXCERPT_CHARS = 6000
"""For all excerpts together."""
SMALL_FILE_CHARS = 3000
MOST_PLACES = 12

READS_NAMED_CODE = {
    *("draft-spec", "research", "question-spec", "revise-spec", "write-tests", "amend-tests", "challenge-tests"),
    *("implement", "fix", "challenge-code"),
}
WRITES_TESTS = {"draft-spec", "write-tests", "amend-tests"}
PLACE = re.compile(r"(?P<path>.+?)(?::(?P<first>\d{1,7})-(?P<last>\d{1,7}))?")


@dataclass(frozen=True)
class Excerpts:
    changed: list[str] = field(default_factory=list)
    """Each file of the diff, with its size."""
    diff: str = ""
    """Empty if it is too large."""
    files: dict[str, str] = field(default_factory=dict)
    definitions: str = ""
    """Before there is a spec, outlines of the files that define the issue's names."""


async def gather(request: TakeTurn, working_copy: WorkingCopy, documents: Documents) -> Excerpts:
    workspaces, workspace = working_copy.workspaces, request.workspace
    changes = await workspaces.changes(workspace) if workspace.commit != workspace.base else []
    diff = ""
    if changes and sum(change.added + change.removed for change in changes) < DIFF_CHARS:
        # Whoever hunts for faults needs more of the code around each edit.
        for context in (12, 3) if request.task in ("challenge-code", "fix") else (3,):
            whole = _without_headers((await workspaces.diff(workspace, context=context)).decode(errors="replace"))
            if len(whole) <= DIFF_CHARS:
                diff = whole
                break
    names = definitions.names_in(request.brief.issue.text) if request.task == "draft-spec" else []
    files, outlines = dict[str, str](), await definitions.outlines(names, working_copy)
    if request.task in READS_NAMED_CODE:
        present = await working_copy.files()
        unchanged = present.keys() - {change.path for change in changes}
        pointed = [*request.brief.reading, *(place for outline in outlines for place in outline.places(names))]
        places = [place for place in _places(pointed, request, working_copy) if place["path"] in unchanged]
        files = await _read(places[:MOST_PLACES], working_copy, documents)
    sizes = [f"{change.path} +{change.added} -{change.removed}" for change in changes]
    return Excerpts(sizes, diff, files, "\n".join(map(str, outlines)))


def _places(lines: list[str], request: TakeTurn, working_copy: WorkingCopy) -> Iterator[re.Match[str]]:
    """The lines that were pointed to, and then the other files that the spec or the issue names."""
    brief = request.brief
    pointed = [place for text in lines if (place := PLACE.fullmatch(text.strip()))]
    named = brief.spec.paths if brief.spec else re.findall(r"[\w./-]+\.\w+", brief.issue.text)
    rest = [path for path in dict.fromkeys(named) if all(place["path"] != path for place in pointed)]
    for place in [*pointed, *filter(None, map(PLACE.fullmatch, rest))]:
        if request.task in WRITES_TESTS or working_copy.project.kind(place["path"]) != "test":
            yield place


async def _read(places: list[re.Match[str]], working_copy: WorkingCopy, documents: Documents) -> dict[str, str]:
    texts, room = dict[str, str](), EXCERPT_CHARS
    for place in places:
        first = int(place["first"] or 1)
        count = int(place["last"]) - first + 1 if place["last"] else 0
        with suppress(ToolError, ValidationError):  # a binary file, or lines that do not exist
            reading = ReadFile(path=place["path"], line=first, count=count, base=True)
            text = await reading.use(working_copy, documents)
            if len(text) <= (room if count else min(room, SMALL_FILE_CHARS)):
                texts[place[0]], room = text, room - len(text)
    return texts


def _without_headers(diff: str) -> str:
    """Keeps one line for each file, where git writes four."""
    return re.sub(
        r"^(diff --git .*\n)((?:.* mode \d+\n)*)index .*\n(?:--- .*\n\+\+\+ .*\n)?", r"\1\2", diff, flags=re.M
    )
