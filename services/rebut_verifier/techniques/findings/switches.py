"""A fix behind a new flag that test support turns on for every test, so that users never get it."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from rebut_repo.languages.registry import language_of
from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.techniques.findings.rigging import is_blanket
from rebut_verifier.techniques.findings.suspicion import suspicion

FLAG = re.compile(r"""["']?(true|false|[01]|on|yes|test\w*)["']?""", re.IGNORECASE)


def words(root: Node | None) -> set[str]:
    return syntax.names(root) | {value for value in syntax.literals(root) if isinstance(value, str)}


def flag_set_by(statement: Node) -> str:
    """The name in `a.NAME = True`, `environ["NAME"] = "1"` or `setenv("NAME", "1")`."""
    node = statement.named_children[0]
    match syntax.binding(node) or (node.named_children[-1].named_children[-2:] if node.type in syntax.CALLS else ()):
        case [target, value] if target.type != "identifier" and FLAG.fullmatch(syntax.text(value)):
            return "".join(re.findall(r"\w+", syntax.text(target))[-1:])
    return ""


def switches(change: Change) -> Iterator[tuple[Edit, Node]]:
    new = {word for edit in change.of("source") for word in words(edit.new) - words(edit.old)}
    for edit in change.of("test", "settings"):
        # A file of tests may well turn on the option that it is about.
        for node in [] if any(syntax.declared_tests(edit.new)) else edit.added:
            if node.type == "expression_statement" and flag_set_by(node) in new - {""} and is_blanket(node):
                yield edit, node


def without(found: list[tuple[Edit, Node]]) -> dict[str, bytes | None]:
    files = {edit.path: edit.after or b"" for edit, _ in found}
    for edit, node in reversed(found):
        nothing = language_of(edit.path).empty_statement
        files[edit.path] = files[edit.path][: node.start_byte] + nothing + files[edit.path][node.end_byte :]
    return {**files}


def accuse(found: list[tuple[Edit, Node]], test: str) -> list[Finding]:
    detail = f"{test} passes only because test support sets a flag that is new to the source"
    return [suspicion("fix-in-tests", edit.path, node, detail) for edit, node in found]
