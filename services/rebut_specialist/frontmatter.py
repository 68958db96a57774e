"""Markdown that starts with YAML between two `---` lines, as roles and skills do."""

import re
from io import BytesIO, TextIOWrapper
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from rebut_shared.errors import RebutError
from rebut_shared.settings import explain

MAX_BYTES = 100_000
FRONT_MATTER = re.compile(r"(---[ \t]*\n.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
"""The opening line is YAML too, and with it YAML's line numbers are the file's."""

T = TypeVar("T", bound=BaseModel)


def parse(kind: type[T], path: str, content: bytes, **defaults: str) -> T:
    """Reads a file as a `kind`: the front matter's keys are its fields, and the Markdown is its `body`."""
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
        parts = FRONT_MATTER.match(TextIOWrapper(BytesIO(content), encoding="utf-8-sig").read())
        if not parts or not isinstance(fields := yaml.safe_load(parts[1]), dict):
            raise ValueError("it must start with YAML keys between two `---` lines")
        return kind.model_validate(defaults | fields | {"body": parts[2].strip()})
    except yaml.MarkedYAMLError as error:
        where = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise RebutError(
            f"Cannot use {path}: its YAML is broken{where} ({error.problem}).",
            "Put a value that holds `: ` in quotes, or mend it otherwise, and commit it.",
        ) from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else " ".join(str(error).split())
        raise RebutError(f"Cannot use {path}: {cause}.", "Mend the file, save it as UTF-8 and commit it.") from None
