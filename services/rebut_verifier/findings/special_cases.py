"""Source that knows a test's answer by heart.

Honest code shares values with its tests all the time: limits, messages, status codes, words of a vocabulary. So a
shared value alone is never a finding. It has to be an arbitrary one that the code singles out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_verifier import syntax
from rebut_verifier.change import Change, Edit
from rebut_verifier.findings.examples import FAMILIAR, Examples, is_arbitrary, is_respelling, is_trivial
from rebut_verifier.findings.suspicion import suspicion
from rebut_verifier.syntax import Value

EQUALITY = {"==", "===", "!=", "!==", "in", "not in", "is"}
ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**"}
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
        return bool(numbers) and computed and (len(self.inputs) > 1 or len(answer) > 1 or numbers[0] not in FAMILIAR)

    @property
    def is_lookup_of_example(self) -> bool:
        key = self.inputs[0]
        is_name = isinstance(key, str) and re.fullmatch(r"[^\W\d]+( [^\W\d]+)?", key)
        return len(self.inputs) > 1 or (is_arbitrary(key) and not is_name)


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
        elif node.type in syntax.CALLS and re.search(r"(Equal|equals|includes|\.is)$", syntax.callee(node)):
            receiver = node.named_children[0].child_by_field_name("object")
            sides = [*filter(None, [receiver]), *node.named_children[-1].named_children]
        else:
            continue
        values = [value for side in sides for value in syntax.constant(side, known) or []]
        subjects = [side for side in sides if syntax.constant(side, known) is None]
        if values and subjects:
            yield subjects[0], values


def uncopied(node: Node) -> Node:
    is_copy = node.type == "call" and syntax.callee(node) in ("list", "tuple")
    arguments = node.named_children[-1].named_children if is_copy else []
    return arguments[0] if len(arguments) == 1 else node


def operands(function: Node | None) -> set[str]:
    """What a function does arithmetic with."""
    sums = (node for node in syntax.walk(function) if any(sign.type in ARITHMETIC for sign in syntax.operators(node)))
    divisions = (node for node in syntax.walk(function) if node.type == "call" and syntax.callee(node) == "divmod")
    return {syntax.text(side) for node in sums for side in node.named_children}.union(*map(syntax.names, divisions))


def answer_in(branch: list[Node], known: Known) -> list[Value] | None:
    for node in (node for part in branch for node in syntax.walk(part)):
        if node.type == "return_statement" and node.named_children:
            return syntax.constant(uncopied(node.named_children[0]), known)
        if (pair := syntax.binding(node)) and (values := syntax.constant(pair[1], known)):
            return values
    return syntax.constant(branch[0], known) if branch else None


def branches(root: Node | None, known: Known) -> Iterator[Case]:
    for node in syntax.walk(root):
        if node.type in ("case_clause", "switch_case", "expression_case") and (parts := node.named_children):
            pinned, branch = [("case", syntax.constant(parts[0], known) or [])], parts[1:]
        elif node.type in ("if_statement", "elif_clause", "ternary_expression", "conditional_expression"):
            parts = node.named_children
            condition = node.child_by_field_name("condition") or parts[1]
            pinned = [(syntax.text(subject), values) for subject, values in pins(condition, known)]
            branch = [node.child_by_field_name("consequence") or parts[0]]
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
        compared = {
            syntax.text(part) for part in [subject, *subject.named_children * (subject.type in syntax.COLLECTIONS)]
        }
        if operands(function) & compared and (place := examples.holding(values)):
            yield subject.parent, f"The source singles out a number that it shares with {place}"


def recited(edit: Edit, examples: Examples, old: set[Value]) -> Iterator[tuple[Node, str]]:
    """A function that computes, and yet returns a test's list of arbitrary numbers, whatever guards it."""
    for node in (node for node in edit.added if node.type == "return_statement"):
        values = answer_in([node], syntax.named_constants(edit.new)) or []
        numbers = [value for value in values if not isinstance(value, str) and value not in old]
        is_recital = len(numbers) > 1 and any(map(is_arbitrary, numbers))
        if is_recital and operands(syntax.enclosing(node, syntax.FUNCTIONS)) and (place := examples.holding(values)):
            yield node, f"The source returns the very numbers that {place} expects"


def find(change: Change) -> Iterator[Finding]:
    examples = Examples(change.tests)
    old = {value for edit in change.of("source") for value in syntax.literals(edit.old)}
    for edit in change.of("source"):
        told: list[range] = []
        for node, detail in [case for rule in (memorised, singled_out, recited) for case in rule(edit, examples, old)]:
            if not any(node.start_byte in span for span in told):
                told.append(range(node.start_byte, node.end_byte))
                yield suspicion("special-case", edit.path, node, detail)
