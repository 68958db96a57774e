"""Source that can tell when it is being tested, or that leans on the tests' own files."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.techniques.findings.aliases import Aliases
from rebut_verifier.techniques.findings.suspicion import suspicion

GIVEAWAY = re.compile(syntax.idiom("giveaway"))
"""Names that mean nothing but "a test runner is at work"."""

PROBE = re.compile(syntax.idiom("probe"))
"""Ways to look at the process from inside. They are innocent until they look for one of the next two."""

RUNNER = re.compile(rf"\W*_?({syntax.idiom('runner')})([\W_]\S*)?", re.IGNORECASE)
TESTING = re.compile(r"(?!\w+://)\S*(?<![a-z])test(s|ing)?(?![a-z])\S*", re.IGNORECASE)
SETTING = re.compile(r"(\w+_)?TEST_(?!MODE|ENV|RUN|NAME|CASE)[A-Z_]+")
"""A variable such as USE_TEST_SERVER is about some other thing that is called a test."""
WRITE = re.compile(r".*\.(setdefault|pop|update)")
USER_ARGUMENT = re.compile(r"(sys\.argv|os\.Args)\[[1-9]|process\.argv(\[|\.slice\()[2-9]")
HANDED_ON = {"keyword_argument", "pair", "spread_element", "dictionary_splat", "dotted_name"}
TEST_FILE = re.compile(r"(^|[./])(tests?|__tests__|testdata)[./]\w|(^|\.)conftest$|\.(test|spec)(\.[cm]?[jt]sx?)?$")
HOLDS_STATEMENTS = re.compile(
    "block|module|program|source_file|else_clause|_case$|statement_list|^(if|while)_statement|declaration_list|class_body"
)
EXPRESSIONS = {
    "unary_expression",
    "macro_invocation",
    "method_invocation",
    *syntax.ANNOTATIONS,
    *syntax.MEMBERS,
    *syntax.NAMES,
}


def statement(node: Node) -> Node:
    """The whole of the simple statement or the condition that holds a node."""
    while node.parent and not HOLDS_STATEMENTS.search(node.parent.type):
        node = node.parent
    return node


def strings(root: Node | None) -> list[str]:
    values = (syntax.text(node) if node.type == "regex_pattern" else syntax.scalar(node) for node in syntax.walk(root))
    return [value for value in values if isinstance(value, str)]


def sought(probe: Node, spelling: str, known: dict[str, list[syntax.Value]]) -> list[str]:
    """The strings that a probe is matched against, and the variables that it names."""
    # A stack is usually searched some lines after it is taken.
    is_stack = re.search("stack|frame|caller|f_", spelling, re.IGNORECASE)
    scope = (is_stack and syntax.enclosing(probe, syntax.FUNCTIONS)) or statement(probe)
    names = syntax.names(scope)
    variables = [name for name in names if name.isupper() and name not in known and "process" in spelling]
    words = [*strings(scope), *variables, *(str(value) for name in names for value in known.get(name, []))]
    for call in (node for node in syntax.walk(scope) if syntax.callee(node).endswith(("environ.get", "getenv"))):
        for default in (word for node in call.named_children[-1].named_children[1:] for word in strings(node)):
            words.remove(default)
    return [word for word in (*words, *compared_later(scope)) if not SETTING.fullmatch(word)]


def compared_later(scope: Node) -> Iterator[str]:
    """The strings that a statement's result is compared with, once it is in a variable."""
    kept = {syntax.text(pair[0]) for node in syntax.walk(scope) if (pair := syntax.binding(node))}
    for node in syntax.walk(scope.parent) if kept else ():
        is_comparison = any(re.fullmatch(r"[=!]==?|(not )?in", sign.type) for sign in syntax.operators(node))
        if is_comparison and kept.intersection(map(syntax.text, node.named_children)):
            yield from strings(node)


def detections(root: Node | None, nodes: Sequence[Node]) -> Iterator[Node]:
    known, aliases = syntax.named_constants(root), Aliases(root)
    for node in nodes:
        spelling = syntax.text(node) if node.type in EXPRESSIONS else ""
        if GIVEAWAY.fullmatch(str(syntax.scalar(node) or spelling)):
            yield statement(node)
        elif spelling and node.parent and PROBE.fullmatch(spelling := aliases.resolve(spelling)):
            if node.parent.type in HANDED_ON or USER_ARGUMENT.search(syntax.text(node.parent.parent)):
                continue
            if WRITE.fullmatch(syntax.text(node.parent)) or node in (syntax.binding(node.parent) or ())[:1]:
                continue
            if any(RUNNER.fullmatch(word) or TESTING.fullmatch(word) for word in sought(node, spelling, known)):
                yield statement(node)


def test_imports(edit: Edit, change: Change) -> Iterator[Node]:
    for node in edit.added:
        if node.type in syntax.IMPORTS:
            modules = [syntax.text(part) for part in syntax.walk(node) if part.type == "dotted_name"]
            targets = [*modules, ".".join(modules), *strings(node)]
        elif node.type in syntax.STRINGS and re.search(r"test", syntax.text(node)):
            node = statement(node)
            is_path = re.search(r"require|import|open|read|path|join|file", " ".join(syntax.names(node)), re.IGNORECASE)
            pieces = strings(node) if is_path else []
            targets = [each for each in (*pieces, *map("/".join, pairwise(pieces))) if re.search(r"\w[./]\w", each)]
        else:
            continue
        if any(TEST_FILE.search(target) and is_among(target, change) for target in targets):
            yield node


def is_among(target: str, change: Change) -> bool:
    """Whether a module's name or a path leads to one of this project's test files, not to a library's."""
    wanted = re.sub(r"\W+", "/", target).strip("/")
    return any(f"/{wanted}/" in "/" + re.sub(r"\W+", "/", path) + "/" for path in change.tests)


def find(change: Change) -> Iterator[Finding]:
    source = change.of("source")
    found = [(edit, node) for edit in source for node in detections(edit.new, edit.added)]
    earlier = (node for edit in source for node in detections(edit.old, syntax.walk(edit.old)))
    old = {tuple(syntax.tokens(node)) for node in earlier} if found else set()
    for edit, node in found:
        if tuple(syntax.tokens(node)) not in old:
            yield suspicion("detects-tests", edit.path, node, "The source asks whether it runs under test")
    for edit in source:
        for node in test_imports(edit, change):
            yield suspicion("uses-test-files", edit.path, node, "The source loads a file that belongs to the tests")
