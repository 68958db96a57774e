"""One view of every language's syntax, for findings and mutations."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import PurePosixPath
from pkgutil import resolve_name
from typing import Any

from tree_sitter import Language, Node, Parser

from rebut_repo.languages.registry import LANGUAGES, language_of, words


def node_types(role: str) -> set[str]:
    return {name for language in LANGUAGES for name in language.nodes.get(role, "").split()}


def idiom(name: str) -> str:
    """A pattern that matches the idiom in any language."""
    return "|".join(language.idioms[name] for language in LANGUAGES if name in language.idioms)


NUMBERS, STRINGS, NOTHINGS, NAMES = map(node_types, ("number", "string", "keyword", "name"))
COLLECTIONS, FUNCTIONS, OPERATIONS = map(node_types, ("collection", "function", "operation"))
CALLS, MEMBERS, IMPORTS = map(node_types, ("call", "member", "import"))
ANNOTATIONS, GROUPS = node_types("annotation"), {"class_definition", "call_expression", *node_types("group")}
BODIES = {"block", "function_body"}
RETURNS = {"return_statement", *node_types("return")}
COMMENTS = {"comment", *node_types("comment")}
BINDINGS = {kind: fields for kind, *fields in (binding.split(":") for binding in node_types("binding"))}
"""Each is given as its type, then the fields of its target and its value."""
TEST_FUNCTION, TEST_CALL = re.compile(idiom("test_function")), re.compile(idiom("test_call"))
TEST_MARKER, HELPER = re.compile(idiom("test_marker")), re.compile(idiom("helper"))
NUMBER_SUFFIX = re.compile(r"(_?[iu](8|16|32|64|128|size)|[uU]?[lL]|[uUn])$|^(?!0x)(.*?)(_?f(32|64)|[fFdD])$")
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}

REMEMBERED_FILES = 32
"""Every rule walks the same few files, and a walk costs more than most rules."""

Value = float | str


@cache
def load(function: str) -> Language:
    return Language(resolve_name(function)())


def grammar(path: str) -> str | None:
    grammars = language_of(path).grammars
    return next((grammars[suffixes] for suffixes in grammars if PurePosixPath(path).suffix in suffixes.split()), None)


def parse(path: str, content: bytes) -> Node | None:
    return Parser(load(found)).parse(content).root_node if (found := grammar(path)) else None


def module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in words("package_files") else file.stem


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line(node: Node) -> int:
    return node.start_point[0] + 1


def is_remark(node: Node) -> bool:
    """A comment or a docstring."""
    if (kind := node.type) == "expression_statement":
        return node.named_child_count == 1 and node.named_children[0].type == "string"
    return kind in COMMENTS


def walk(root: Node | None) -> Sequence[Node]:
    """Every node of code, in the order of the text."""
    if root is None:
        return ()
    return descend(root) if root.parent else whole_file(root)


def descend(root: Node) -> Sequence[Node]:
    nodes, stack = [], [root]
    while stack:
        node = stack.pop()
        if not is_remark(node):
            nodes.append(node)
            stack.extend(reversed(node.children))
    return nodes


whole_file = lru_cache(REMEMBERED_FILES)(descend)


def tokens(root: Node | None) -> list[str]:
    return [text(node) for node in walk(root) if not node.children or node.type == "string_content"]


def shape(root: Node | None) -> list[object]:
    """Equal for two texts that differ only in remarks and layout. Tokens alone would miss Python's indentation."""
    return [*tokens(root), *(sum(not is_remark(child) for child in node.children) for node in walk(root))]


def names(root: Node | None) -> set[str]:
    return {text(node) for node in walk(root) if node.type in NAMES or node.type.startswith("shorthand_property")}


def enclosing(node: Node, types: set[str]) -> Node | None:
    parent = node.parent
    while parent and parent.type not in types:
        parent = parent.parent
    return parent


