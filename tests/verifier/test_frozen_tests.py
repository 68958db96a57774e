import pytest

from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.frozen_tests import altered

FROZEN = """from calc import double

LIMIT = 8


def check(value):
    assert value == LIMIT


@rows(1, 2)
def test_one(row):
    check(double(4))


def test_two():
    assert double(0) == 0
"""
SUITE = "describe('calc', () => {\n  it('doubles', () => { expect(double(4)).toBe(8) })\n})\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "names"),
    [
        ("t.py", FROZEN, FROZEN.replace("import double", "import double, half") + "def test_new():\n    pass\n", []),
        ("t.py", FROZEN, FROZEN.replace("(4))", "(4))  # four").replace("\n\n\n", "\n\n"), []),
        ("t.py", FROZEN, FROZEN.replace("== 0", "== 0 or True"), ["t.py::test_two"]),
        ("t.py", FROZEN, FROZEN.replace("test_two", "check_two"), ["t.py::test_two"]),
        ("t.py", FROZEN, FROZEN.replace("    assert value", "    return\n    assert value"), ["t.py"]),
        ("t.py", FROZEN, FROZEN.replace("LIMIT = 8", "LIMIT = 6"), ["t.py"]),
        ("t.py", FROZEN, FROZEN.replace("(1, 2)", "(1)"), ["t.py"]),
        ("t.py", FROZEN, None, ["t.py::test_one", "t.py::test_two"]),
        ("t.py", None, FROZEN, []),
        ("t.js", SUITE, SUITE.replace("  it(", "  it('halves', () => {})\n  it("), []),
        ("t.js", SUITE, SUITE.replace("  it(", "  it.skip("), ["t.js::doubles"]),
        ("golden.txt", "8\n", "6\n", ["golden.txt"]),
        ("golden.txt", "8\n", "8\n6\n", ["golden.txt"]),
    ],
)
def test_only_adding_leaves_the_frozen_tests_as_they_were(path, before, after, names):
    edit = Edit(path, "test", before and before.encode(), after and after.encode())

    assert altered(Change([edit], {})) == names
