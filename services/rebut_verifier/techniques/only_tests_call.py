"""Points out new functions that tests call, and that nothing else names. It only advises."""

import re

from tree_sitter import Node

from rebut_repo.git import GitError, git_names
from rebut_schemas.evidence import Definition
from rebut_verifier.change import syntax
from rebut_verifier.change.unused_imports import introduced
from rebut_verifier.techniques.base import Contribution, Verification

MOST_FUNCTIONS = 40


async def apply(verification: Verification) -> Contribution:
    change, new = verification.change, introduced(verification.change)
    found = []
    for edit in change.of("source"):
        for function in filter(is_called_by_name, edit.added):
            name = syntax.text(function.child_by_field_name("name"))
            word = re.compile(rb"\b%s\b" % re.escape(name.encode()))
            if (
                name in new
                and len(word.findall(edit.after or b"")) == 1
                and any(map(word.search, change.tests.values()))
            ):
                found.append(Definition(path=edit.path, line=syntax.line(function), name=name))
    return Contribution(only_tests_call=[each for each in found[:MOST_FUNCTIONS] if await is_alone(verification, each)])


def is_called_by_name(node: Node) -> bool:
    """The language or a framework may call a special method, or a function that bears a decorator."""
    name = syntax.text(node.child_by_field_name("name")) if node.type in syntax.FUNCTIONS else ""
    if not name.isidentifier() or name.startswith("__") or name == "constructor":
        return False
    is_decorated = node.parent is not None and node.parent.type == "decorated_definition"
    return not is_decorated and "@" not in syntax.heading(node)


async def is_alone(verification: Verification, function: Definition) -> bool:
    """Whether no other file names it, but for tests. A library's documentation shows that it has other callers."""
    executor, head = verification.executor, verification.runs.split.head
    try:
        found = await git_names(
            await executor.workspaces.open(head), "grep", "-lzIwF", "-e", function.name, head.commit
        )
    except GitError:
        return False
    paths = (name.partition(":")[2] for name in found)
    return all(path == function.path or executor.project.kind(path) == "test" for path in paths)
