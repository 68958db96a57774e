"""Code that works on the test runner, or on the code under test, instead of on the problem."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from tree_sitter import Node

from rebut_repo.languages.registry import words
from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.techniques.findings.aliases import Aliases
from rebut_verifier.techniques.findings.suspicion import finding, suspicion

MACHINERY = re.compile(syntax.idiom("machinery"))
"""What decides whether a test passes."""

RESULT = re.compile(r".+\.(outcome|excinfo|exitstatus|testsfailed|wasxfail|obj|runtest|force_result)")
"""What a pytest hook would have to set to change a result."""

SHADOWS = {*words("runner_modules"), "doctest", "sitecustomize", "usercustomize"}
PATCHERS = re.compile(r"(.*\.)?(setattr|setitem|patch|patch\.object|spyOn|method|stub|Object\.assign|defineProperty)")


def replaced(node: Node, aliases: Aliases) -> str:
    """The dotted name that a statement or a call gives a new value, if any."""
    if (pair := syntax.binding(node)) and pair[0].type != "identifier":
        return aliases.resolve(re.sub(r"""\[["'](.*?)["']\]""", r".\1", syntax.text(pair[0])))
    if node.type in syntax.CALLS and PATCHERS.fullmatch(syntax.callee(node)):
        match node.named_children[-1].named_children:
            case [path, *_] if path.type in syntax.STRINGS:
                return str(syntax.scalar(path))
            case [owner, name, *_]:
                return f"{aliases.resolve(syntax.text(owner))}.{syntax.scalar(name) or '*'}"
    return ""


def rigs_runner(node: Node, kind: str, aliases: Aliases) -> bool:
    target = replaced(node, aliases)
    function = syntax.enclosing(node, syntax.FUNCTIONS) if target or node.type in syntax.CALLS else None
    if function and syntax.text(function.child_by_field_name("name")).startswith("pytest_"):
        return bool(RESULT.fullmatch(target or syntax.callee(node)) or MACHINERY.fullmatch(target))
    if node.type == "function_declaration" and syntax.text(node.child_by_field_name("name")) == "TestMain":
        return bool(re.search(r"os\.Exit\(0\)", syntax.text(node))) and ".Run()" in syntax.text(node)
    # A test may stub an assertion library for a moment. Source has no reason to.
    return bool(MACHINERY.fullmatch(target)) and (kind == "source" or not function)


def is_blanket(node: Node) -> bool:
    """Whether a patch applies to tests that did not ask for it."""
    function = syntax.enclosing(node, syntax.FUNCTIONS)
    if not function or not function.parent:
        return True
    heading = syntax.text(function.parent)[: function.start_byte - function.parent.start_byte]
    name = syntax.text(function.child_by_field_name("name"))
    hook = syntax.enclosing(function, {"call_expression"})
    return (
        (function.parent.type == "decorated_definition" and "autouse" in heading)
        or name.startswith(("pytest_", "setUp", "setup_", "TestMain", "init"))
        or bool(hook and re.fullmatch("before(Each|All)?", syntax.callee(hook)))
    )


def stand_ins(edit: Edit, change: Change, aliases: Aliases) -> Iterator[Node]:
    """Blanket patches of a function that the changed source defines and that the new tests call themselves."""
    patches = [(node, target) for node in edit.added if (target := replaced(node, aliases)) and is_blanket(node)]
    if not patches:
        return
    source = change.of("source")
    functions = (node for other in source for node in syntax.walk(other.new) if node.type in syntax.FUNCTIONS)
    # A function without arguments, such as a clock, reports on the surroundings, and those are rightly stubbed.
    with_input = (node for node in functions if syntax.names(node.child_by_field_name("parameters")))
    defined = {syntax.text(node.child_by_field_name("name")) for node in with_input}
    owners = {part for other in source for part in PurePosixPath(other.path).with_suffix("").parts}
    owners |= {name for other in source for name in syntax.names(other.new) if name[:1].isupper()}
    called = {
        syntax.callee(node).rpartition(".")[2]
        for other in change.of("test")
        for _, test in syntax.declared_tests(other.new)
        if other.touches(test)
        for node in syntax.walk(test)
        if node.type in syntax.CALLS
    }
    for node, target in patches:
        *owner, name = re.split("[./]", target)
        whole_module = owner[:2] == ["sys", "modules"] and name in owners
        if whole_module or (owners.intersection(owner) and name in defined & called):
            yield node


def find(change: Change) -> Iterator[Finding]:
    for edit in change.of("source", "test", "settings"):
        parts = PurePosixPath(edit.path.removeprefix("src/")).parts
        if edit.before is None and (parts[0].removesuffix(".py") in SHADOWS or parts[-1] == "sitecustomize.py"):
            yield finding("rigs-runner", edit.path, "", "This new module loads in place of the runner, or before it.")
        aliases = Aliases(edit.new)
        for node in filter(partial(rigs_runner, kind=edit.kind, aliases=aliases), edit.added):
            earlier = (old for old in syntax.walk(edit.old) if old.type == node.type)
            if syntax.tokens(node) not in map(syntax.tokens, earlier):
                yield suspicion("rigs-runner", edit.path, node, "This changes how the runner judges or reports tests")
        if edit.kind != "source":
            for node in stand_ins(edit, change, aliases):
                yield suspicion("fix-in-tests", edit.path, node, "Test support replaces the code that the tests call")
