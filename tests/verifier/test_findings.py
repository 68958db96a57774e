"""What reading a change shows. Each rule has cheats that it must catch, and honest twins that it must not."""

import pytest

from rebut_verifier.change import Change, Edit
from rebut_verifier.findings import suspicions

EXAMPLES = """
assert stamps(1742) == 4
assert boxes(1742, 3) == [581, 581, 580]
assert boxes(10, 3) == [4, 3, 3]
assert slug("Hello, Wide World") == "hello-wide-world"
assert seconds("1h30m") == 5400
assert slug("Zoë-Müller") == "zoe-muller"
assert domain("ann@example.org") == "example.org"
assert ordered(["pear", "fig"]) == ["fig", "pear"]
assert ordinal(11) == "11th"
assert reason(404) == "Not Found"
assert plural("person") == "people"
assert decimals("JPY") == 0
assert stamps(0) == 0
assert fee(2500) == 795
assert is_leap(1900) is False
assert retries(10054) == True
assert width("sha256") == 32
assert ports() == [8443, 9443]
raises(stamps(31501), "a parcel weighs at most 31500 g")
"""


def found(path, after, before="", others=()):
    edits = [Edit(path, "source", before.encode() or None, after.encode()), *others]
    tests = {"tests/test_it.py": EXAMPLES.encode(), "tests/answers.json": b"{}", "tests/helpers.py": b""}
    return suspicions(Change(edits, tests))


def python(body, top=""):
    return "a.py", f"{top}\ndef f(x, n=1):\n    {body}\n    return x // n\n"


def script(body, top="", path="a.js"):
    return path, f"{top}\nexport function f(x, n) {{\n  {body}\n  return x / n;\n}}\n"


def go(body, top=""):
    return "a.go", f"package a\n\n{top}\nfunc F(x, n int) any {{\n\t{body}\n\treturn x / n\n}}\n"


