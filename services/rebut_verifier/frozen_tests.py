"""Tells which frozen tests an amendment has altered. To add a test, or what a new test needs, alters none."""

from collections.abc import Iterator

from tree_sitter import Node

from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit


def altered(change: Change) -> list[str]:
    """Names each altered test as `path::name`, and a file by its path if something around its tests was altered."""
    edits = [edit for edit in change.of("test", "settings") if edit.before]
    return sorted({name for edit in edits for name in _altered_in(edit)})


def _altered_in(edit: Edit) -> Iterator[str]:
    if not edit.old:  # data, or a language that cannot be read
        yield edit.path
        return
    tests = list(syntax.declared_tests(edit.old))
    kept = [syntax.tokens(node) for _, node in syntax.declared_tests(edit.new)]
    changed = [(name, node) for name, node in tests if syntax.tokens(node) not in kept]
    yield from (f"{edit.path}::{name}" for name, _ in changed)
    is_deleted_with_its_tests = tests and edit.after is None
    if not is_deleted_with_its_tests and not _keeps_the_rest(edit, [node for _, node in changed]):
        yield edit.path


def _keeps_the_rest(edit: Edit, altered_tests: list[Node]) -> bool:
    """Whether every helper is as it was, and nothing else was taken away."""
    rest = [node for node in syntax.walk(edit.old) if not any(syntax.is_within(node, test) for test in altered_tests)]
    tests = [node for _, node in syntax.declared_tests(edit.old)]
    functions = [syntax.tokens(node) for node in syntax.walk(edit.new) if node.type in syntax.FUNCTIONS]
    for node in rest:
        is_helper = node.type in syntax.FUNCTIONS and not any(syntax.is_within(test, node) for test in tests)
        if is_helper and syntax.tokens(node) not in functions:
            return False
    remaining = iter(syntax.tokens(edit.new))
    return all(syntax.text(node) in remaining for node in rest if not node.children)
