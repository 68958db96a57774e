"""The encoding that a file declares, or that its repository declares for it."""

import codecs
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from rebut_repo.workspaces.commits import Commits
from rebut_schemas.workspace import Workspace
from rebut_shared.path_patterns import spelt_out

ATTRIBUTES, EDITORCONFIG = ".gitattributes", ".editorconfig"
HEAD_BYTES = 1024
MOST_GLOBS = 100
DECLARATION = re.compile(
    r"""<\?xml\s[^>]*?encoding\s*=\s*["']([-\w.]+)"""
    r"|(?:.*\n)??[ \t\f]*(?:#.*?coding[:=]|.*-\*-.*?coding:)[ \t]*([-\w.]+)",
    re.ASCII,
)
BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def own_encoding(content: bytes) -> str | None:
    """By a byte order mark, an XML declaration, or a coding comment in the first two lines."""
    if marked := next((name for mark, name in BYTE_ORDER_MARKS.items() if content.startswith(mark)), None):
        return marked
    found = DECLARATION.match(content[:HEAD_BYTES].decode("latin-1"))
    name = found and _codec(found[1] or found[2])
    return name if name and not is_wide(name) else None  # or the declaration could not have been read


def is_wide(encoding: str) -> bool:
    return encoding.startswith(("utf-16", "utf-32"))


async def declared_encoding(workspaces: Commits, workspace: Workspace, path: str, content: bytes) -> str | None:
    """Of a file as it is in a commit, or on disk where git does not convert it."""
    folders = PurePosixPath(path).parents
    names = [str(folder / name) for folder in folders for name in (ATTRIBUTES, EDITORCONFIG)]
    files = await workspaces.read_many(workspace, names)
    texts = {name: file.decode("utf-8-sig", errors="replace") for name, file in files.items()}
    settings: dict[str, str] = {}
    for folder in reversed(folders):
        inner = str(PurePosixPath(path).relative_to(folder))
        settings = _editorconfig(texts.get(str(folder / EDITORCONFIG), ""), inner, settings)
        settings |= _attributes(texts.get(str(folder / ATTRIBUTES), ""), inner)
    if settings.get("working-tree-encoding"):
        return "utf-8"
    return own_encoding(content) or _codec(settings.get("encoding") or settings.get("charset", ""))


def _attributes(text: str, path: str) -> dict[str, str]:
    rows = (line.split() for line in text.splitlines() if "encoding" in line)
    words = (word for glob, *attributes in rows if _matches(glob, path) for word in attributes)
    return {word.lstrip("-!").partition("=")[0]: word.partition("=")[2] for word in words}


def _editorconfig(text: str, path: str, outer: Mapping[str, str]) -> dict[str, str]:
    settings, section = dict(outer), ""
    for line in map(str.strip, text.splitlines()):
        key, _, value = (part.strip().lower() for part in line.partition("="))
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif (section, key, value) == ("", "root", "true"):
            settings.pop("charset", None)
        elif key == "charset" and any(_matches(glob, path) for glob in islice(spelt_out(section), MOST_GLOBS)):
            settings[key] = value.replace("utf-8-bom", "utf-8-sig")
    return settings


def _matches(glob: str, path: str) -> bool:
    try:
        return GitIgnoreSpec.from_lines([glob]).match_file(path)
    except ValueError:
        return False


def _codec(name: str) -> str | None:
    try:
        "a".encode(name)  # refuses codecs that are not for text
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
