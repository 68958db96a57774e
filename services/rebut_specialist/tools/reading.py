"""Tools that look at the code and at documents. None needs a checkout."""

from collections import defaultdict

from pydantic import Field

from rebut_repo.git import GitError, git_stream
from rebut_specialist.documents import Documents
from rebut_specialist.repo_guide import AGENTS, SKILLS, outline
from rebut_specialist.tools.base import (
    RepoPath,
    Tool,
    ToolError,
    decode,
    folded_lines,
    locate,
    page,
    read_text,
    split_lines,
)
from rebut_specialist.tools.encodings import declared_encoding
from rebut_specialist.turn.working_copy import WorkingCopy

MAX_ENTRIES = 100
MAX_MATCHES = 60
MATCH_CHARS = 240
SEARCH_BYTES = 1_000_000


class ListFiles(Tool):
    """Lists a folder."""

    path: RepoPath = "."
    line: int = Field(1, ge=1)

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        prefix = "" if self.path == "." else f"{self.path}/"
        files = await working_copy.workspaces.files(await working_copy.current())
        paths = [path for path in files if path.startswith(prefix)]
        if not paths:
            raise ToolError("there is no such folder.")
        lines = _by_folder(paths) if len(paths) <= MAX_ENTRIES else outline(paths, prefix.count("/") + 1)
        return page(lines, self.line)


def _by_folder(paths: list[str]) -> list[str]:
    """Names each folder once, with its files indented below it."""
    folders = defaultdict(list)
    for folder, _, name in (path.rpartition("/") for path in paths):
        folders[folder].append(name)
    lines = folders.pop("", [])
    for folder, names in folders.items():
        lines += [f"{folder}/", *(f" {name}" for name in names)]
    return lines


class Search(Tool):
    """Finds lines by a Perl-style regular expression, in a folder, file or glob."""

    pattern: str = Field(pattern=r"^[^\x00]+$", max_length=2000)
    path: RepoPath = "."

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        workspace = await working_copy.current()
        arguments = ("grep", "-InP", "-e", self.pattern, workspace.commit, "--", self.path)
        found = bytearray()
        try:
            async with git_stream(await working_copy.workspaces.open(workspace), *arguments) as output:
                while piece := await output.read(65536):
                    found += piece[: SEARCH_BYTES - len(found)]
        except GitError as error:
            if error.exit_code == 1:
                return "No line matches."
            raise ToolError(error.stderr) from None
        lines = split_lines(working_copy.masks.hide(found.decode(errors="replace")))
        shown = [line.removeprefix(f"{workspace.commit}:")[:MATCH_CHARS] for line in lines[:MAX_MATCHES]]
        return "\n".join(shown + (["[There are more. Narrow the search.]"] if lines[MAX_MATCHES:] else []))


class ReadFile(Tool):
    """Shows `count` lines of a file, from `line` on. Of a long file, read only the part that you need."""

    path: RepoPath
    line: int = Field(1, ge=1)
    count: int = Field(0, ge=0)
    base: bool = False
    """As it was before the change."""

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        text = None
        # A role is guided by the base's conventions, whatever the change under review has made of them.
        is_guide = self.path.rpartition("/")[2] == AGENTS and working_copy.role.writes not in ("source", "anything")
        if self.base or is_guide:
            text = await self._committed(working_copy, working_copy.workspace.base)
        if text is None and not self.base:
            text = await self._current(working_copy)
        if text is None:
            raise ToolError("there is no such file.")
        lines = split_lines(working_copy.masks.hide(text.removeprefix("\ufeff")))
        return page([f"{number}\t{line}" for number, line in enumerate(lines, 1)], self.line, count=self.count)

    async def _committed(self, working_copy: WorkingCopy, commit: str) -> str | None:
        workspaces, workspace = working_copy.workspaces, working_copy.workspace
        if (content := await workspaces.read(workspace, self.path, commit)) is None:
            return None
        return decode(content, await declared_encoding(workspaces, workspace, self.path, content))[0]

    async def _current(self, working_copy: WorkingCopy) -> str | None:
        if not working_copy.on_disk:
            files = await working_copy.files()
            if self.path in files and files[self.path].is_file:
                return await self._committed(working_copy, working_copy.workspace.commit)
            if not any(f"{self.path}/".startswith(f"{path}/") for path in files):  # nor is it behind a link
                return None
        checkout = await working_copy.checkout()
        return (await read_text(checkout, locate(checkout, self.path)))[0]


class ReadDiff(Tool):
    """Shows what has changed since the base commit."""

    path: RepoPath = "."
    line: int = Field(1, ge=1)

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        diff = await working_copy.workspaces.diff(await working_copy.current(), self.path)
        lines = split_lines(working_copy.masks.hide(diff.decode(errors="replace")))
        return page(lines, self.line) or "Nothing has changed."


class ReadDocument(Tool):
    """Shows a reference, a log or a long output, by its id."""

    id: str
    line: int = Field(1, ge=1)

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        content = await documents.read(self.id)
        if content is None:
            raise ToolError(f"that cannot be read. These can: {', '.join(documents.ids) or 'none'}.")
        return page(folded_lines(working_copy.masks.hide(content.decode("utf-8-sig", errors="replace"))), self.line)


class LoadSkill(Tool):
    """Shows a skill, or a file that it refers to."""

    name: str
    file: RepoPath = "."
    line: int = Field(1, ge=1)

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        skills = working_copy.guide.skills
        if self.name not in skills:
            raise ToolError(f"there is no such skill. There are: {', '.join(skills)}.")
        if self.file in (".", "SKILL.md"):
            return page(split_lines(skills[self.name].body), self.line)
        file = ReadFile(path=f"{SKILLS}/{self.name}/{self.file}", line=self.line, base=True)
        return await file.use(working_copy, documents)
