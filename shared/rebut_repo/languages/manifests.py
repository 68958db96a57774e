"""Reads manifests as tables, whatever a project has put in them."""

import configparser
import io
from collections.abc import Callable
from typing import Any

Table = dict[str, Any]


def parse_ini(text: str) -> Table:
    parser = configparser.RawConfigParser(strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def parse_yaml(text: str) -> Table:
    import yaml  # it is slow to load, and few projects need it

    try:
        table: Table = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    return table


def write_ini(table: Table) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_dict(table)
    parser.write(text)
    return text.getvalue()


def parse(parser: Callable[[str], Table], content: bytes | None) -> Table:
    """The table in a file. It is empty if the file is missing or broken: the tool that reads it will say so better."""
    try:
        table = parser((content or b"").decode("utf-8-sig"))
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
