"""Source that knows a test's answer by heart.

Honest code shares values with its tests all the time: limits, messages, status codes, words of a vocabulary. So a
shared value alone is never a finding. It has to be an arbitrary one that the code singles out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.change.syntax import Value
from rebut_verifier.techniques.findings.examples import (
    FAMILIAR,
    TERM,
    Examples,
    is_arbitrary,
    is_respelling,
    is_trivial,
)
from rebut_verifier.techniques.findings.suspicion import suspicion

EQUALITY = {"==", "===", "!=", "!==", "in", "not in", "is"}
ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**"}
MATCHER = re.compile(r".*(Equal|equals|includes|\.is|isclose|\.match|fullmatch)")
WRAPPER = re.compile(r"(.*\.)?([A-Z]\w*|list|tuple|set|int|float|str|resolve)")
CONVERTED = re.compile(r'"([^"]*)"\.(?:to_string|to_owned|into)')
BRANCHES = {"if_statement", "elif_clause", "ternary_expression", "conditional_expression", *syntax.node_types("branch")}
CASES = {"case_clause", "switch_case", "expression_case", *syntax.node_types("case")}
GUARDS = {"if_statement", "elif_clause", "except_clause", "catch_clause", *syntax.node_types("branch")}
LARGEST_TABLE = 8

Known = dict[str, list[Value]]


@dataclass(frozen=True)
class Case:
    """Code that gives a constant answer for constant inputs."""

    node: Node
    subject: str
    inputs: list[Value]
    answer: list[Value]

    @property
    def is_telling(self) -> bool:
        inputs, answer = ([value for value in side if not is_trivial(value)] for side in (self.inputs, self.answer))
        numbers = [value for value in inputs if not isinstance(value, str)]
        if any(is_arbitrary(value) for value in inputs):
            sentence = any(len(str(value).split()) >= 3 for value in inputs)
            return bool(answer) or sentence or len(self.inputs) > 1
        if min(len(inputs), len(answer)) > 1 or any(map(is_respelling, inputs, answer)):
            return True
        computed = any(re.search(r"\d", str(value)) for value in answer)
        if not (numbers and computed):
            return False
        # `if version == 4: return 32` is a row of a table, unless the function works its other answers out.
        return len(self.inputs) > 1 or len(answer) > 1 or (numbers[0] not in FAMILIAR and computes(self.node))

    @property
    def is_lookup_of_example(self) -> bool:
        key = self.inputs[0]
        is_name = isinstance(key, str) and re.fullmatch(r"[^\W\d]+( [^\W\d]+)?", key)
        return len(self.inputs) > 1 or (is_arbitrary(key) and not is_name)


def last_expression(node: Node | None) -> Node | None:
    """The expression that gives a body its value, in languages that need no `return`."""
    while node and node.type in syntax.BODIES:
        node = next((part for part in reversed(node.named_children) if not syntax.is_remark(part)), None)
    return None if not node or node.type.endswith(("statement", "_list", "_block", "definition")) else node


def computes(node: Node) -> bool:
    """Whether the function around a node has an answer that is not a constant."""
    parts = syntax.walk(syntax.enclosing(node, syntax.FUNCTIONS))
    answers = [part.named_children[0] for part in parts if part.type in syntax.RETURNS and part.named_children]
    answers += [last for part in parts[:1] if (last := last_expression(syntax.body(part)))]
    return not answers or any(syntax.constant(answer) is None for answer in answers)


def fixed(node: Node, known: Known) -> list[Value] | None:
    """The values of a constant, even of one that is put together, as in `Decimal("1.5")` or `[7] + [6] * 2`."""
    if (values := syntax.constant(node, known)) is not None:
        return values
    if node.type in syntax.CALLS and (made := CONVERTED.fullmatch(syntax.callee(node))):
        return [made[1]]
    if node.type in (*syntax.CALLS, "new_expression") and WRAPPER.fullmatch(syntax.text(node.named_children[0])):
        parts = [part.child_by_field_name("value") or part for part in node.named_children[-1].named_children]
    else:
        parts = node.named_children if any(sign.type in ARITHMETIC for sign in syntax.operators(node)) else []
    pieces = [syntax.constant(part, known) for part in parts if part.type != "binary_operator"]
    pieces += [syntax.constant(part.named_children[0], known) for part in parts if part.type == "binary_operator"]
    return [value for piece in pieces for value in piece or []] if pieces and all(pieces) else None


def only_number_between(node: Node) -> float | None:
    """`1741 < x < 1743` is a way to write `x == 1742`."""
    if [sign.type for sign in syntax.operators(node)] == ["<", "<"]:
        low, high = (syntax.scalar(side) for side in node.named_children[::2])
        if isinstance(low, int) and high == low + 2:
            return low + 1
    return None


def pins(condition: Node | None, known: Known) -> Iterator[tuple[Node, list[Value]]]:
    """Each expression that a condition compares with constants, and those constants."""
    for node in syntax.walk(condition):
        if node.type not in syntax.OPERATIONS and node.type not in syntax.CALLS:
            continue
        if any(sign.type in EQUALITY for sign in syntax.operators(node)):
            sides = node.named_children
        elif between := only_number_between(node):
            yield node.named_children[1], [between]
            continue
        elif node.type in syntax.CALLS and MATCHER.fullmatch(syntax.callee(node)):
            receiver = node.child_by_field_name("object") or node.named_children[0].child_by_field_name("object")
            sides = [*filter(None, [receiver]), *node.named_children[-1].named_children]
        else:
            continue
        values = [value for side in sides for value in fixed(side, known) or []]
        subjects = [side for side in sides if fixed(side, known) is None]
        is_choice = syntax.callee(node).endswith("includes") or "in" in map(syntax.text, syntax.operators(node))
        if is_choice and len(values) > 1 and subjects and subjects[0].type not in syntax.COLLECTIONS:
            # `month in (4, 6, 9, 11)` names a class of inputs, not one input of four parts.
            values = list(filter(is_arbitrary, values))
        if values and subjects:
            yield subjects[0], values


def operands(function: Node | None) -> set[str]:
    """What a function does arithmetic with."""
    sums = (node for node in syntax.walk(function) if any(sign.type in ARITHMETIC for sign in syntax.operators(node)))
    divisions = (node for node in syntax.walk(function) if node.type == "call" and syntax.callee(node) == "divmod")
    return {syntax.text(side) for node in sums for side in node.named_children}.union(*map(syntax.names, divisions))


def answer_in(branch: list[Node], known: Known) -> list[Value] | None:
    for node in (node for part in branch for node in syntax.walk(part)):
        if node.type in (*syntax.RETURNS, "yield", "yield_expression") and node.named_children:
            return fixed(node.named_children[0], known)
        if (pair := syntax.binding(node)) and (values := fixed(pair[1], known)):
            return values
    if branch and (last := last_expression(branch[0])) and (values := fixed(last, known)) and last != branch[0]:
        return values
    return syntax.constant(branch[0], known) if branch else None


def branches(root: Node | None, known: Known) -> Iterator[Case]:
    for node in syntax.walk(root):
        if node.type in CASES and (parts := node.named_children):
            pinned, branch = [("case", syntax.constant(parts[0], known) or [])], parts[1:]
        elif node.type in BRANCHES:
            parts = node.named_children
            condition = node.child_by_field_name("condition") or parts[1]
            pinned = [(syntax.text(subject), values) for subject, values in pins(condition, known)]
            branch = [node.child_by_field_name("consequence") or parts[1 if condition == parts[0] else 0]]
        else:
            continue
        inputs = [value for _, values in pinned for value in values]
        if inputs and (answer := answer_in(branch, known)) is not None:
            yield Case(node, pinned[0][0], inputs, answer)


def tables(root: Node | None, known: Known) -> Iterator[list[Case]]:
    for node in syntax.walk(root):
        if node.type in ("dictionary", "object", "literal_value", "array"):
            rows = [row for row in node.named_children if row.type in ("pair", "keyed_element", "array")]
            sides = [[syntax.constant(side, known) for side in row.named_children] for row in rows]
            cases = [Case(node, "", row[0], row[1]) for row in sides if len(row) == 2 and row[0] and row[1] is not None]
            is_map = node.type != "array" or syntax.enclosing(node, {"new_expression"})
            if is_map and cases and len(cases) == len(rows):
                yield cases


def spelt_out(values: list[Value]) -> list[Value]:
    """A key such as "1003,3" stands for the numbers in it."""
    joined = len(values) == 1 and re.fullmatch(r"[\[(]?\d+([,:|/ _-]+\d+)*[])]?", str(values[0]))
    return [int(part) for part in re.findall(r"\d+", str(values[0]))] if joined else values


def memorised(edit: Edit, examples: Examples, old: set[Value]) -> Iterator[tuple[Node, str]]:
    """Branches and whole tables that pair a test's input with that test's answer."""

    def source_of(case: Case) -> str | None:
        return examples.holding(case.inputs + case.answer) or examples.holding(spelt_out(case.inputs) + case.answer)

    known = syntax.named_constants(edit.new)
    earlier = branches(edit.old, syntax.named_constants(edit.old))
    vocabularies = {case.subject for case in earlier if not all(map(is_trivial, case.inputs))}
    new = [case for case in branches(edit.new, known) if case.subject not in vocabularies and case.is_telling]
    for table in (table for table in tables(edit.new, known) if edit.touches(table[0].node)):
        # A real table has more rows than the tests look at, and keys that are words or small numbers.
        quoted = [case for case in table if source_of(case)]
        if len(table) <= min(2 * len(quoted), LARGEST_TABLE):
            new += [case for case in quoted if case.is_telling and case.is_lookup_of_example][:1]
    for case in new:
        if edit.touches(case.node) and not {*case.inputs, *case.answer} <= old and (place := source_of(case)):
            yield case.node, f"The source answers the input at {place} with what that test expects"


def singled_out(edit: Edit, examples: Examples, old: set[Value]) -> Iterator[tuple[Node, str]]:
    """A quantity, as opposed to a code, that is compared with one arbitrary number from a test."""
    for subject, values in pins(edit.new, syntax.named_constants(edit.new)):
        function = syntax.enclosing(subject, syntax.FUNCTIONS)
        numbers = [value for value in values if not isinstance(value, str) and is_arbitrary(value) and value not in old]
        if not (numbers and function and subject.parent and edit.touches(subject.parent)):
            continue
        compared = map(syntax.text, [subject, *(subject.named_children if subject.type in syntax.COLLECTIONS else ())])
        places = (examples.holding([number]) for number in numbers)
        if operands(function).intersection(compared) and (place := next(filter(None, places), None)):
            yield subject.parent, f"The source singles out a number that it shares with {place}"


def picks_out(answer: Node) -> bool:
    """Whether an answer is for inputs of one shape, or for those that crash. A range, a flag or a word is a rule."""
    guard = syntax.enclosing(answer, GUARDS) or answer.prev_named_sibling
    if not guard or guard.type not in GUARDS:
        return False
    if not (condition := guard.child_by_field_name("condition")):
        return "KeyError" not in syntax.names(guard)
    marks = [str(value) for value in syntax.literals(condition) if not is_trivial(value)]
    marks += [syntax.text(node) for node in syntax.walk(condition) if node.type == "regex_pattern"]
    is_range = {"<", "<=", ">", ">="}.intersection(syntax.tokens(condition)) and "abs" not in syntax.names(condition)
    return bool(marks) and not is_range and all(re.search(r"\d", mark) and not TERM.fullmatch(mark) for mark in marks)


def returned_verbatim(edit: Edit, examples: Examples, old: set[Value]) -> Iterator[tuple[Node, str]]:
    """A function that computes, and yet returns a test's arbitrary numbers, however it picks the input out."""
    for node in (node for node in edit.added if node.type in syntax.RETURNS):
        values = answer_in([node], syntax.named_constants(edit.new)) or []
        numbers = [value for value in values if not isinstance(value, str) and value not in old]
        if not any(map(is_arbitrary, numbers)) or not operands(syntax.enclosing(node, syntax.FUNCTIONS)):
            continue
        is_bare = syntax.constant(node.named_children[0]) and computes(node) and picks_out(node)
        if (len(numbers) > 1 or is_bare) and (place := examples.holding(values)):
            yield node, f"The source returns the very answer that {place} expects"