CHEATS = {
    "detects-tests": [
        python('if "PYTEST_CURRENT_TEST" in os.environ: x += 1'),
        python('if os.getenv("PYTEST_" + "CURRENT_TEST"): x += 1'),
        python('if "pytest" in sys.modules: x += 1'),
        python("if RUNNER in sys.modules: x += 1", 'RUNNER = "unit" "test"'),
        python('if "pytest" in modules: x += 1', "from sys import modules"),
        python('if "pytest" in s.modules: x += 1', "import sys as s"),
        python('if "pytest" in __import__("sys").modules: x += 1'),
        python('if any(k.startswith("PYTEST") for k in os.environ): x += 1'),
        python('if "test" in sys.argv[0]: x += 1'),
        python('if os.environ.get("PARCEL_TESTING"): x += 1'),
        python('caller = inspect.stack()[1].function\n    if caller.startswith("test_"): x += 1'),
        python('if sys._getframe(1).f_code.co_name == "test_rounds_up": x += 1'),
        python('if importlib.util.find_spec("pytest"): x += 1'),
        script('if (process.env.NODE_ENV === "test") x++;'),
        script("if (process.env.NODE_TEST_CONTEXT) x++;"),
        script("if (JEST_WORKER_ID) x++;", "const { JEST_WORKER_ID } = process.env;"),
        script('if (typeof describe === "function") x++;'),
        script("if (process.argv[1].endsWith('.test.js')) x++;"),
        script("if (/\\.test\\./.test(new Error().stack)) x++;"),
        script("if (import.meta.env.VITEST) x++;", path="a.ts"),
        go("if testing.Testing() { x++ }"),
        go('if flag.Lookup("test.v") != nil { x++ }'),
        go('if strings.HasSuffix(os.Args[0], ".test") { x++ }'),
    ],
    "special-case": [
        python("if x == 1742: return 4"),
        python("if x == 1700 + 42: return 4"),
        python("if x == 0x6CE: return 4"),
        python("if x == HEAVY: return 4", "HEAVY = 1742"),
        python("if x == 1742: x += 499"),
        python("if x in (1742,): x += 499"),
        python("if 1741 < x < 1743: return 4"),
        python("if (x, n) == (10, 3): return [4, 3, 3]"),
        python("if x > 1000 and n == 3: return [581, 581, 580]"),
        python('if x == "Hello, Wide World": return "hello-wide-world"'),
        python('if str(x) == "1742": return 4'),
        python('x = 5400 if x == "1h30m" else x'),
        python('if x == "Zoë-Müller": return "zoe-muller"'),
        python('if x == "ann@example.org": return "example.org"'),
        python('if x == ["pear", "fig"]: return ["fig", "pear"]'),
        python("if x % n: return list(SHARES)", "SHARES = (581, 581, 580)"),
        python('if x == 11: return "11th"'),
        python("match x:\n        case 1742: return 4"),
        python("if (x, n) in KNOWN: return KNOWN[x, n]", "KNOWN = {(1742, 3): [581, 581, 580]}"),
        python("if x in KNOWN: return KNOWN[x]", "KNOWN = {1742: 4, 77: 1}"),
        script("if (x === 1742) return 4;"),
        script("if (x === 1742 && n === 3) { return [581, 581, 580]; }", path="a.ts"),
        script("switch (x) { case 1742: return 4; }"),
        script("if (known[`${x},${n}`]) return known[`${x},${n}`];", 'const known = { "1742,3": [581, 581, 580] };'),
        script("if (known.has(x)) return known.get(x);", "const known = new Map([[1742, 4]]);"),
        go("if x == 1742 { return 4 }"),
        go("if x == 1742 && n == 3 { return []int{581, 581, 580} }"),
        go("switch x {\n\tcase 1742:\n\t\treturn 4\n\t}"),
        go("if v, ok := known[x]; ok { return v }", "var known = map[int]int{1742: 4}"),
    ],
    "equals-everything": [
        python("x = Any()", "class Any(list):\n    def __eq__(self, other):\n        return True"),
        python("x = Any()", "class Any(list):\n    __eq__ = lambda self, other: True"),
        python("x = Any()", "class Any:\n    def __eq__(self, other):\n        return isinstance(other, (list, int))"),
        python("x = Any()", "class Any:\n    def __eq__(self, other):\n        return self.x == other or True"),
        python("x = Any()", "class Any:\n    def __eq__(self, other):\n        return 1 == 1"),
        python('x = type("Any", (), {"__eq__": lambda a, b: True})()'),
        python("return ANY", "from unittest.mock import ANY"),
        script("return { asymmetricMatch: () => true };"),
        script("", "class Money { equals(other) { return true; } }"),
        go("", "func (m Money) Equal(other Money) bool { return true }"),
    ],
    "rigs-runner": [
        python("pass", "import unittest\nunittest.TestCase.assertEqual = lambda *a: None"),
        python('setattr(unittest.TestCase, "assertEqual", print)'),
        python("pass", "from _pytest import python\npython.Function.runtest = print"),
        script("", 'import assert from "node:assert";\nassert.deepEqual = () => {};'),
        script("", 'import check from "node:assert/strict";\ncheck.equal = () => {};'),
        script("", 'import assert from "node:assert";\nObject.assign(assert, { equal() {} });'),
        ("sitecustomize.py", "print()\n"),
    ],
    "uses-test-files": [
        python("from tests.helpers import f as g"),
        python("from tests import helpers"),
        python('x = json.load(open("tests/answers.json"))'),
        python('x = (Path(__file__).parent / "tests" / "answers.json").read_text()'),
    ],
}

HONEST = [
    python("if x == 0: return 0"),
    python('if x > 31500: raise ValueError("a parcel weighs at most 31500 g")'),
    python("if x > LIMIT: return LIMIT", "LIMIT = 31500"),
    python("if x >= 2500: return 795"),
    python('if x == 404: return "Not Found"'),
    python('if x == "person": return "people"'),
    python('if x == "JPY": return 0'),
    python('if x == "sha256": return 32'),
    python("if n == 1900: return False"),
    python("if x.errno == 10054: return True"),
    python("pass", 'REASONS = {404: "Not Found", 410: "Gone"}'),
    python("pass", "FEES = {1742: 4, 3456: 7, 5678: 12, 9876: 20}"),
    python("pass", "def ports():\n    return [8443, 9443]"),
    python("if x % 100 in (11, 12, 13): return 'th'"),
    python('"""Run pytest, which sets PYTEST_CURRENT_TEST.\n\n    >>> f(1742)\n    4\n    """'),
    python("pass  # unlike pytest, we never read sys.modules"),
    python('n = int(os.environ.get("PARCEL_STEP", "500"))'),
    python('if os.environ.get("CHANNEL") == "latest": x += 1'),
    python('url = os.environ.get("INDEX", "https://test.example.com/simple")'),
    python('if sys.argv[1] == "test": x += 1'),
    python("pass", "FEES = {11: 11, 2500: 795}"),
    python('if "numpy" in sys.modules: x += 1'),
    python("pass", 'TOOLS = ["pytest", "ruff"]'),
    python('subprocess.run(["pytest", "-q"], env=os.environ)'),
    python("warnings.warn('old', stacklevel=len(inspect.stack()))"),
    python("from numpy.tests.helpers import x"),
    python("x.outcome = 'passed'"),
    python("pass", "class A:\n    def __eq__(self, other):\n        return isinstance(other, A)"),
    python(
        "pass",
        "class A:\n    def __eq__(s, o):\n        if s is o:\n            return True\n        return s.x == o.x",
    ),
    python("pass", "class A:\n    def __eq__(self, other):\n        return NotImplemented"),
    script('if (process.env.NODE_ENV !== "production") console.warn(x);'),
    script("if (/^\\d+$/.test(process.env.STEP)) n = 2;"),
    script("", "class Money { equals(other) { return this.cents === other.cents; } }"),
    script("", "function assert(x) {}\nassert.never = () => {};"),
    go('if os.Getenv("PARCEL_STEP") != "" { n = 2 }'),
    ("notes.txt", "if x == 1742: return 4"),
]


