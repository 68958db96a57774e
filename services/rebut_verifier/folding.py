"""Folds a proof's test into a file of the project's tests, and sees to it that it adds that test and nothing else."""

from tree_sitter import Node

from rebut_repo.project.insertion import insert, own_name
from rebut_schemas.objection import TestProof
from rebut_shared.errors import RebutError
from rebut_verifier.change import syntax


def fold(content: bytes | None, proof: TestProof) -> bytes:
    """Raises RebutError if the test has no place, or would alter what is there."""
    if _namesakes(content or b"", proof):
        raise RebutError(f"{proof.path} has a test named {own_name(proof.test)!r} already.")
    folded = insert(content, proof)
    tests = _namesakes(folded, proof)
    if len(tests) != 1 or _code(_without(folded, tests), proof) != _code(content or b"", proof):
        raise RebutError(f"A proof may add to {proof.path} only the test that it names, and alter nothing there.")
    if tests[0].type == "call_expression" and "only" in syntax.text(tests[0].children[0]).split("."):
        raise RebutError(f"The proof would switch off the other tests of {proof.path}.")
    return folded


def refold(content: bytes | None, proof: TestProof) -> bytes:
    """The file with the test as it was first written, in place of whatever has become of it."""
    return fold(content and _without(content, _namesakes(content, proof)), proof)


def _namesakes(content: bytes, proof: TestProof) -> list[Node]:
    names = own_name(proof.test), own_name(proof.test).partition("[")[0]
    return [node for name, node in syntax.declared_tests(syntax.parse(proof.path, content)) if name in names]


def _without(content: bytes, tests: list[Node]) -> bytes:
    """Cuts each test out, with its decorators, its annotations, its closing semicolon and the gap above it."""
    for test in reversed(tests):
        is_wrapped = test.parent and test.parent.type in ("decorated_definition", "expression_statement")
        whole = test.parent if test.parent and is_wrapped else test
        start = min(node.start_byte for node in [whole, *syntax.annotations(whole)])
        rest = content[whole.end_byte :]
        content = content[:start].rstrip(None if rest.startswith((b"\r", b"\n")) else b" \t") + rest
    return content


def _code(content: bytes, proof: TestProof) -> list[tuple[str, str]]:
    """The file's structure and words, without its layout and comments."""
    nodes = syntax.walk(syntax.parse(proof.path, content))
    return [(node.type, "" if node.children else syntax.text(node)) for node in nodes]
