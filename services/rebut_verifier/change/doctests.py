"""Doctests are tests that live in source files, so the red and hold runs have to move them on their own."""

from collections.abc import Iterator

from tree_sitter import Node

from rebut_repo.languages.registry import language_of
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit

PROMPT = ">>> "
OWNERS = {"function_definition", "class_definition"}


def openings(owner: Node | None, name: str = "") -> Iterator[tuple[str, Node]]:
    """The first statement of a module and of each class and function in it, under its dotted name."""
    body = owner and (owner.child_by_field_name("body") or owner)
    statements = [node for node in body.named_children if node.type != "comment"] if body else []
    if statements:
        yield name, statements[0]
    for node in statements:
        if (inner := node.child_by_field_name("definition") or node).type in OWNERS:
            yield from openings(inner, f"{name}.{syntax.text(inner.child_by_field_name('name'))}")


def examples(root: Node | None) -> dict[str, bytes]:
    docstrings = ((name, node) for name, node in openings(root) if syntax.is_remark(node))
    return {name: node.text or b"" for name, node in docstrings if PROMPT in syntax.text(node)}


def edited(edit: Edit) -> list[str]:
    """The dotted names whose doctests differ between the two sides."""
    old, new = (examples(root) if language_of(edit.path).has_doctests else {} for root in (edit.old, edit.new))
    return [name for name in old | new if old.get(name) != new.get(name)]


def graft(content: bytes, root: Node | None, donor: Node | None) -> bytes:
    """The module, with the donor's doctests in place of its own wherever both define the same name."""
    ours, theirs, shared = examples(root), examples(donor), dict(openings(donor))
    for name, node in reversed(list(openings(root))):
        if name not in shared or ours.get(name) == theirs.get(name):
            continue
        docstring, start = theirs.get(name, b'""'), node.start_byte
        if syntax.is_remark(node):
            content = content[:start] + docstring + content[node.end_byte :]
        else:
            margin = content[content.rfind(b"\n", 0, start) + 1 : start]
            content = content[:start] + docstring + (b"; " if margin.strip() else b"\n" + margin) + content[start:]
    return content
