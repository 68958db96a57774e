"""Tests that go from fail to pass for a reason that has nothing to do with behaviour."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier import syntax
from rebut_verifier.change import Change
from rebut_verifier.comparison import Comparison
from rebut_verifier.findings.suspicion import finding, suspicion


def introduced(change: Change) -> set[str]:
    """The names and the modules that the source did not have before."""
    source = [edit for edit in change.of("source") if edit.new]
    files = [PurePosixPath(edit.path) for edit in source if edit.before is None]
    modules = {file.parent.name if file.stem in ("__init__", "index") else file.stem for file in files}
    return modules.union(*(syntax.names(edit.new) - syntax.names(edit.old) for edit in source))


def idle_imports(change: Change) -> list[tuple[str, Node]]:
    """The tests' imports of something new, if none of those is ever used."""
    new, idle = introduced(change), []
    for edit in change.of("test"):
        uses = (node for node in syntax.walk(edit.new) if not node.children)
        used = {syntax.text(node) for node in uses if not syntax.enclosing(node, syntax.IMPORTS)}
        for node in syntax.walk(edit.new):
            if node.type in syntax.IMPORTS and edit.touches(node) and new & set(re.findall(r"\w+", syntax.text(node))):
                earlier = {
                    name for old in syntax.walk(edit.old) if old.type in syntax.IMPORTS for name in syntax.names(old)
                }
                bound = syntax.names(node) - earlier
                if not bound or bound & used or "*" in syntax.text(node):
                    return []
                idle.append((edit.path, node))
    return idle


def find(change: Change, comparison: Comparison) -> Iterator[Finding]:
    if not comparison.fail_to_pass:
        return
    product = change.of("source", "manifest", "docs")
    if product and all(edit.new and syntax.shape(edit.old) == syntax.shape(edit.new) for edit in product):
        detail = "Only comments, docstrings or layout changed, so the new tests must be reading the source's text."
        yield finding("hollow-proof", product[0].path, "inert", detail)
    if comparison.fail_to_pass == comparison.unloadable_before:
        for path, node in idle_imports(change)[:1]:
            yield suspicion(
                "hollow-proof", path, node, "The tests fail on the base only for an import that they never use"
            )
