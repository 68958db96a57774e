"""Tools that change files. An edit leaves every other byte as it was."""

import re
from pathlib import Path

from pydantic import Field

from rebut_shared.masking import ANY_MASK
from rebut_specialist.documents import Documents
from rebut_specialist.tools.base import RepoPath, Tool, ToolError, locate, read_text
from rebut_specialist.tools.encodings import is_wide, own_encoding
from rebut_specialist.turn.masks import MAKE_ONE_UP
from rebut_specialist.turn.working_copy import WorkingCopy, ignored_notice

NEWLINE = re.compile(r"\r?\n")


class Writing(Tool):
    path: RepoPath

    async def report(self, done: str, working_copy: WorkingCopy, file: Path) -> str:
        path = file.relative_to((await working_copy.checkout()).path).as_posix()
        ignored = await working_copy.newly_ignored([path])
        self._succeeded = not ignored
        return f"{done} {ignored_notice(ignored)}".rstrip()


class WriteFile(Writing):
    """Creates a file, or replaces the whole of one."""

    content: str

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        file = await _writable(working_copy, self.path)
        old, encoding = await read_text(await working_copy.checkout(), file, missing_ok=True)
        content = await _unmasked(working_copy, self.content, old)
        file.parent.mkdir(parents=True, exist_ok=True)
        _write(file, old, _with_newlines_of(old, content), encoding)
        return await self.report("Written.", working_copy, file)


class EditFile(Writing):
    """Replaces `old`, which must stand exactly once in the file, with `new`."""

    old: str = Field(min_length=1)
    new: str

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        file = await _writable(working_copy, self.path)
        text, encoding = await read_text(await working_copy.checkout(), file)
        old = working_copy.masks.reveal(self.old)
        matches = list(re.finditer(NEWLINE.pattern.join(map(re.escape, NEWLINE.split(old))), text))
        if not matches:
            raise ToolError("`old` is not in the file. Copy it exactly, with its indentation and without line numbers.")
        if len(matches) > 1:
            raise ToolError(f"`old` stands {len(matches)} times in the file. Give more of the lines around it.")
        start, end = matches[0].span()
        new = _with_newlines_of(text[start:] + text, await _unmasked(working_copy, self.new, text))
        _write(file, text, text[:start] + new + text[end:], encoding)
        return await self.report("Edited.", working_copy, file)


class DeleteFile(Writing):
    """Deletes a file."""

    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str:
        await _writable(working_copy, self.path)
        ((await working_copy.checkout()).path / self.path).unlink()  # a link itself, and not what it points to
        self._succeeded = True
        return "Deleted."


async def _writable(working_copy: WorkingCopy, path: str) -> Path:
    checkout = await working_copy.checkout()
    file = locate(checkout, path)
    path = file.relative_to(checkout.path).as_posix()
    if path in working_copy.lent:
        raise ToolError("that is an objection's proof, which stays as it is.")
    if (
        working_copy.role.writes == "nothing"
        and path in await working_copy.files()
        and working_copy.project.kind(path) != "test"
    ):
        raise ToolError("your role may only add files and edit tests, to try a proof.")
    if reason := working_copy.forbids(path):
        raise ToolError(reason)
    return file


async def _unmasked(working_copy: WorkingCopy, text: str, old: str) -> str:
    masks = working_copy.masks
    if ANY_MASK.search(text) and (mark := await masks.unwritable(text, old, await working_copy.current())):
        raise ToolError(f"{mark} is only a mask, for a secret that no file here holds. {MAKE_ONE_UP}")
    return masks.reveal(text)


def _with_newlines_of(model: str, text: str) -> str:
    first = NEWLINE.search(model)
    return NEWLINE.sub(first[0], text) if first else text


def _write(file: Path, old: str, text: str, encoding: str) -> None:
    """Keeps the file's encoding and its byte order mark, unless the new text declares another."""
    before, after = (own_encoding(each.encode(errors="replace")) for each in (old, text))
    if old.startswith("\ufeff"):
        text = "\ufeff" + text.removeprefix("\ufeff")
    elif after != before and not is_wide(encoding):
        encoding = after or "utf-8"
        text = text.removeprefix("\ufeff")
    try:
        file.write_bytes(text.encode(encoding))
    except UnicodeEncodeError as error:
        raise ToolError(f"the file's encoding cannot hold {text[error.start]!a}. Use an escape.") from None
