"""Puts one more test into a test file, after another and laid out like it."""

import re
import textwrap
from pathlib import PurePosixPath

from rebut_repo.languages.registry import language_of
from rebut_schemas.objection import TestProof
from rebut_shared.errors import RebutError

CLOSERS = (b")", b"]", b"}", b"{")
"""A line that starts with one of these goes on with the test above, though it is indented no further."""


def own_name(test: str) -> str:
    return test.rpartition("::")[2].strip()


def mentions(content: bytes, test: str) -> list[int]:
    """The lines that name a test as its heading does: in quotes, or before a parenthesis."""
    name = re.escape(own_name(test).encode(errors="replace"))
    heading = re.compile(rb"""(?<![\w.])%s\s*\(|\(\s*(["'`])%s\1\s*,|^\s*(["'`])%s\2,\s*$|`%s`\s*\(""" % (4 * (name,)))
    return [number for number, line in enumerate(content.splitlines()) if heading.search(line)]


def insert(content: bytes | None, proof: TestProof) -> bytes:
    """The file with the proof's test in it. Every byte of the file stays. Raises RebutError if it has no place."""
    if content is None:
        raise RebutError(f"{proof.path} does not exist.", "For a new file, leave `after` empty.")
    suffix = PurePosixPath(proof.path).suffix
    if not any(suffix in suffixes.split() for suffixes in language_of(proof.path).grammars):
        raise RebutError(f"Rebut cannot tell the tests of {proof.path} apart.", "Give the proof a new file.")
    if len(places := mentions(content, proof.after)) != 1:
        problem = f"{proof.path} has {'several tests' if places else 'no test'} named {own_name(proof.after)!r}."
        raise RebutError(problem, "Name another in `after`.")
    lines = content.splitlines(keepends=True)
    start = places[0]
    if start and re.fullmatch(rb"""\s*["'`].*,\s*""", lines[start]):  # a title on a line of its own
        start -= 1
    indent, end = _indent(lines[start]), start + 1
    for number, line in enumerate(lines[end:], end):
        if not line.strip():
            continue
        if len(_indent(line)) <= len(indent) and not (_indent(line) == indent and line.lstrip().startswith(CLOSERS)):
            break
        end = number + 1
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    before = b"".join(lines[:end])
    gap = (2 if suffix == ".py" and not indent else 1) + (not before.endswith(b"\n"))
    test = _indented(proof.content, indent.decode()).encode(errors="replace").replace(b"\n", newline)
    return before + newline * gap + test + newline + b"".join(lines[end:])


def _indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _indented(test: str, indent: str) -> str:
    """A test that is indented already stays as it is, with any text of several lines in it."""
    test = re.sub(r"\A\s*\n", "", test.replace("\r\n", "\n")).rstrip()
    return test if re.match(rf"{indent}\S", test) else textwrap.indent(textwrap.dedent(test), indent)
