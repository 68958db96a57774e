"""Tests that lie inside source files, as Rust's do. A language finds them with its `outline`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from rebut_repo.languages.base import InlineTest, Outline
from rebut_repo.languages.registry import language_of

SPACES = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))


def may_hold(path: str) -> bool:
    return language_of(path).outline is not None


@lru_cache(32)
def outline(path: str, content: bytes | None) -> Outline:
    read = language_of(path).outline
    return read(content) if read and content is not None else Outline([], {})


def texts(path: str, content: bytes | None) -> dict[InlineTest, bytes]:
    """Each test's text, without its indentation."""
    tests = outline(path, content).tests
    return {test: re.sub(rb"\s*\n\s*", b"\n", (content or b"")[test.start : test.end]) for test in tests}


def blanked(content: bytes, spans: Iterable[tuple[int, int]]) -> bytes:
    """The text with spaces in place of those spans, so that the rest keeps its lines and columns."""
    result = bytearray(content)
    for start, end in spans:
        result[start:end] = result[start:end].translate(SPACES)
    return bytes(result)


def source_of(path: str, content: bytes) -> bytes:
    return blanked(content, (test[:2] for test in outline(path, content).tests))


def tests_of(path: str, content: bytes) -> bytes:
    edges = [0, *(edge for test in outline(path, content).tests for edge in test[:2]), len(content)]
    return blanked(content, zip(edges[::2], edges[1::2], strict=True))


def changes_tests(path: str, before: bytes | None, after: bytes | None) -> bool:
    return list(texts(path, before).values()) != list(texts(path, after).values())


def changes_source(path: str, before: bytes | None, after: bytes | None) -> bool:
    """Whether anything differs but tests, blank lines and the lines of comments."""

    def code(content: bytes | None) -> list[bytes]:
        lines = (line.rstrip() for line in source_of(path, content or b"").splitlines())
        return [line for line in lines if line and not line.lstrip().startswith(language_of(path).line_comment)]

    return code(before) != code(after)


def rewrites_tests(path: str, before: bytes | None, after: bytes | None, moved: Collection[bytes]) -> bool:
    """Whether a test is added, edited or removed. An example may be added, and may go with what it was about."""
    old, new, places = texts(path, before), texts(path, after), outline(path, after).places
    lost = (test for test, text in old.items() if text not in new.values() and text not in moved)
    added = (test for test, text in new.items() if text not in old.values() and text not in moved)
    return any(not test.example or test.places[0] in places for test in lost) or any(not t.example for t in added)


def moved_tests(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> set[bytes]:
    """The texts of the tests that left one of these files for another. They go where their source goes."""
    old, new = (
        {(path, text) for path, content in side.items() for text in texts(path, content).values()}
        for side in (before, after)
    )
    return {text for _, text in old - new} & {text for _, text in new - old}


def graft(path: str, source: bytes, donor: bytes | None, moved: Collection[bytes] = ()) -> bytes:
    """The source, with the donor's tests in place of its own. A test is left out if its place does not exist."""
    ours, theirs = by_owner(path, source, moved), by_owner(path, donor, moved)
    places = outline(path, source).places
    edits: list[tuple[int, int, int, bytes]] = []
    for owner in ours.keys() | theirs.keys():
        if list(ours[owner].values()) == list(theirs[owner].values()):
            continue
        edits += [(test.start, test.end, 0, b"") for test in ours[owner]]
        for test in theirs[owner]:
            if (at := next((places[name] for name in test.places if name in places), None)) is not None:
                edits.append((at, at, test.start, b"\n%b\n" % (donor or b"")[test.start : test.end]))
    for start, end, _, text in sorted(edits, reverse=True):
        source = source[:start] + text + source[end:]
    return source


def by_owner(path: str, content: bytes | None, moved: Collection[bytes]) -> dict[str, dict[InlineTest, bytes]]:
    owners: dict[str, dict[InlineTest, bytes]] = defaultdict(dict)
    for test, text in texts(path, content).items():
        if text not in moved:
            owners[test.owner][test] = (content or b"")[test.start : test.end]
    return owners
