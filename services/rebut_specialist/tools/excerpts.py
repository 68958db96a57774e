"""The code that a turn's prompt holds, so that the role need not spend a call on fetching it. Large things stay out."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import ValidationError

from rebut_repo.git import GitError, git_text
from rebut_schemas.work import TakeTurn
from rebut_shared.wording import clip
from rebut_specialist.documents import Documents
from rebut_specialist.tools.base import ToolError
from rebut_specialist.tools.reading import ReadFile
from rebut_specialist.turn.working_copy import WorkingCopy

DIFF_CHARS = 8000
EXCERPT_CHARS = 6000
"""For all excerpts together."""
SMALL_FILE_CHARS = 3000
MOST_PLACES = 12
OUTLINED_FILES, OUTLINE_CHARS = 2, 2000
STUBS = (".pyi", ".d.ts")

READS_NAMED_CODE = {
    *("draft-spec", "research", "question-spec", "revise-spec", "write-tests", "amend-tests", "challenge-tests"),
    *("implement", "fix", "challenge-code"),
}
WRITES_TESTS = {"draft-spec", "write-tests", "amend-tests"}
PLACE = re.compile(r"(?P<path>.+?)(?::(?P<first>\d{1,7})-(?P<last>\d{1,7}))?")
CODE_WORD = re.compile(r"(?<=`)\w+(?=`)|\b[A-Za-z_]\w*(?=\()|\b[A-Za-z]\w*(?:_|[a-z][A-Z])\w+", re.ASCII)
DEFINES = (
    r"^(?:\s*(?:\w+ )*(?:def|class|function|func|fn|fun|struct|enum|interface|type) +(?:\(.*?\) *)?"
    r"|(?=[A-Z_\d]+ *=))"  # or a constant
    r"\K(?:{})\b(?! +[a-z]+\b(?<!extends|implements|struct|interface))"  # more words would make it prose
)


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
    files, definitions = dict[str, str](), ""
    if request.task in READS_NAMED_CODE:
        present = await working_copy.files()
        unchanged = present.keys() - {change.path for change in changes}
        places = [place for place in _places(request, working_copy) if place["path"] in unchanged]
        files = await _read(places[:MOST_PLACES], working_copy, documents)
    if request.task == "draft-spec" and (words := CODE_WORD.findall(request.brief.issue.text)):
        definitions = await _outlines([word for word in dict.fromkeys(words) if len(word) < 80], working_copy)
    sizes = [f"{change.path} +{change.added} -{change.removed}" for change in changes]
    return Excerpts(sizes, diff, files, definitions)


def _places(request: TakeTurn, working_copy: WorkingCopy) -> Iterator[re.Match[str]]:
    """The lines that the spec's author pointed to, and then the other files that the spec or the issue names."""
    brief = request.brief
    pointed = [place for text in brief.reading if (place := PLACE.fullmatch(text.strip()))]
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


async def _outlines(names: list[str], working_copy: WorkingCopy) -> str:
    """Each name that the most likely source files define, with its line."""

    async def definitions(pattern: str, *paths: str) -> list[list[str]]:
        workspace = working_copy.workspace
        options = ("-zonIP", "--max-count=400", "-e", DEFINES.format(pattern), workspace.commit, "--", *paths)
        try:
            repo = await working_copy.workspaces.open(workspace)
            found = await git_text(repo, "grep", *options, env={"GIT_LITERAL_PATHSPECS": "1"})
        except GitError:  # no line matches
            return []
        rows = (line.removeprefix(f"{workspace.commit}:").split("\0") for line in found.split("\n"))
        return [row for row in rows if len(row) == 3 and working_copy.project.kind(row[0]) == "source"]

    found = await definitions("|".join(names[:MOST_PLACES]))
    likely = Counter(path for path, _, _ in found if not path.endswith(STUBS))
    outlines = []
    for path, _ in likely.most_common(OUTLINED_FILES):
        entries = ", ".join(f"{line} {name}" for _, line, name in await definitions(r"\w+", path))
        outlines.append(f"{path}: {clip(entries, OUTLINE_CHARS)}")
    return "\n".join(outlines)


def _without_headers(diff: str) -> str:
    """Keeps one line for each file, where git writes four."""
    return re.sub(
        r"^(diff --git .*\n)((?:.* mode \d+\n)*)index .*\n(?:--- .*\n\+\+\+ .*\n)?", r"\1\2", diff, flags=re.M
    )
