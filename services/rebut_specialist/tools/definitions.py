"""Where the code defines the names that an issue uses."""

import re
from collections import Counter
from dataclasses import dataclass

from rebut_repo.git import GitError, git_text
from rebut_shared.wording import clip
from rebut_specialist.turn.working_copy import WorkingCopy

MOST_NAMES = 12
OUTLINED_FILES, OUTLINE_CHARS = 2, 2000
LAST_LINES = 60
"""How long the last definition of a file is taken to be."""
STUBS = (".pyi", ".d.ts")
CODE_WORD = re.compile(r"(?<=`)\w+(?=`)|\b[A-Za-z_]\w*(?=\()|\b[A-Za-z]\w*(?:_|[a-z][A-Z])\w+", re.ASCII)
DEFINES = (
    r"^(?:\s*(?:\w+ )*(?:def|class|function|func|fn|fun|struct|enum|interface|type) +(?:\(.*?\) *)?"
    r"|(?=[A-Z_\d]+ *=))"  # or a constant
    r"(?P<name>{})\b(?! +[a-z]+\b(?<!extends)(?<!implements)(?<!struct)(?<!interface))"  # more words make it prose
)
ANY = re.compile(DEFINES.format(r"\w+"))


@dataclass(frozen=True)
class Symbol:
    path: str
    line: int
    name: str
    heading: str
    """The whole of its first line."""

    @property
    def depth(self) -> int:
        return len(self.heading) - len(self.heading.lstrip())


@dataclass(frozen=True)
class FileOutline:
    """The definitions of one file, in their order."""

    definitions: list[Symbol]

    def __str__(self) -> str:
        entries = ", ".join(f"{each.line} {each.name}" for each in self.definitions)
        return f"{self.definitions[0].path}: {clip(entries, OUTLINE_CHARS)}"

    def places(self, names: list[str]) -> list[str]:
        """The lines of the outermost definitions of these names, and of those that they extend, as `path:10-40`."""
        top = min(each.depth for each in self.definitions)
        outermost = [each for each in self.definitions if each.depth == top]
        ends = [*(each.line - 1 for each in outermost[1:]), self.definitions[-1].line + LAST_LINES]
        headings = " ".join(each.heading for each in outermost if each.name in names)
        wanted = {*names, *re.findall(r"\w+", headings)}
        spans = zip(outermost, ends, strict=True)
        return [f"{each.path}:{each.line}-{end}" for each, end in spans if each.name in wanted]


def names_in(text: str) -> list[str]:
    return [word for word in dict.fromkeys(CODE_WORD.findall(text)) if len(word) < 80][:MOST_NAMES]


async def outlines(names: list[str], working_copy: WorkingCopy) -> list[FileOutline]:
    """Of the source files that define most of the names."""
    found = await _search("|".join(names), working_copy) if names else []
    likely = Counter(each.path for each in found if not each.path.endswith(STUBS)).most_common(OUTLINED_FILES)
    return [FileOutline(inside) for path, _ in likely if (inside := await _search(r"\w+", working_copy, path))]


async def _search(pattern: str, working_copy: WorkingCopy, *paths: str) -> list[Symbol]:
    workspace = working_copy.workspace
    options = ("-znIP", "--max-count=400", "-e", DEFINES.format(pattern), workspace.commit, "--", *paths)
    try:
        repo = await working_copy.workspaces.open(workspace)
        found = await git_text(repo, "grep", *options, env={"GIT_LITERAL_PATHSPECS": "1"})
    except GitError:  # no line matches
        return []
    rows = (line.removeprefix(f"{workspace.commit}:").split("\0") for line in found.split("\n"))
    rows = (row for row in rows if len(row) == 3 and working_copy.project.kind(row[0]) == "source")
    return [Symbol(path, int(line), it["name"], text) for path, line, text in rows if (it := ANY.match(text))]
