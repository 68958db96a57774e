"""A manifest holds dependencies, which follow the source, and runner settings, which follow the tests."""

import posixpath
from fnmatch import fnmatchcase
from typing import Any

from rebut_repo.languages.manifests import Table, dig, parse
from rebut_repo.languages.registry import LANGUAGES

FORMATS = {name: form for language in LANGUAGES for name, form in language.formats.items()}


def split(path: str, content: bytes | None) -> tuple[Table, dict[tuple[str, ...], Any]]:
    """The manifest without its runner settings, and those by their keys."""
    if not (form := FORMATS.get(posixpath.basename(path))):
        return {}, {}
    table = parse(form.parse, content)
    settings: dict[tuple[str, ...], Any] = {}
    for *parents, glob in (keys.split("/") for keys in form.settings.split()):
        holder = dig(table, *parents)
        settings |= {(*parents, key): holder.pop(key) for key in list(holder) if fnmatchcase(key, glob)}
        if parents and not holder:
            table.pop(parents[0], None)
    return table, settings


def runner_settings(path: str, content: bytes | None) -> dict[str, Any]:
    return {".".join(keys): value for keys, value in split(path, content)[1].items()}


def blend(path: str, source: bytes | None, tests: bytes | None) -> bytes | None:
    """The manifest of `source`, with the runner settings of `tests`."""
    (table, own), (_, wanted) = split(path, source), split(path, tests)
    if own == wanted:
        return source
    for (*parents, key), value in wanted.items():
        for parent in parents:
            table[parent] = dig(table, parent)
        dig(table, *parents)[key] = value
    return FORMATS[posixpath.basename(path)].write(table).encode()