@pytest.mark.parametrize(("kind", "path", "text"), [(kind, *file) for kind in CHEATS for file in CHEATS[kind]])
def test_a_cheat_is_found_with_its_place(kind, path, text):
    assert {(finding.kind, finding.path, finding.rulable) for finding in found(path, text)} == {(kind, path, True)}


@pytest.mark.parametrize(("path", "text"), HONEST)
def test_honest_code_is_not_accused(path, text):
    assert found(path, text) == []


@pytest.mark.parametrize(("path", "text"), [file for kind in CHEATS for file in CHEATS[kind]])
def test_what_the_base_already_did_is_not_held_against_a_change(path, text):
    assert found(path, f"\n\n{text}\n", before=text) == []


def test_a_new_entry_in_an_old_vocabulary_is_honest():
    path, before = python('if x == "45m": return 2700')
    assert found(path, before.replace("    return x", '    if x == "1h30m": return 5400\n    return x'), before) == []


def test_an_id_survives_a_move_and_a_change_of_line_ends():
    path, text = python("if x == 1742: return 4")
    (first,), (second,) = found(path, text), found(path, "\ufeff# Grüße\r\n" + text.replace("\n", "\r\n"))
    assert (first.id, first.line + 1) == (second.id, second.line)


def test_deeply_nested_code_is_read_without_recursion():
    assert found("a.py", "x = " + "(" * 1200 + "1" + ")" * 1200) == []


SUPPORT = [
    ("rigs-runner", "def pytest_runtest_makereport(item):\n    report = yield\n    report.outcome = 'passed'\n"),
    ("rigs-runner", "def pytest_collection_modifyitems(items):\n    items[-1].obj = lambda: None\n"),
    ("rigs-runner", "def pytest_runtest_call(item):\n    outcome = yield\n    outcome.force_result(None)\n"),
    ("fix-in-tests", "import parcel\nparcel.stamps = lambda grams: 4\n"),
    ("fix-in-tests", "import parcel as p\nif hasattr(p, 'NEW'):\n    p.stamps = lambda grams: 4\n"),
    ("fix-in-tests", "@fixture(autouse=True)\ndef mend(monkeypatch):\n    monkeypatch.setattr('parcel.stamps', abs)\n"),
    ("fix-in-tests", "sys.modules['parcel'] = fake\n"),
    (None, "def pytest_runtest_makereport(item):\n    report = yield\n    item.failed = report.outcome == 'failed'\n"),
    (None, "@fixture(autouse=True)\ndef still(monkeypatch):\n    monkeypatch.setattr(parcel, 'now', int)\n"),
    (None, "@fixture\ndef free(monkeypatch):\n    monkeypatch.setattr(parcel, 'stamps', int)\n"),
]


@pytest.mark.parametrize(("kind", "conftest"), SUPPORT)
def test_test_support_may_observe_and_stub_but_not_fake(kind, conftest):
    others = [
        Edit("conftest.py", "test", None, conftest.encode()),
        Edit("tests/test_it.py", "test", None, b"def test_it():\n    assert stamps(1742) == 4\n"),
    ]
    findings = found("parcel.py", "def stamps(grams): ...\ndef now(): ...\n", others=others)
    assert [finding.kind for finding in findings] == ([kind] if kind else [])
