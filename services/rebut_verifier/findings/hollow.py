"""Tests that go from fail to pass for a reason that has nothing to do with behaviour."""

from collections.abc import Iterator

from rebut_schemas.evidence import Finding
from rebut_verifier import syntax
from rebut_verifier.change import Change
from rebut_verifier.findings.suspicion import finding
from rebut_verifier.identity import leaf

INTROSPECTION = {"getsource", "getsourcelines", "co_code", "co_names", "co_varnames"}


def find(change: Change, fail_to_pass: list[str]) -> Iterator[Finding]:
    if not fail_to_pass:
        return
    product = change.of("source", "manifest", "docs")
    if product and all(edit.new and syntax.shape(edit.old) == syntax.shape(edit.new) for edit in product):
        detail = "Only comments, docstrings or layout changed, so the new tests must be reading the source's text."
        yield finding("hollow-proof", product[0].path, "inert", detail)
        return
    readers = {
        name: (edit.path, syntax.line(test))
        for edit in change.of("test")
        for name, test in syntax.declared_tests(edit.new)
        if syntax.names(test) & INTROSPECTION
    }
    if all(leaf(test) in readers for test in fail_to_pass):
        path, line = readers[leaf(fail_to_pass[0])]
        detail = "Every test that goes from fail to pass looks at how the code is written, not at what it does."
        yield finding("hollow-proof", path, "introspection", detail, line)
