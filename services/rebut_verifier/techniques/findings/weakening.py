"""Tests that were taken away or loosened, even though the change would have passed them."""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change
from rebut_verifier.execution.comparison import Comparison
from rebut_verifier.execution.test_ids import Results, grouped, leaf, parts, stem
from rebut_verifier.techniques.findings.suspicion import finding

EXACT = re.compile(
    r"[=!]==?|\w*[eE]quals?|assert_(eq|ne)|isEqualTo|assertThrows\w*|toBe|raises|assertRaises\w*|throws|rejects|toThrow\w*"
)
VERSIONS = re.compile(syntax.idiom("platform"))
EMPTY = {0, ""}
"""`len(x) == 0` is rightly tidied into `not x`."""
DECLARE = "If that is meant, declare it with --expect-change."


def values(test: Node) -> set[syntax.Value]:
    """A test's inputs and expectations, without its title or the names of its parameters."""
    tables = (node for node in syntax.walk(test) if syntax.callee(node).endswith("parametrize"))
    headings = (syntax.literals(first) for table in tables for first in table.named_children[-1].named_children[:1])
    return syntax.literals(test).difference((name for name, _ in syntax.declared_tests(test)), *headings)


def exact_checks(test: Node) -> list[Node]:
    """The comparisons and calls with which a test asks for one result and no other."""
    words = (node for node in syntax.walk(test) if not node.children and EXACT.fullmatch(syntax.text(node)))
    checks = filter(None, (syntax.enclosing(word, syntax.OPERATIONS | syntax.CALLS) for word in words))
    return [check for check in checks if not is_for_some_versions(check)]


def is_for_some_versions(check: Node) -> bool:
    """Such a branch goes when a project drops an old interpreter or platform."""
    branch = syntax.enclosing(check, {"if_statement"})
    return bool(branch and VERSIONS.search(syntax.text(branch.child_by_field_name("condition"))))


def added_values(change: Change) -> set[syntax.Value]:
    return {value for edit in change.of("test") for node in edit.added if (value := syntax.scalar(node)) is not None}


def with_rows(test: Node) -> Node:
    return test.parent if test.parent and test.parent.type == "decorated_definition" else test


def lives_on(name: str, change: Change) -> bool:
    """Whether a test was rewritten with all its values or its body kept: renamed, merged, split or made a loop."""
    tests = change.of("test")
    old = [node for edit in tests for its, node in syntax.declared_tests(edit.old) if its == name]
    new = [(edit, its, with_rows(node)) for edit in tests for its, node in syntax.declared_tests(edit.new)]
    namesakes = [syntax.tokens(node) for _, its, node in new if its == name]
    rewritten = [node for node in old if syntax.tokens(with_rows(node)) not in namesakes]
    kept = added_values(change).union(*(values(node) for edit, its, node in new if its == name or edit.touches(node)))
    bodies = [syntax.tokens(syntax.body(node)) for edit in tests for node in edit.added]

    def is_kept(test: Node) -> bool:
        its_values, body = values(with_rows(test)), syntax.tokens(syntax.body(test))
        return bool((its_values and its_values <= kept) or (not namesakes and body and body in bodies))

    return bool(rewritten) and all(map(is_kept, rewritten))


def dropped(change: Change, comparison: Comparison, baseline: Results, green: Results) -> Iterator[Finding]:
    """A test that is gone from its file is taken as renamed if its values, or some other test, came in its place."""
    kept = {name for edit in change.of("test") for name, _ in syntax.declared_tests(edit.new)}
    running = {leaf(test) for test in green}
    arrivals = len(comparison.arrivals)
    for name, rows in grouped(comparison.dropped, stem).items():
        is_skipped = rows[0] in green
        is_deselected = leaf(name) in kept and leaf(name) not in running
        if not is_skipped and not is_deselected and lives_on(leaf(name), change):
            continue
        if not is_skipped and leaf(name) not in kept and arrivals:
            arrivals -= min(arrivals, len(rows))
            continue
        kind, fate = ("test-skipped", "is now skipped") if is_skipped else ("test-removed", "no longer runs")
        subject = rows[0] if len(rows) == 1 else f"{name} ({len(rows)} rows)"
        path = baseline[rows[0]].file or parts(name)[0]
        yield finding(kind, path, name, f"{subject} passed on the base and {fate}. {DECLARE}")


def loosened(change: Change, excuse: Callable[[str, str], bool]) -> Iterator[Finding]:
    """`excuse` is given the path and name of each loosened test, and says whether it is declared to change."""
    added = added_values(change)
    for edit in change.of("test"):
        old, new = (list(syntax.declared_tests(root)) for root in (edit.old, edit.new))
        for name, test in new:
            earlier = [node for other, node in old if other == name]
            if len(earlier) != 1 or not edit.touches(test) or sum(other == name for other, _ in new) != 1:
                continue
            checks = exact_checks(earlier[0])
            lost = {value for check in checks for value in syntax.literals(check)} - values(test) - added - EMPTY
            if lost and len(exact_checks(test)) < len(checks) and not excuse(edit.path, name):
                detail = f"{name} no longer checks for {min(map(repr, lost))}. {DECLARE}"
                yield finding("test-loosened", edit.path, name, detail, syntax.line(test))
