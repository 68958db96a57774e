"""Tells the old tests in which a change only replaces names."""

from collections.abc import Iterator

from tree_sitter import Node

from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change

Renaming = dict[str, str]
"""Each new name, by the old one."""


def renamed_tests(change: Change) -> Iterator[tuple[str, str, Renaming]]:
    """The file and name of each such test, with what was renamed in it. Its values and its shape are as they were."""
    for edit in change.of("test"):
        old = list(syntax.declared_tests(edit.old))
        for name, test in syntax.declared_tests(edit.new):
            renamings = [renaming(was, test) for its, was in old if its == name]
            if found := next(filter(None, renamings), None):
                yield edit.path, name, found


def renaming(old: Node, new: Node) -> Renaming:
    """Empty unless the two differ, and only in names."""
    before, after = syntax.walk(old), syntax.walk(new)
    if [node.type for node in before] != [node.type for node in after]:
        return {}
    words = [
        (was, now) for was, now in zip(before, after, strict=True) if not was.children or was.type in syntax.STRINGS
    ]
    changed = [(was, now) for was, now in words if was.text != now.text]
    if any(was.type not in syntax.NAMES for was, _ in changed):
        return {}
    return {syntax.text(was): syntax.text(now) for was, now in changed}
