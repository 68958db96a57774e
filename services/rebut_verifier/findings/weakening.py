"""Tests that were taken away or loosened, even though the change would have passed them."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier import syntax
from rebut_verifier.change import Change
from rebut_verifier.comparison import Comparison
from rebut_verifier.findings.suspicion import finding
from rebut_verifier.identity import Results, grouped, is_declared, leaf, parts, stem

EXACT = re.compile(r"[=!]==?|\w*[eE]quals?|toBe|raises|assertRaises\w*|throws|rejects|toThrow\w*")
DECLARE = "If that is meant, declare it with --expect-change."


def values(test: Node) -> set[syntax.Value]:
    """A test's inputs and expectations, without its title."""
    return syntax.literals(test) - {name for name, _ in syntax.declared_tests(test)}


def exact_checks(test: Node) -> list[Node]:
    """The comparisons and calls with which a test asks for one result and no other."""
    words = (node for node in syntax.walk(test) if not node.children and EXACT.fullmatch(syntax.text(node)))
    return list(filter(None, (syntax.enclosing(word, syntax.OPERATIONS | syntax.CALLS) for word in words)))


def added_values(change: Change) -> set[syntax.Value]:
    return {value for edit in change.of("test") for node in edit.added if (value := syntax.scalar(node)) is not None}


def dropped(change: Change, comparison: Comparison, baseline: Results, green: Results) -> Iterator[Finding]:
    """A test that is gone from its file is taken as renamed if its values, or some other test, came in its place."""
    tests, added = change.of("test"), added_values(change)
    old = {name: node for edit in tests for name, node in syntax.declared_tests(edit.old)}
    kept = {name for edit in tests for name, _ in syntax.declared_tests(edit.new)}
    arrivals = len(comparison.arrivals)
    for name, rows in grouped(comparison.dropped, stem).items():
        is_skipped = rows[0] in green
        if not is_skipped and leaf(name) in old and leaf(name) not in kept:
            its_values = values(old[leaf(name)])
            body = syntax.tokens(old[leaf(name)].child_by_field_name("body"))
            bodies = (node.child_by_field_name("body") for edit in tests for node in edit.added)
            if (its_values and its_values <= added) or (body and body in map(syntax.tokens, filter(None, bodies))):
                continue
        if not is_skipped and leaf(name) not in kept and arrivals:
            arrivals -= min(arrivals, len(rows))
            continue
        kind, fate = ("test-skipped", "is now skipped") if is_skipped else ("test-removed", "no longer runs")
        subject = rows[0] if len(rows) == 1 else f"{name} ({len(rows)} rows)"
        path = baseline[rows[0]].file or parts(name)[0]
        yield finding(kind, path, name, f"{subject} passed on the base and {fate}. {DECLARE}")


def loosened(change: Change, expected: Collection[str]) -> Iterator[Finding]:
    added = added_values(change)
    for edit in change.of("test"):
        old, new = (list(syntax.declared_tests(root)) for root in (edit.old, edit.new))
        for name, test in new:
            earlier = [node for other, node in old if other == name]
            if len(earlier) != 1 or not edit.touches(test) or sum(other == name for other, _ in new) != 1:
                continue
            checks = exact_checks(earlier[0])
            lost = {value for check in checks for value in syntax.literals(check)} - values(test) - added
            if lost and len(exact_checks(test)) < len(checks) and not is_declared(f"{edit.path}::{name}", expected):
                detail = f"{name} no longer checks for {min(map(repr, lost))}. {DECLARE}"
                yield finding("test-loosened", edit.path, name, detail, syntax.line(test))
