"""The statements to which changed lines belong. Coverage is asked about those, whatever the language's tool counts."""

import re

from tree_sitter import Node

from rebut_repo.languages.registry import language_of
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit

BLOCKS, CLAUSES = syntax.node_types("block"), syntax.node_types("clause")
NEVER_RUN = re.compile(syntax.idiom("never_run"))
WORD = re.compile(rb"""[\w"'`\x80-\xff]""")


def statement_of(node: Node | None) -> Node | None:
    """The innermost one around a node. None for a remark, and for what is not meant to run in a test."""
    found = None
    while node and node.parent:
        if syntax.is_remark(node) or node.type in syntax.ANNOTATIONS:
            return None
        if (node.parent.type in BLOCKS and node.is_named and node.type not in BLOCKS) or node.type in CLAUSES:
            first_line = (node.text or b"")[:300].partition(b"\n")[0].decode(errors="replace").rstrip()
            if NEVER_RUN.match(first_line):
                return None
            found = found or node
        node = node.parent
    return found


def changed_statements(edit: Edit) -> dict[int, Node]:
    """By changed line, the statement of its first word."""
    if not edit.new:
        return {}
    rows = (edit.after or b"").split(b"\n")
    words = ((line, WORD.search(rows[line - 1])) for line in sorted(edit.added_lines))
    spans = {line: ((line - 1, word.start()), (line - 1, word.end())) for line, word in words if word}
    found = {line: statement_of(edit.new.descendant_for_point_range(*span)) for line, span in spans.items()}
    return {line: statement for line, statement in found.items() if statement}


def watched(edits: list[Edit]) -> dict[str, list[int]]:
    """By file, the lines on which the changed statements start."""
    measurable = (edit for edit in edits if language_of(edit.path).meter and edit.path.isprintable())
    lines = {edit.path: sorted(set(map(syntax.line, changed_statements(edit).values()))) for edit in measurable}
    return {path: its for path, its in lines.items() if its}
