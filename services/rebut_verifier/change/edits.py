"""A change, file by file, with the text on both sides."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import PurePosixPath

from tree_sitter import Node

from rebut_repo.languages.registry import language_of
from rebut_repo.project import Kind, inline_tests
from rebut_repo.project.file_kinds import TEST_MODULE
from rebut_verifier.change import syntax

MAX_BYTES = 2_000_000
"""Larger files are run like any other, but not read for findings or mutated."""
MAX_DEPTH = 500
"""Nor is code that is nested more deeply, since reading it takes quadratic time."""


def parse(path: str, content: bytes) -> Node | None:
    """The file's syntax tree. None if its language is not read, or it is nested too deeply."""
    root = syntax.parse(path, content)
    level = [root] if root else []
    for depth in range(MAX_DEPTH):
        level = [child for node in level if node.descendant_count > MAX_DEPTH - depth for child in node.named_children]
    return None if level else root


@dataclass(frozen=True)
class Edit:
    path: str
    kind: Kind
    before: bytes | None
    """None where the file does not exist."""
    after: bytes | None
    whole: "Edit | None" = None
    """The file's own edit, if this is only its source or only the tests inside it, with the rest blanked."""

    @cached_property
    def readable(self) -> bool:
        sides = (self.before or b"", self.after or b"")
        return all(len(side) <= MAX_BYTES and b"\0" not in side[:8000] for side in sides)

    @cached_property
    def old(self) -> Node | None:
        return parse(self.path, self.before) if self.before and self.readable else None

    @cached_property
    def new(self) -> Node | None:
        return parse(self.path, self.after) if self.after and self.readable else None

    @cached_property
    def hunks(self) -> list[tuple[range, range]]:
        """The lines that were replaced, and those that replace them, counted from 0."""
        if not self.readable:
            return []
        old, new = ([line.rstrip() for line in (side or b"").split(b"\n")] for side in (self.before, self.after))
        steps = SequenceMatcher(None, old, new).get_opcodes()
        return [
            (range(a, b), range(c, d))
            for tag, a, b, c, d in steps
            if tag != "equal" and (not self.whole or any(old[a:b] + new[c:d]))
        ]

    @cached_property
    def added_lines(self) -> set[int]:
        return {index + 1 for _, lines in self.hunks for index in lines}

    @cached_property
    def added(self) -> list[Node]:
        """The code that starts on an added line."""
        return [node for node in syntax.walk(self.new)[1:] if syntax.line(node) in self.added_lines]

    def parts(self) -> "list[Edit]":
        """The edit of a source file that holds tests, as one edit of source and one of tests, or either."""
        path, sides = self.path, (self.before, self.after)
        if self.kind != "source" or not self.readable or not any(inline_tests.texts(path, side) for side in sides):
            return [self]

        def part(kind: Kind, view: Callable[[str, bytes], bytes]) -> Edit:
            return Edit(
                path, kind, self.before and view(path, self.before), self.after and view(path, self.after), self
            )

        source, tests = part("source", inline_tests.source_of), part("test", inline_tests.tests_of)
        if not inline_tests.changes_tests(path, *sides):
            return [source]
        return [source, tests] if inline_tests.changes_source(path, *sides) else [tests]

    def with_tests(self, source: bytes) -> bytes:
        """The whole file, for another version of this edit's new source."""
        return inline_tests.graft(self.path, source, self.whole.after) if self.whole else source

    def touches(self, node: Node) -> bool:
        return not self.added_lines.isdisjoint(range(syntax.line(node), node.end_point[0] + 2))


@dataclass(frozen=True)
class Change:
    edits: list[Edit]
    tests: dict[str, bytes]
    """Every test file at the head, changed or not, and the tests inside changed source files."""

    def of(self, *kinds: str) -> list[Edit]:
        return [edit for edit in self.edits if edit.kind in kinds]


def count_tests(path: str, content: bytes) -> int:
    """How many tests a file declares. One in a language that is not read, or that does not parse, counts as one."""
    root = parse(path, content) if len(content) <= MAX_BYTES else None
    if not root or root.has_error:
        return 1
    # Where tests are calls, any function may make one, so the file's name has to be believed.
    is_named = "test_call" in language_of(path).idioms and TEST_MODULE.match(PurePosixPath(path).name)
    has_calls = any(node.type in syntax.CALLS for node in syntax.walk(root))
    return len(list(syntax.declared_tests(root))) or int(bool(is_named) and has_calls)
