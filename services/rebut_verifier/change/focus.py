"""The tests of a changed file that can fare differently, where nothing else in the file has changed."""

import re
from collections import Counter

from tree_sitter import Node

from rebut_repo.languages.base import Focus
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit


def focus(change: Change) -> Focus:
    found = {edit.path: altered_tests(edit) for edit in change.of("test") if edit.path.endswith(".py")}
    return {path: sorted(names) for path, names in found.items() if names}


def altered_tests(edit: Edit) -> set[str]:
    """The names of the tests that are new, edited or gone. Empty if any other can be affected, or none is left."""
    if not (edit.old and edit.new) or edit.old.has_error or edit.new.has_error:
        return set()
    (old, old_rest), (new, new_rest) = taken_apart(edit.old), taken_apart(edit.new)
    names, declared = {name for name, *_ in old ^ new}, Counter(name for name, *_ in new)
    words = Counter(re.findall(r"\w+", syntax.text(edit.new)))
    is_used = any(words[name] != declared[name] for name in names)
    return names if old_rest == new_rest and new - old and not is_used else set()


def taken_apart(root: Node) -> tuple[set[tuple[str, ...]], list[str]]:
    """Each test as its name, text and classes, and the file's other lines."""
    tests, lines = set(), dict(enumerate(syntax.text(root).split("\n"), root.start_point[0]))
    for name, node in syntax.declared_tests(root):
        if not syntax.enclosing(node, syntax.FUNCTIONS):
            whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
            own = [lines.pop(row, "") for row in range(whole.start_point[0], whole.end_point[0] + 1)]
            tests.add((name, "\n".join(own).rstrip(), *syntax.owners(node)))
    return tests, [line for line in lines.values() if line.strip()]
