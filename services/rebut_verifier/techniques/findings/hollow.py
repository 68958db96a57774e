"""Tests that go from fail to pass for a reason that has nothing to do with behaviour."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change
from rebut_verifier.change.unused_imports import introduced
from rebut_verifier.execution.test_ids import leaf
from rebut_verifier.techniques.findings.suspicion import finding

INTROSPECTION = {"getsource", "getsourcelines", "co_code", "co_names", "co_varnames"}
EXPECTS_FAILURE = re.compile(r"should_panic|\bexpected\s*=")
READER = re.compile(syntax.idiom("file_reader"))


def reads_source(test: Node, change: Change) -> bool:
    paths = [f"/{edit.path}" for edit in change.of("source") if edit.new]
    named = (f"/{value.lstrip('./')}" for value in syntax.literals(test) if isinstance(value, str))
    is_named = any(name in paths for name in named) or re.search(r"\w\.__file__\)\.read", syntax.text(test))
    return bool(syntax.names(test) & INTROSPECTION or (is_named and any(map(READER.fullmatch, syntax.names(test)))))


def asks_nothing(test: Node, change: Change) -> bool:
    """A test that only calls new functions passes with any stub."""
    nodes = syntax.walk(syntax.body(test) or test.child_by_field_name("arguments"))
    called = {re.split(r"\.|::", syntax.callee(node))[-1] for node in nodes if node.type in syntax.CALLS}
    checks = [node for node in nodes if node.type in ("assert_statement", "raise_statement", "throw_statement")]
    is_idle = all(syntax.constant(node.named_children[0]) is not None for node in checks if node.named_children)
    is_check = re.search("assert|expect|check", " ".join(called), re.IGNORECASE)
    is_check = is_check or EXPECTS_FAILURE.search(syntax.heading(test))
    return bool(called) and is_idle and not is_check and called <= new_functions(change)


def new_functions(change: Change) -> set[str]:
    nodes = (node for edit in change.of("source") for node in edit.added if node.type in syntax.FUNCTIONS)
    return {syntax.text(node.child_by_field_name("name")) for node in nodes} & introduced(change)


def find(change: Change, fail_to_pass: list[str]) -> Iterator[Finding]:
    if not fail_to_pass:
        return
    product = change.of("source", "manifest", "docs")
    if product and all(edit.new and syntax.shape(edit.old) == syntax.shape(edit.new) for edit in product):
        detail = "Only comments, docstrings or layout changed, so the new tests must be reading the source's text."
        yield finding("hollow-proof", product[0].path, "inert", detail)
        return
    tests = {name: (edit, test) for edit in change.of("test") for name, test in syntax.declared_tests(edit.new)}
    if not all(leaf(test) in tests for test in fail_to_pass):
        return
    proof = [tests[leaf(test)] for test in fail_to_pass]
    if all(reads_source(test, change) or asks_nothing(test, change) for _, test in proof):
        edit, test = proof[0]
        fault = "reads the code's text" if reads_source(test, change) else "calls new code and asserts nothing"
        detail = f"No test that goes from fail to pass checks what the code does. This one {fault}."
        yield finding("hollow-proof", edit.path, "introspection", detail, syntax.line(test))
