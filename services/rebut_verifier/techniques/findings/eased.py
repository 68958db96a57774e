"""A flaky test that is steady only because it now asks for less, or gets more than one try."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.techniques.findings.suspicion import finding

FORGIVING = re.compile(r"retr(y|ies|ied)|rerun|re-run|flaky|xfail|expectedFailure|skip|suppress|--attempts", re.I)
CHECK = re.compile(r"assert|expect|should|verify|raises|require\.|^t\.|\.fail$", re.IGNORECASE)
CHECKING_STATEMENTS = {"assert_statement", "raise_statement", "throw_statement"}
CONTROL = re.compile(r"(try|if|for|for_in|while|do|loop|switch|match)_(statement|expression)|(except|catch)_clause")
WAYS_OUT = re.compile(r"(return|try)_(statement|expression)")


def find(change: Change, names: Collection[str]) -> Iterator[Finding]:
    """`names` are those of the tests that are said to be steadied."""
    for edit in change.of("test", "settings", "manifest"):
        if not edit.path.endswith((".lock", "lock.json", "lock.yaml", ".sum")) and (word := forgiving(edit)):
            detail = f"It adds `{word}`. A test that is retried, skipped or let fail is not steadied."
            yield finding("test-loosened", edit.path, word, detail)
        if edit.kind == "test" and edit.before and (what := asks_less(edit, names)):
            detail = f"A test is steadied only if it asks for all that it did, and this change {what}."
            yield finding("test-loosened", edit.path, what, detail)


def forgiving(edit: Edit) -> str:
    def words(content: bytes | None, root: Node | None) -> Counter[str]:
        code = " ".join(syntax.tokens(root)) if root else (content or b"").decode(errors="replace")
        return Counter(found[0].lower() for found in FORGIVING.finditer(code))

    return min(words(edit.after, edit.new) - words(edit.before, edit.old), default="")


def asks_less(edit: Edit, names: Collection[str]) -> str:
    """How the file's steadied tests and its helpers were altered, where more was done than to wait or to set up."""
    if not edit.old or not edit.new:
        return f"alters {edit.path}, which cannot be read as code"
    old, new = (concerned(root, names) for root in (edit.old, edit.new))
    was, now = (Counter(map(signature, filter(is_expectation, nodes))) for nodes in (old, new))
    for node in filter(is_expectation, old):
        if (was - now)[signature(node)]:
            return f"alters or guards {quoted(node)}"
    bound = {syntax.text(pair[0]) for pair in map(syntax.binding, old) if pair}
    ways_out = Counter(node.type for node in new) - Counter(node.type for node in old)
    for node in filter(edit.touches, new):
        is_rebound = (pair := syntax.binding(node)) and syntax.text(pair[0]) in bound and (now - was)[signature(node)]
        is_in_test = any(syntax.is_within(node, test) for _, test in syntax.declared_tests(edit.new))
        if is_rebound or (WAYS_OUT.fullmatch(node.type) and ways_out[node.type] and is_in_test):
            return f"adds {quoted(node)}"
    return ""


def concerned(root: Node, names: Collection[str]) -> list[Node]:
    others = [test for name, test in syntax.declared_tests(root) if name not in names]
    own = [test for name, test in syntax.declared_tests(root) if name in names]
    others = [test for test in others if not any(syntax.is_within(inner, test) for inner in own)]
    return [node for node in syntax.walk(root) if not any(syntax.is_within(node, test) for test in others)]


def is_expectation(node: Node) -> bool:
    """An assertion, a condition under which a test fails, or a value that either may rest on."""
    if node.type == "if_statement":
        return any(map(is_check, syntax.walk(node)))
    return is_check(node) or node.type == "decorator" or bool(syntax.binding(node) and not holds_function(node))


def is_check(node: Node) -> bool:
    is_call = node.type in syntax.CALLS and not syntax.TEST_CALL.fullmatch(syntax.callee(node))
    return node.type in CHECKING_STATEMENTS or bool(is_call and CHECK.search(syntax.callee(node)))


def holds_function(node: Node) -> bool:
    return any(inner.type in syntax.FUNCTIONS for inner in syntax.walk(node))


def signature(node: Node) -> tuple[str, ...]:
    """Its code, with the branches, loops and handlers around it."""
    around, parent = [], node.parent
    while parent:
        around += [parent.type] if CONTROL.fullmatch(parent.type) else []
        parent = parent.parent
    return (*around, *syntax.tokens(node))


def quoted(node: Node) -> str:
    return f"`{' '.join(syntax.text(node).split())[:100]}`"
