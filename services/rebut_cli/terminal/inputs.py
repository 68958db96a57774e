"""What people type and the files that they name, checked before anything starts."""

import asyncio
import re
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pydantic import ValidationError

from rebut_cli.settings import Flags
from rebut_repo.git import GitError, git_text
from rebut_schemas.api import NewAttachment
from rebut_schemas.budget import Budget
from rebut_shared.errors import RebutError
from rebut_shared.images import media_type
from rebut_shared.settings import explain
from rebut_shared.wording import clip

MOST_BYTES = 5 * 2**20


@contextmanager
def checking(what: str, next_step: str = "") -> Iterator[None]:
    """Turns a failed validation into an error for the person who gave `what`."""
    try:
        yield
    except ValidationError as error:
        raise RebutError(f"{what} is not valid: {explain(error)}.", next_step) from None


def is_address(words: str) -> bool:
    return bool(re.fullmatch(r"https?://\S+", words))


def tidy(words: str) -> str:
    return words.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()


def read_text(file: str) -> str:
    """`-` is standard input."""
    return _as_text(_read(file), file)


def read_attachment(file: str) -> NewAttachment:
    name, data = Path(file).name.lstrip(" -") or "input", _read(file)
    if media_type(data):
        return NewAttachment(name=name, image=b64encode(data))
    return NewAttachment(name=name, text=_as_text(data, file))


def _name(file: str) -> str:
    return "standard input" if file == "-" else file


def _read(file: str) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).expanduser().open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise RebutError(f"Cannot read {_name(file)}: {error.strerror}.") from error
    if len(data) > MOST_BYTES:
        raise RebutError(
            f"Cannot take {_name(file)}: it is over {MOST_BYTES >> 20} MiB.", "Give the part that matters."
        )
    return data


def _as_text(data: bytes, file: str) -> str:
    try:
        words = data.decode()
    except UnicodeDecodeError:
        words = "\0"
    if "\0" in words:  # as in UTF-16
        raise RebutError(f"Cannot read {_name(file)}: it is not UTF-8 text.", "Save it as UTF-8.")
    return tidy(words)


def words_from(text: str | None, file: str | None, what: str) -> str:
    """The argument or the file, whichever was given."""
    if (text is None) == (file is None):
        problem = "is missing" if text is None else "is given twice"
        raise RebutError(f"The {what} {problem}.", "Give it either as an argument or with --file.")
    words = read_text(file or "-") if text in (None, "-") else tidy(text or "")
    if not words:
        raise RebutError(f"The {what} is empty.", "Say in a sentence or more what you want.")
    return words


def title_of(issue: str) -> str:
    first = next((words for row in issue.split("\n") if (words := row.lstrip("# ").strip()).strip("-")), issue)
    return clip(first, 120)


def location(repo: str) -> str:
    """One name for a repository, from wherever in it the command is given, since priors are kept under that name."""
    if is_address(repo):
        return repo.rstrip("/").removesuffix(".git")
    if re.match(r"(ssh|git)://|[\w.-]+@[\w.-]+:", repo):
        raise RebutError(f"{repo} is not a web address.", "Give the repository's https:// address, or a clone of it.")
    folder = Path(repo).expanduser().resolve()
    try:
        return asyncio.run(git_text(folder, "rev-parse", "--show-toplevel"))
    except GitError:  # it may be bare, or be a folder on the server's machine
        return str(folder)


def budget(dollars: float | None, tokens: int | None, minutes: float | None) -> Budget:
    with checking("The budget"):
        return Budget(dollars=dollars, tokens=tokens, seconds=minutes and minutes * 60)


def flags(model: str | None, challenger_model: str | None, sandbox: str | None, record: Path | None = None) -> Flags:
    """With absolute paths, so that the run can be resumed from another folder."""
    given = {
        "model": model and _anchored(model),
        "challenger_model": challenger_model and _anchored(challenger_model),
        "sandbox": sandbox,
        "record": record and str(record.expanduser().absolute()),
    }
    return {name: value for name, value in given.items() if value}


def _anchored(spec: str) -> str:
    engine, _, path = spec.partition(":")
    is_file = engine in ("replay", "command") and Path(path).expanduser().is_file()
    return f"{engine}:{Path(path).expanduser().absolute()}" if is_file else spec
