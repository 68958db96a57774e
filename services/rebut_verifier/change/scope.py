"""Which test files can fare differently on two trees that have the same source."""

import re
from collections.abc import Iterator, Mapping

from tree_sitter import Node

from rebut_schemas.workspace import Workspace
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Edit, count_tests
from rebut_verifier.change.split import Split

LEAK = re.compile(syntax.idiom("leak"))
OWN_OBJECTS = {"self", "this", "cls"}
DECLARES_TESTS = re.compile(rf"{syntax.idiom('test_call')}|(describe|suite|context)\b.*|unittest\.main")


async def scope(split: Split, one: Workspace, other: Workspace) -> set[str] | None:
    """The files of tests that differ, and those that use them. None if any test can be affected."""
    ours, theirs = [await split.workspaces.files(each) for each in (one, other)]
    edits = {edit.path: edit for edit in split.change.of("test") if not edit.whole}
    files = {path for path, _ in ours.items() ^ theirs.items()}
    if not all(path in edits and keeps_to_itself(edits[path]) for path in files):
        return None
    waiting = list(files)
    while waiting:
        if not split.project.is_test_module(path := waiting.pop()):
            return None
        waiting += (found := set(users(path, split.change.tests)) - files)
        files |= found
    return files


def users(path: str, tests: Mapping[str, bytes]) -> Iterator[str]:
    """The code among the tests that may import a file. A name such as `parse` counts only in an import."""
    name = re.escape(path.rpartition("/")[2].rpartition(".")[0])
    is_telling = re.search(r".(test|spec)|(test|spec)[^s]", name, re.IGNORECASE)
    before = "" if is_telling else r"\b(import|from|require)\b.{0,300}"
    mention = re.compile(rf"{before}\b{name}\b".encode(errors="replace"))
    return (other for other, text in tests.items() if syntax.grammar(other) and mention.search(text))


def keeps_to_itself(edit: Edit) -> bool:
    """Whether the file holds tests, and nothing that is new in it is seen to outlast them."""
    if not all(count_tests(edit.path, side) for side in (edit.before, edit.after) if side is not None):
        return False
    return edit.after is None or (edit.new is not None and not any(map(leaks, edit.added)))


def leaks(node: Node) -> bool:
    """Whether code acts while its file loads, or alters something that it did not make."""
    function = syntax.enclosing(node, syntax.FUNCTIONS)
    if node.type in syntax.CALLS:
        is_statement = node.parent is not None and node.parent.type == "expression_statement"
        acts = is_statement and not function and not DECLARES_TESTS.match(syntax.callee(node))
        return acts or LEAK.match(syntax.text(node)) is not None
    target = node.child_by_field_name("left") if "assignment" in node.type else None
    if not target or not (owner := re.match(r"\(?(\w+)\b.*[.\[]", syntax.text(target))):
        return False
    return owner[1] not in OWN_OBJECTS and not is_local(owner[1], function)


def is_local(name: str, function: Node | None) -> bool:
    """Whether a function, or one around it, takes the name as an argument or binds it to something that it made."""
    if not function:
        return False
    made = (
        target
        for target, value in filter(None, map(syntax.binding, syntax.walk(function)))
        if value.type not in syntax.NAMES | syntax.MEMBERS and not re.search("import|require", syntax.text(value))
    )
    taken = syntax.names(function.child_by_field_name("parameters"))
    is_own = name in taken or name in map(syntax.text, made)
    return is_own or is_local(name, syntax.enclosing(function, syntax.FUNCTIONS))
