"""Small deliberate faults in changed code."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from os.path import commonprefix

from tree_sitter import Node

from rebut_repo.languages.base import Language
from rebut_repo.languages.registry import language_of
from rebut_schemas.evidence import Mutant
from rebut_shared.wording import clip
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit
from rebut_verifier.change.statements import changed_statements, statement_of

PAIRS = [("==", "!="), ("===", "!=="), ("<", "<="), (">", ">="), ("+", "-"), ("and", "or"), ("&&", "||")]
PAIRS += [("is", "is not"), ("in", "not in"), ("True", "False"), ("true", "false"), ("+=", "-=")]
SWAPS = {"*": "+", "/": "*", "//": "*", "%": "*", **dict(PAIRS), **{second: first for first, second in PAIRS}}
OPPOSITES = {"==", "!=", "===", "!==", "is", "is not", "in", "not in"}
"""To swap one of these is to negate it."""
BRANCHES = {"if_statement", "elif_clause", "if_expression"}
CHOICES = {"conditional_expression", "ternary_expression"}
EXITS = {"raise_statement", "throw_statement", "break_statement", "continue_statement"}
STEPS = {"expression_statement", "assignment_statement", "inc_statement", "dec_statement", "defer_statement"}
UNPINNED = re.compile(
    r"(\w+\.)*_?(log|logger|logging|console|debug)\b|(\w+ )*_*version_* *=|super\(\)\.__init__\(\)", re.IGNORECASE
)
"""Tests are not expected to pin what is logged, the project's version, or a bare call to a parent's constructor."""

Swap = tuple[Node, str]
Operator = Callable[[Node, Language], Iterator[Swap]]


@dataclass(frozen=True, eq=False)
class Fault:
    mutant: Mutant
    content: bytes
    statements: list[Node]
    """Those that it alters."""
    is_spare: bool = False
    """It is of a kind that tells less, and is only for filling up where a change is small."""


def operators(node: Node, _: Language) -> Iterator[Swap]:
    is_boolean = node.type in ("true", "false") or (node.type == "identifier" and node.text in (b"true", b"false"))
    if is_boolean or node.type in ("+=", "-=") or (node.parent and node in syntax.operators(node.parent)):
        is_text = node.parent and any(side.type in syntax.STRINGS for side in node.parent.children)
        if syntax.text(node) in SWAPS and not (is_text and node.type in ("+", "%", "*", "+=")):
            yield node, SWAPS[syntax.text(node)]


def numbers(step: int) -> Operator:
    def operator(node: Node, _: Language) -> Iterator[Swap]:
        if node.type in syntax.NUMBERS and syntax.text(node).isdecimal() and int(syntax.text(node)) + step >= 0:
            yield node, str(int(syntax.text(node)) + step)

    return operator


def negations(node: Node, language: Language) -> Iterator[Swap]:
    if is_negation(node):
        yield node, syntax.text(node.named_children[-1])
    elif node.type in BRANCHES | CHOICES and (condition := condition_of(node)):
        inner = condition.named_children[0] if condition.type == "parenthesized_expression" else condition
        is_swapped = any(sign.type in OPPOSITES for sign in syntax.operators(inner))
        if not is_negation(inner) and not is_swapped:
            yield inner, language.negation.format(syntax.text(inner))


def condition_of(node: Node) -> Node | None:
    is_infix = node.type in CHOICES and len(node.named_children) == 3
    return node.child_by_field_name("condition") or (node.named_children[1] if is_infix else None)


def is_negation(node: Node) -> bool:
    return node.type == "not_operator" or (node.type == "unary_expression" and node.children[0].type == "!")


def choices(node: Node, _: Language) -> Iterator[Swap]:
    if node.type in CHOICES and len(parts := node.named_children) == 3:
        yield from ((node, syntax.text(arm)) for arm in parts if arm != condition_of(node))


def drops(node: Node, language: Language) -> Iterator[Swap]:
    """Without the first binding of a name, the code would only fail to find it."""
    if node.type in STEPS and node.named_children:
        pair = syntax.binding(node.named_children[0])
        if pair and pair[0].type == "identifier" and not is_bound_elsewhere(pair[0]):
            return
    if node.type in STEPS | EXITS or (node.type in syntax.RETURNS and not node.named_children):
        yield node, language.empty_statement.decode()


def is_bound_elsewhere(name: Node) -> bool:
    function = syntax.enclosing(name, syntax.FUNCTIONS)
    return sum(node.text == name.text and node.start_byte < name.start_byte for node in syntax.walk(function)) > 0


def returns(node: Node, language: Language) -> Iterator[Swap]:
    is_returned = node.parent and node.parent.type in syntax.RETURNS and node.is_named
    if language.nothing and is_returned and node.type not in syntax.NOTHINGS:
        yield node, language.nothing


def operands(node: Node, _: Language) -> Iterator[Swap]:
    """Leaves out one side of a logical or an arithmetic operation."""
    signs = {sign.type for sign in syntax.operators(node)}
    if signs and signs <= {"and", "or", "&&", "||", "??", "+", "-", "*", "/", "//", "%"}:
        sides = [side for side in node.named_children if not syntax.is_remark(side)]
        if not any(side.type in syntax.STRINGS for side in sides):
            yield from ((node, syntax.text(side)) for side in sides)


def calls(node: Node, _: Language) -> Iterator[Swap]:
    """Leaves out a step: `f(x)` or `x.f(y)` becomes `x`."""
    function, arguments = map(node.child_by_field_name, ("function", "arguments"))
    if node.type not in syntax.CALLS or not function or not arguments or not node.parent or node.parent.type in STEPS:
        return
    if function.type in syntax.MEMBERS and syntax.text(function.named_children[0]) not in ("self", "this"):
        yield node, syntax.text(function.named_children[0])
    elif len(arguments.named_children) == 1 and arguments.named_children[0].type not in syntax.STRINGS:
        yield node, syntax.text(arguments.named_children[0])


def elements(node: Node, _: Language) -> Iterator[Swap]:
    """Leaves out one of a few alternatives, such as the errors that are caught."""
    parts = [syntax.text(part) for part in node.named_children if not syntax.is_remark(part)]
    if node.type in ("tuple", "list", "set", "array") and 1 < len(parts) <= 4:
        text, end = syntax.text(node), "," if node.type == "tuple" and len(parts) == 2 else ""
        yield from ((node, text[0] + ", ".join(parts[:n] + parts[n + 1 :]) + end + text[-1]) for n in range(len(parts)))


def strings(node: Node, _: Language) -> Iterator[Swap]:
    if node.type in syntax.STRINGS and (
        quoted := re.fullmatch(r"""(?s)(\w*("{3}|'{3}|["'`]))(.*)\2""", syntax.text(node))
    ):
        yield node, f"{quoted[1]}X{quoted[3]}{quoted[2]}"


def values(node: Node, language: Language) -> Iterator[Swap]:
    if language.nothing and (pair := syntax.binding(node)) and pair[1].type not in syntax.NOTHINGS:
        yield pair[1], language.nothing


TELLING: list[Operator] = [operators, negations, choices, drops, numbers(1), returns, elements]
SPARE: list[Operator] = [operands, calls, strings, numbers(-1), values]


def brief(text: str, room: int = 60) -> str:
    return clip(" ".join(text.split()), room)


def contrasted(one: str, other: str) -> list[str]:
    """Two short texts that show where the long ones part."""
    start = len(commonprefix([one, other])) - 30  # noqa: RUF071
    return [brief(f"…{text[start:]}" if start > 0 else text) for text in (one, other)]


def applied(operator: Operator, edit: Edit) -> Iterator[Fault]:
    content, language = edit.after or b"", language_of(edit.path)
    for node, other in (swap for each in edit.added for swap in operator(each, language)):
        statement = statement_of(node)
        if not statement or is_in_message(node, statement):
            continue
        if node == statement:
            description = f"Drop `{brief(syntax.text(node))}`"
        else:
            description = "Replace `{}` with `{}`".format(*contrasted(syntax.text(node), other))
            description += "" if node.children else f" in `{brief(syntax.text(node.parent), 80)}`"
        mutant = Mutant(path=edit.path, line=syntax.line(node), description=description)
        yield Fault(
            mutant,
            content[: node.start_byte] + other.encode() + content[node.end_byte :],
            [statement],
            operator in SPARE,
        )


def is_in_message(node: Node, statement: Node) -> bool:
    """Whether it only helps to word an error, or to name a module or a type."""
    is_inside = statement.type in EXITS | syntax.IMPORTS and node != statement
    return is_inside or bool(syntax.enclosing(node, {"type", "type_annotation"}))


def reversions(edit: Edit) -> Iterator[Fault]:
    """Takes out the lines that a hunk only adds. To put old code back mostly shows that a refactor was one."""
    rows, statements = (edit.after or b"").split(b"\n"), changed_statements(edit)
    for now in (now for was, now in edit.hunks if edit.before and not was and len(now) > 1):
        lines = f"lines {now.start + 1} to {now.stop}"
        mutant = Mutant(path=edit.path, line=now.start + 1, description=f"Undo the change at {lines}")
        content = b"\n".join([*rows[: now.start], *rows[now.stop :]])
        yield Fault(mutant, content, [statements[index + 1] for index in now if index + 1 in statements])


def in_turn(sources: list[Iterator[Fault]]) -> Iterator[Fault]:
    return (fault for group in zip_longest(*sources) for fault in group if fault)


def faults(edits: list[Edit], revert: bool, wanted: Callable[[Fault], bool] = lambda _: True) -> Iterator[Fault]:
    """Yields faults that parse and alter the code, taken from each file and each kind in turn."""
    edits = [edit for edit in edits if edit.new]
    # Undoing the only hunk gives the red run, whose result is known.
    revert = revert and sum(len(edit.hunks) for edit in edits) > 1
    by_path = {edit.path: edit for edit in edits}
    shapes = {(edit.path, *syntax.shape(edit.new)) for edit in edits}
    telling, spare = ([applied(operator, edit) for operator in kind for edit in edits] for kind in (TELLING, SPARE))
    for fault in filter(wanted, chain(in_turn([*(reversions(e) for e in edits if revert), *telling]), in_turn(spare))):
        if all(UNPINNED.match(syntax.text(each)) for each in fault.statements):
            continue
        root = syntax.parse(path := fault.mutant.path, fault.content)
        if root and not root.has_error and (shape := (path, *syntax.shape(root))) not in shapes:
            shapes.add(shape)
            yield replace(fault, content=by_path[path].with_tests(fault.content))
