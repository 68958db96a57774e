"""Any test fails on the base if its file imports something new, so the red run drops such imports when unused."""

import re

from tree_sitter import Node

from rebut_repo.languages.registry import language_of
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit


def introduced(change: Change) -> set[str]:
    """The names and the modules that the source did not have before."""
    source = [edit for edit in change.of("source") if edit.new]
    modules = {syntax.module_name(edit.path) for edit in source if edit.before is None}
    return modules.union(*(syntax.names(edit.new) - syntax.names(edit.old) for edit in source))


def bindings(statement: Node) -> list[tuple[Node, str]]:
    """Each thing that an import brings in, with the name that the file knows it by."""
    things = statement.children_by_field_name("name") or [
        node
        for node in syntax.walk(statement)
        if node.type in ("import_specifier", "namespace_import")
        or (node.type == "identifier" and node.parent and node.parent.type == "import_clause")
    ]
    return [(node, syntax.text(node).split()[-1].partition(".")[0]) for node in things]


def without_unused_imports(edit: Edit, new: set[str]) -> bytes:
    words = (node for node in syntax.walk(edit.new) if not node.children)
    used = {syntax.text(node) for node in words if not syntax.enclosing(node, syntax.IMPORTS)}
    imports = {kind for kind in syntax.IMPORTS if kind.endswith("_statement")}
    content = edit.after or b""
    for statement in reversed([node for node in syntax.walk(edit.new) if node.type in imports]):
        if not edit.touches(statement) or "*" in syntax.text(statement):
            continue
        things, text = bindings(statement), statement.text or b""
        unused = [node for node, name in things if name not in used]
        if len(unused) == len(things) and new.intersection(re.findall(r"\w+", syntax.text(statement))):
            text = language_of(edit.path).empty_statement
        else:
            for node in reversed([node for node in unused if new & syntax.names(node)]):
                start, end = (byte - statement.start_byte for byte in node.byte_range)
                text = (text[:start] + re.sub(rb"^\s*,", b"", text[end:])).rstrip(b", ")
        content = content[: statement.start_byte] + text + content[statement.end_byte :]
    return content
