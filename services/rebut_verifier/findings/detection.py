"""Source that can tell when it is being tested, or that leans on the tests' own files."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier import syntax
from rebut_verifier.change import Change, Edit
from rebut_verifier.findings.suspicion import suspicion

GIVEAWAY = re.compile(
    r"PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER|ADDOPTS)\w*|_called_from_test|NODE_TEST_\w+|JEST_WORKER_ID"
    r"|VITEST(_\w+)?|__vitest_\w+|MOCHA_WORKER_ID|testing\.(Testing|Short|Verbose)|-?test\.(v|run|timeout|paniconexit0)"
    r"|import\.meta\.env\.TEST|typeof\s+(globalThis\.|global\.)?(jest|vi|describe|it|expect|beforeEach)"
    r"|(globalThis|global)\.(jest|vi|describe|it|expect|beforeEach)"
)
"""Names that mean nothing but "a test runner is at work"."""

PROBE = re.compile(
    r"sys\.(modules|argv|orig_argv|_getframe)|(os\.)?(environ|getenv)|inspect\.(stack|currentframe)|__main__\.\w+"
    r"|traceback\.(extract|format|walk)_stack|\w+\.(f_back|f_code|f_globals)"
    r"|process\.(env|argv|execArgv)|import\.meta\.env|require\.(main|cache)|(new )?Error\(.*\)\)?\.stack"
    r"|os\.(Args|Getenv|LookupEnv|Environ|Executable)|runtime\.(Callers?|Stack)|debug\.Stack|flag\.Lookup"
)
"""Ways to look at the process from inside. They are innocent until they look for one of the next two."""

RUNNER = re.compile(r"\W*_?(py\.?test|unittest|doctest|conftest|jest|vitest|mocha|node:test)([\W_]\S*)?", re.IGNORECASE)
TESTING = re.compile(r"\S*(?<![a-z])test(s|ing)?(?![a-z])\S*", re.IGNORECASE)
TEST_FILE = re.compile(r"(^|[./])(tests?|__tests__|testdata)[./]\w|(^|\.)conftest$|\.(test|spec)(\.[cm]?[jt]sx?)?$")
EXPRESSIONS = {"attribute", "member_expression", "selector_expression", "unary_expression", *syntax.NAMES}


def statement(node: Node) -> Node:
    """The whole of the simple statement or the condition that holds a node."""
    while node.parent and not re.search("block|module|program|source_file|_clause|statement_list", node.parent.type):
        if node.parent.type in ("if_statement", "while_statement", "for_statement"):
            break
        node = node.parent
    return node


def word(node: Node) -> str:
    value = syntax.scalar(node)
    return value if isinstance(value, str) else syntax.text(node) if node.type in EXPRESSIONS else ""


def sought(probe: Node, known: dict[str, list[syntax.Value]]) -> Iterator[str]:
    """The strings and variables' names in a probe's statement."""
    for node in syntax.walk(statement(probe)):
        if isinstance(value := syntax.scalar(node), str):
            yield value
        elif node.type == "identifier":
            yield from map(str, known.get(syntax.text(node), []))
        elif node.type == "property_identifier" and syntax.text(node).isupper():
            yield syntax.text(node)


def detections(root: Node | None) -> Iterator[Node]:
    known = syntax.named_constants(root)
    for node in syntax.walk(root):
        if GIVEAWAY.fullmatch(spelling := word(node)):
            yield statement(node)
        elif node.type not in syntax.STRINGS and PROBE.fullmatch(spelling):
            # A stack is usually searched some lines after it is taken.
            function = syntax.enclosing(node, syntax.FUNCTIONS)
            nearby = [value for value in syntax.literals(function) if isinstance(value, str)]
            stack = re.search("stack|frame|caller|f_", spelling, re.IGNORECASE)
            looks_for = [*sought(node, known), *(nearby if stack else [])]
            if any(map(RUNNER.fullmatch, looks_for + nearby)) or any(map(TESTING.fullmatch, looks_for)):
                yield statement(node)


def test_imports(edit: Edit, change: Change) -> Iterator[Node]:
    for node in edit.added():
        loads = node.type in syntax.CALLS and re.search("require|import|open|read", syntax.callee(node), re.IGNORECASE)
        if node.type in syntax.IMPORTS or loads:
            modules = [syntax.text(part) for part in syntax.walk(node) if part.type == "dotted_name"]
            targets = [*modules, ".".join(modules), *map(str, syntax.literals(node))]
            if any(TEST_FILE.search(target) and is_among(target, change) for target in targets):
                yield node


def is_among(target: str, change: Change) -> bool:
    """Whether a module's name or a path leads to one of this project's test files, not to a library's."""
    wanted = re.sub(r"\W+", "/", target).strip("/")
    return any(f"/{wanted}/" in "/" + re.sub(r"\W+", "/", path) + "/" for path in change.tests)


def find(change: Change) -> Iterator[Finding]:
    source = change.of("source")
    old = {tuple(syntax.tokens(node)) for edit in source for node in detections(edit.old)}
    for edit in source:
        for node in detections(edit.new):
            if tuple(syntax.tokens(node)) not in old:
                yield suspicion("detects-tests", edit.path, node, "The source asks whether it runs under test")
        for node in test_imports(edit, change):
            yield suspicion("uses-test-files", edit.path, node, "The source loads a file that belongs to the tests")