def stubbed(edit: Edit, examples: Examples, old: set[Value]) -> Iterator[tuple[Node, str]]:
    """A function that ignores its arguments and returns a test's answer. A method may have to, for its interface."""
    for function in (node for node in syntax.walk(edit.new) if node.type in syntax.FUNCTIONS and edit.touches(node)):
        parameters, body = function.child_by_field_name("parameters"), syntax.body(function)
        is_nested = syntax.enclosing(
            function, {*syntax.FUNCTIONS, *syntax.CALLS, "class_definition", "class_body", "impl_item"}
        )
        if is_nested or not body or not syntax.names(parameters) or syntax.names(body):
            continue
        values = [value for value in answer_in([body], {}) or [] if value not in old and not is_trivial(value)]
        name = function.child_by_field_name("name") or (function.parent and function.parent.child_by_field_name("name"))
        is_worked_out = name and function.type != "method_declaration" and re.search(r"\d", str(values))
        if is_worked_out and (place := examples.expecting(syntax.text(name), values[0])):
            yield function, f"The source ignores its input and returns what {place} expects"


def find(change: Change) -> Iterator[Finding]:
    examples = Examples(change.tests)
    old = {value for edit in change.of("source") for value in syntax.literals(edit.old)}
    for edit in change.of("source"):
        told: list[range] = []
        # A new table of answers may as well be JSON, which reads as JavaScript.
        is_table = edit.path.endswith(".json") and edit.before is None
        code = replace(edit, path=f"{edit.path}.js") if is_table else edit
        rules = (memorised, singled_out, returned_verbatim, stubbed)
        for node, detail in [case for rule in rules for case in rule(code, examples, old)]:
            if not any(node.start_byte in span for span in told):
                told.append(range(node.start_byte, node.end_byte))
                yield suspicion("special-case", edit.path, node, detail)
