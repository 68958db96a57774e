"""A manifest holds dependencies, which follow the source, and runner settings, which follow the tests."""

import configparser
import io
import json
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import tomli_w

Table = dict[str, Any]
Keys = tuple[str, ...]


def parse_ini(text: str) -> Table:
    parser = configparser.RawConfigParser(strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def write_ini(table: Table) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_dict(table)
    parser.write(text)
    return text.getvalue()


class Format(NamedTuple):
    parse: Callable[[str], Table]
    write: Callable[[Table], str]
    settings: list[Keys]
    """Globs for the keys that lead to runner settings, and to the settings of the usual checks."""


FORMATS = {
    "pyproject.toml": Format(
        tomllib.loads,
        tomli_w.dumps,
        [("tool", name) for name in ("pytest", "coverage", "tox", "ruff", "mypy", "pyright", "pylint")],
    ),
    "setup.cfg": Format(parse_ini, write_ini, [("tool:pytest",), ("coverage:*",), ("tox:*",), ("flake8",), ("mypy*",)]),
    "package.json": Format(
        json.loads,
        lambda table: json.dumps(table, indent=2),
        [(name,) for name in ("jest", "mocha", "ava", "c8", "nyc", "eslintConfig")]
        + [("scripts", name) for name in ("*test*", "*lint*", "*check*")],
    ),
}
INI = Format(parse_ini, write_ini, [])


def parse(path: str, content: bytes | None) -> Table:
    """Empty for a file that is missing or broken: the tool that reads it will say so better."""
    try:
        table = FORMATS.get(PurePosixPath(path).name, INI).parse((content or b"").decode("utf-8-sig"))
    except (ValueError, configparser.Error, RecursionError):
        return {}
    return table if isinstance(table, dict) else {}


def dig(table: Table, *keys: str) -> Table:
    for key in keys:
        table = table[key] if isinstance(table.get(key), dict) else {}
    return table


def strings(table: Table, key: str) -> list[str]:
    found = table.get(key)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []


def split(path: str, content: bytes | None) -> tuple[Table, dict[Keys, Any]]:
    """The manifest without its runner settings, and those."""
    table = parse(path, content)
    return table, dict(take_settings(table, FORMATS.get(PurePosixPath(path).name, INI).settings))


def take_settings(table: Table, places: list[Keys]) -> Iterator[tuple[Keys, Any]]:
    for *parents, glob in places:
        holder = dig(table, *parents)
        for key in [key for key in holder if fnmatchcase(key, glob)]:
            yield (*parents, key), holder.pop(key)
        if parents and not holder:
            table.pop(parents[0], None)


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
    return FORMATS[PurePosixPath(path).name].write(table).encode()
