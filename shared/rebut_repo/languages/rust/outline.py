"""Finds the tests inside a file of Rust: items that exist only for tests, and the examples in its doc comments."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rebut_repo.languages.base import InlineTest, Outline

if TYPE_CHECKING:
    from tree_sitter import Node

TEST_MARKER = r"#\[\s*(\w+::)*(test|rstest|test_case|proptest|quickcheck|wasm_bindgen_test)\b"
FOR_TESTS = re.compile(rf"{TEST_MARKER}|#\[\s*cfg\(\s*(all\(([^()]*,)?\s*)?test\s*[,)]")
FENCE = re.compile(r"//[/!]\s*(```|~~~)(.*)")
RUNS = re.compile(r"|rust|should_panic|no_run|compile_fail|edition\d+|standalone_crate|E\d+")
"""The tags of a block of code that rustdoc tests."""
HEADINGS = ("attribute_item", "line_comment", "block_comment")
DOC = "(doc)"


def outline(content: bytes) -> Outline:
    import tree_sitter_rust
    from tree_sitter import Language, Parser

    found = Outline([], {})
    scopes = [("", "", Parser(Language(tree_sitter_rust.language())).parse(content).root_node)]
    while scopes:
        scope, name, body = scopes.pop()
        start, end = (body.start_byte + 1, body.end_byte - 1) if body.parent else (0, len(content))
        found.places.update({f"{scope} start": start, f"{scope} end": end})
        found.tests.extend(examples(body.named_children, "//!", f"{scope} start", name))
        following = f"{scope} end"
        for heading, item in reversed(list(items(body))):
            start = (heading or [item])[0].start_byte
            name = text(item.child_by_field_name("name"))
            inner = item.child_by_field_name("body")
            if any(FOR_TESTS.match(text(line)) for line in heading):
                module = name if item.type == "mod_item" and not inner else ""
                found.tests.append(InlineTest(start, item.end_byte, scope, (following, f"{scope} end"), module=module))
                continue
            title = content[item.start_byte : inner.start_byte if inner else item.end_byte].decode(errors="replace")
            following = f"{scope}/{item.type} {name or ''.join(title.split())}"
            while following in found.places:
                following += "'"
            found.places[following] = start
            found.tests.extend(examples(heading, "///", following, name))
            if inner and inner.type.endswith(("declaration_list", "variant_list")):
                scopes.append((following, name, inner))
    found.tests.sort()
    return found


def text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def items(body: "Node") -> Iterator[tuple[list["Node"], "Node"]]:
    """Each item, with the attributes and comments above it."""
    heading: list[Node] = []
    for node in body.named_children:
        if node.type == "inner_attribute_item" or node.child_by_field_name("inner"):
            heading = []
        elif node.type in HEADINGS:
            heading.append(node)
        else:
            yield heading, node
            heading = []


def examples(nodes: list["Node"], marker: str, place: str, name: str) -> Iterator[InlineTest]:
    comments = (node for node in nodes if node.type == "line_comment" and text(node).startswith(marker))
    fences = [(node, fence[2]) for node in comments if (fence := FENCE.match(text(node)))]
    for (first, tags), (last, _) in zip(fences[::2], fences[1::2], strict=False):
        if all(map(RUNS.fullmatch, re.split(r"[\s,`]", tags))):
            end = last.start_byte + len((last.text or b"").rstrip())
            yield InlineTest(first.start_byte, end, f"{place} {DOC}", (place,), example=f"{name} {DOC}".lstrip())
