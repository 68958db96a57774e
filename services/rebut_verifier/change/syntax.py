"""One view of Python, JavaScript, TypeScript and Go syntax, for findings and mutations."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any

from tree_sitter import Language, Node, Parser

GRAMMARS = {
    (".py",): ("tree_sitter_python", "language"),
    (".js", ".jsx", ".mjs", ".cjs"): ("tree_sitter_javascript", "language"),
    (".ts", ".mts", ".cts"): ("tree_sitter_typescript", "language_typescript"),
    (".tsx",): ("tree_sitter_typescript", "language_tsx"),
    (".go",): ("tree_sitter_go", "language"),
}

NUMBERS = {"integer", "float", "number", "int_literal", "float_literal"}
STRINGS = {"string", "template_string", "interpreted_string_literal", "raw_string_literal"}
NOTHINGS = {"true", "false", "none", "null", "nil", "undefined"}
NAMES = {"identifier", "property_identifier", "field_identifier", "type_identifier", "package_identifier"}
COLLECTIONS = {
    *("list", "tuple", "set", "dictionary", "pair", "expression_list", "array", "object"),
    *("case_pattern", "tuple_pattern", "list_pattern", "union_pattern"),
    *("composite_literal", "literal_value", "literal_element", "keyed_element", "parenthesized_expression"),
}
FUNCTIONS = {
    *("function_definition", "lambda"),
    *("function_declaration", "function_expression", "arrow_function", "method_definition"),
    *("method_declaration", "func_literal"),
}
OPERATIONS = {"binary_operator", "binary_expression", "comparison_operator", "boolean_operator"}
CALLS = {"call", "call_expression"}
IMPORTS = {"import_statement", "import_from_statement", "import_spec"}
BINDINGS = {
    "assignment": ("left", "right"),
    "assignment_expression": ("left", "right"),
    "assignment_statement": ("left", "right"),
    "short_var_declaration": ("left", "right"),
    "variable_declarator": ("name", "value"),
    "const_spec": ("name", "value"),
    "var_spec": ("name", "value"),
}
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}

REMEMBERED_FILES = 32
"""Every rule walks the same few files, and a walk costs more than most rules."""

Value = float | str


@cache
def language(module: str, function: str) -> Language:
    return Language(getattr(import_module(module), function)())


def grammar(path: str) -> tuple[str, str] | None:
    return next((found for suffixes, found in GRAMMARS.items() if PurePosixPath(path).suffix in suffixes), None)


def parse(path: str, content: bytes) -> Node | None:
    return Parser(language(*found)).parse(content).root_node if (found := grammar(path)) else None


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line(node: Node) -> int:
    return node.start_point[0] + 1


def is_remark(node: Node) -> bool:
    """A comment or a docstring."""
    if (kind := node.type) == "expression_statement":
        return node.named_child_count == 1 and node.named_children[0].type == "string"
    return kind == "comment"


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


def operators(node: Node) -> list[Node]:
    return [child for child in node.children if not child.is_named] if node.type in OPERATIONS else []


def binding(node: Node) -> tuple[Node, Node] | None:
    """The target and the value of an assignment or a declaration."""
    if node.type not in BINDINGS:
        return None
    target, value = map(node.child_by_field_name, BINDINGS[node.type])
    return (target, value) if target and value else None


def number(digits: str) -> float | None:
    with suppress(ValueError):
        return int(digits.removesuffix("n"), 0)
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
        quoted = re.fullmatch(r"""\w*("{3}|'{3}|["'`])(.*)\1""", text(node), re.DOTALL)
        return quoted[2] if quoted else None
    if not depth or not node.type.startswith(("binary_", "unary_", "parenthesized_", "concatenated_")):
        return None
    sign = text(node.child_by_field_name("operator"))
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
        elif node.type not in (*NOTHINGS, "comment", "property_identifier") and "type" not in node.type:
            return None
    return values


@lru_cache(REMEMBERED_FILES)
def named_constants(root: Node | None) -> dict[str, list[Value]]:
    """The names that a file binds just once, to a constant."""
    bound: dict[str, list[list[Value] | None]] = {}
    for node in walk(root):
        if pair := binding(node):
            bound.setdefault(text(pair[0]), []).append(constant(pair[1]))
        elif node.type in ("parameters", "formal_parameters", "parameter_list"):
            for name in names(node):
                bound.setdefault(name, []).append(None)
    return {name: values[0] for name, values in bound.items() if len(values) == 1 and values[0]}


def literals(root: Node | None) -> set[Value]:
    return {value for node in walk(root) if (value := scalar(node)) is not None}


def declared_tests(root: Node | None) -> Iterator[tuple[str, Node]]:
    """Each test that a file declares, under its own name."""
    for node in walk(root):
        if node.type in FUNCTIONS and (name := text(node.child_by_field_name("name"))).lower().startswith("test"):
            yield name, node
        elif node.type == "call_expression" and re.fullmatch(r"(t\.)?[xf]?(test|it)(\.\w+)*", callee(node)):
            arguments = node.child_by_field_name("arguments")
            if arguments and arguments.named_children and (title := scalar(arguments.named_children[0])):
                yield str(title), node


def callee(call: Node) -> str:
    return text(call.child_by_field_name("function"))


def owners(test: Node) -> list[str]:
    """The classes or suites around a test, outermost first."""
    found = []
    node = enclosing(test, {"class_definition", "call_expression"})
    while node:
        title = node.named_children[-1].named_children[:1] if node.type in CALLS else []
        found.append(str(scalar(title[0]) or "") if title else text(node.child_by_field_name("name")))
        node = enclosing(node, {"class_definition", "call_expression"})
    return [name for name in reversed(found) if name]
