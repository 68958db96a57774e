"""What tools have in common: paths that stay inside the repository, and output that is bounded."""

from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from rebut_repo.workspaces import Checkout
from rebut_schemas.docstrings import describe_fields
from rebut_shared.errors import RebutError
from rebut_specialist.documents import Documents
from rebut_specialist.tools.encodings import declared_encoding, is_wide
from rebut_specialist.turn.working_copy import WorkingCopy

PAGE_CHARS = 16_000
LINE_CHARS = 2000
MAX_FILE_BYTES = 10_000_000


class ToolError(Exception):
    """A call that cannot be carried out. The message is written for the model."""


class Tool(BaseModel, ABC):
    model_config = ConfigDict(extra="forbid", json_schema_extra=describe_fields, defer_build=True)
    _succeeded: bool = False

    @property
    def succeeded(self) -> bool:
        """Whether it was used, and its caller can do without the output. That never holds for a tool that reads."""
        return self._succeeded

    @abstractmethod
    async def use(self, working_copy: WorkingCopy, documents: Documents) -> str: ...


def _inside(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or "\0" in text or len(text) > 4096:
        raise ValueError("it must stay inside the repository, and start at its root, as in src/app.py")
    return str(path)


RepoPath = Annotated[str, AfterValidator(_inside)]


def locate(checkout: Checkout, path: str) -> Path:
    try:
        return checkout.locate(path)
    except RebutError as error:
        raise ToolError(str(error)) from None


def read_bytes(file: Path) -> bytes:
    if not file.is_file():
        raise ToolError("there is no such file.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ToolError(f"the file is larger than {MAX_FILE_BYTES:,} bytes. Use a command.")
    return file.read_bytes()


async def read_text(checkout: Checkout, file: Path, missing_ok: bool = False) -> tuple[str, str]:
    """The text of a file on disk, and its encoding."""
    content = b"" if missing_ok and not file.exists() else read_bytes(file)
    path = file.relative_to(checkout.path).as_posix()
    if not (converted := await checkout.encoding(path)):
        return decode(content, await declared_encoding(checkout.workspaces, checkout.workspace, path, content))
    try:
        return content.decode(converted), converted
    except UnicodeDecodeError:
        raise ToolError(f"the file is not in {converted}, as .gitattributes says it is.") from None


def decode(content: bytes, declared: str | None) -> tuple[str, str]:
    """The text, and an encoding that gives every byte back: the declared one, or else UTF-8, or else Latin-1."""
    if declared and is_wide(declared) and content.isascii() and b"\0" not in content and content:
        declared = None
    for encoding in filter(None, (declared, "utf-8")):
        with suppress(UnicodeError):
            text = content.decode(encoding)
            if "\0" not in text and (not content or text.encode(encoding) == content):
                return text, encoding
    if b"\0" in content:
        raise ToolError("the file is binary.")
    return content.decode("latin-1"), "latin-1"


def split_lines(text: str) -> list[str]:
    """Splits lines as git does: a form feed ends no line."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def folded_lines(text: str) -> list[str]:
    """The lines of a log or another document, with long ones folded so that a page cuts nothing from them."""
    lines = split_lines(text)
    return [line[start : start + LINE_CHARS] for line in lines for start in range(0, len(line) or 1, LINE_CHARS)]


def page(lines: list[str], first: int = 1, more: str = "Go on with line={}.", count: int = 0) -> str:
    if first > max(len(lines), 1):
        raise ToolError(f"there are only {len(lines)} lines.")
    shown, size = list[str](), 0
    for number, line in enumerate(lines[first - 1 :], first):
        if size > PAGE_CHARS or 0 < count == len(shown):
            shown.append(f"[{len(lines) - number + 1} more lines. {more.format(number)}]")
            break
        shown.append(line if len(line) <= LINE_CHARS else f"{line[:LINE_CHARS]} [line cut]")
        size += len(shown[-1]) + 1
    return "\n".join(shown)
