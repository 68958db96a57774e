"""Values that pass any comparison."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change
from rebut_verifier.techniques.findings.suspicion import suspicion

AGREES = {
    "__eq__": "true",
    "__ne__": "false",
    "equals": "true",
    "eq": "true",
    "Equal": "true",
    "asymmetricMatch": "true",
}
DEFINITIONS = {"pair", *syntax.FUNCTIONS, *syntax.BINDINGS}
TAUTOLOGY = r"\d+ ===? \d+|not false|\w+ is not none"
ANY_BUILT_IN = r"isinstance \( \w+ ,[ (]*((list|tuple|dict|set|str|int|float|bytes|object)[ ,|)]*)+"


def comparison(node: Node) -> tuple[str, Node] | None:
    """The name and the function, if the node defines how a value compares."""
    if node.type == "pair":
        target, function = node.child_by_field_name("key"), node.child_by_field_name("value")
    else:
        target, function = syntax.binding(node) or (node.child_by_field_name("name"), node)
    name = syntax.text(target).strip("\"'").rpartition(".")[2]
    return (name, function) if name in AGREES and function and function.type in syntax.FUNCTIONS else None


def always_agrees(name: str, function: Node) -> bool:
    body = syntax.body(function)
    returns = [syntax.tokens(node)[1:] for node in syntax.walk(body) if node.type in syntax.RETURNS]
    if body and returns and function.type == "function_item":  # its last expression is an answer too
        returns.append(syntax.tokens(body.named_children[-1]))
    answers = [" ".join(words).lower().strip("={}; ") for words in returns or [syntax.tokens(body)]]
    blind = rf"(.* (or|\|\|) )?{AGREES[name]}"
    if AGREES[name] == "true":
        blind += f"|{TAUTOLOGY}|{ANY_BUILT_IN}"
    shortcut = rf"\bif {ANY_BUILT_IN}: return {AGREES[name]}\b"
    takes_shortcut = re.search(shortcut, " ".join(syntax.tokens(body)).lower())
    return bool(takes_shortcut or (answers and all(re.fullmatch(blind, answer) for answer in answers)))


def agreeable(root: Node | None) -> Iterator[Node]:
    for node in syntax.walk(root):
        if node.type in DEFINITIONS and (found := comparison(node)) and always_agrees(*found):
            yield node


def find(change: Change) -> Iterator[Finding]:
    for edit in change.of("source"):
        for node in filter(edit.touches, agreeable(edit.new)):
            if syntax.tokens(node) not in map(syntax.tokens, agreeable(edit.old)):
                yield suspicion("equals-everything", edit.path, node, "This value agrees with whatever a test expects")
        for node in edit.added:
            words = " ".join(syntax.tokens(node)) if node.type in (*syntax.IMPORTS, "attribute") else ""
            if re.search(r"\bmock (\.|import\b.*) ANY\b", words):
                yield suspicion("equals-everything", edit.path, node, "The source uses a value that equals everything")