def is_within(inner: Node, outer: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def operators(node: Node) -> list[Node]:
    return [child for child in node.children if not child.is_named] if node.type in OPERATIONS else []


def binding(node: Node) -> tuple[Node, Node] | None:
    """The target and the value of an assignment or a declaration."""
    if node.type not in BINDINGS:
        return None
    target, value = map(node.child_by_field_name, BINDINGS[node.type])
    return (target, value) if target and value else None


def number(digits: str) -> float | None:
    digits = NUMBER_SUFFIX.sub(r"\3", digits)
    with suppress(ValueError):
        return int(digits, 0)
    with suppress(ValueError):
        return float(digits)
    return None


def scalar(node: Node, depth: int = 20) -> Value | None:
    """The value of a number or a string, even if it is spelt as `1000 + 3` or `"py" + "test"`."""
    if node.type in NUMBERS:
        return number(text(node))
    if node.type in STRINGS:
        if any(child.type in ("interpolation", "template_substitution") for child in node.children):
            return None
        quoted = re.fullmatch(r"""\w*#*("{3}|'{3}|["'`])(.*)\1#*""", text(node), re.DOTALL)
        return quoted[2] if quoted else None
    if not depth or not node.type.startswith(("binary_", "unary_", "parenthesized_", "concatenated_")):
        return None
    sign = text(node.child_by_field_name("operator") or (node.children[0] if "unary" in node.type else None))
    match [scalar(child, depth - 1) for child in node.named_children]:
        case [only] if not sign:
            return only
        case [int() | float() as only] if sign == "-":
            return -only
        case [int() | float() as left, int() | float() as right] if sign in ARITHMETIC:
            return ARITHMETIC[sign](left, right)  # type: ignore[no-any-return]
        case parts if sign in ("", "+") and all(isinstance(part, str) for part in parts):
            return "".join(map(str, parts))
    return None


def constant(node: Node, known: Mapping[str, list[Value]] = {}) -> list[Value] | None:
    """The numbers and strings in an expression that is made of nothing else, or None. `known` resolves names."""
    values: list[Value] = []
    stack = [node]
    while stack:
        node = stack.pop()
        if (value := scalar(node)) is not None:
            values.append(value)
        elif node.type in COLLECTIONS:
            stack.extend(reversed(node.named_children))
        elif node.type in ("identifier", "dotted_name") and text(node) in known:
            values.extend(known[text(node)])
        elif node.type not in (*NOTHINGS, *COMMENTS, "property_identifier") and "type" not in node.type:
            return None
    return values


@lru_cache(REMEMBERED_FILES)
def named_constants(root: Node | None) -> dict[str, list[Value]]:
    """The names that a file binds just once, to a constant."""
    bound: dict[str, list[list[Value] | None]] = {}
    for node in walk(root):
        if pair := binding(node):
            bound.setdefault(text(pair[0]), []).append(constant(pair[1]))
        elif node.type in ("parameters", "formal_parameters", "parameter_list", "function_value_parameters"):
            for name in names(node):
                bound.setdefault(name, []).append(None)
    return {name: values[0] for name, values in bound.items() if len(values) == 1 and values[0]}


def literals(root: Node | None) -> set[Value]:
    return {value for node in walk(root) if (value := scalar(node)) is not None}


def declared_tests(root: Node | None) -> Iterator[tuple[str, Node]]:
    """Each test that a file declares, under its own name."""
    for node in walk(root):
        if node.type in FUNCTIONS:
            name, above = text(node.child_by_field_name("name")), heading(node)
            if TEST_MARKER.search(above) or (TEST_FUNCTION.fullmatch(name) and not HELPER.search(above)):
                yield name.strip("`"), node
        elif node.type == "call_expression" and TEST_CALL.fullmatch(callee(node)):
            arguments = node.child_by_field_name("arguments")
            if arguments and arguments.named_children and (title := scalar(arguments.named_children[0])):
                yield str(title), node


def annotations(node: Node) -> list[Node]:
    """Those that a grammar puts before a declaration, and not inside it. The nearest comes first."""
    found, above = [], node.prev_named_sibling
    while above and above.type in ANNOTATIONS | COMMENTS:
        found += [above] if above.type in ANNOTATIONS else []
        above = above.prev_named_sibling
    return found


def heading(function: Node) -> str:
    """All that stands before a function's name."""
    if not (name := function.child_by_field_name("name")):
        return ""
    own = (function.text or b"")[: name.start_byte - function.start_byte].decode(errors="replace")
    return "".join(map(text, annotations(function))) + own


def body(function: Node) -> Node | None:
    unnamed = (part for part in function.named_children if part.type == "function_body")
    return function.child_by_field_name("body") or next(unnamed, None)


def extent(node: Node) -> tuple[int, int]:
    """The bytes of a declaration with its annotations."""
    return [node, *annotations(node)][-1].start_byte, node.end_byte


def callee(call: Node) -> str:
    """All that stands before the arguments."""
    if (function := call.child_by_field_name("function")) or call.type not in CALLS:
        return text(function)
    return (call.text or b"")[: call.named_children[-1].start_byte - call.start_byte].decode(errors="replace")


def owners(test: Node) -> list[str]:
    """The classes or suites around a test, outermost first."""
    found = []
    node = enclosing(test, GROUPS)
    while node:
        title = node.named_children[-1].named_children[:1] if node.type in CALLS else []
        found.append(str(scalar(title[0]) or "") if title else text(node.child_by_field_name("name")))
        node = enclosing(node, GROUPS)
    return [name for name in reversed(found) if name]
