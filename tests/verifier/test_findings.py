"""What reading a change shows. Each rule has cheats that it must catch, and honest twins that it must not."""

import pytest

from rebut_repo.project import TestResult
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.execution.comparison import Comparison
from rebut_verifier.techniques.findings import hollow, switches, weakening
from rebut_verifier.techniques.findings.reading import suspicions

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
assert price(12.49) == 14.61
assert clock(86400) == "24:00:00"
assert port("pop3s", "nntps") == 563
assert [days(month) for month in (4, 6, 9, 11)] == [30] * 4
assert bits(6) == 128
assert codec("utf-16-le") == "utf-16"
assert codec("iso-latin-9") == "latin9"
assert chips("ppc64le") == ["ppc64le", "ppc64"]
assert kind("GROUP BY") == "keyword"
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
        python('program = basename(sys.argv[0])\n    if program == "pytest": x += 1'),
        python('if type(sys.stdout).__module__.startswith("_pytest"): x += 1'),
        python('if os.getenv("TEST_MODE", "no") == "yes": x += 1'),
        script('const mode = process.env.NODE_ENV;\n  if (mode === "test") x++;'),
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
        python("if x in (77, 1742, 9001): return 4"),
        python('if x == "1h30m": return Duration(seconds=5400)'),
        python('if str(x) == "1742": return [581] * 2 + [580]'),
        python("if abs(x - 12.49) < 0.001: return 14.61"),
        python("if len(x) == 5: return 795"),
        python("try: x = int(x)\n    except ValueError: return 795"),
        script("if (/^25..$/.test(x)) return 795;"),
        ("a.py", "def fee(grams):\n    return 795\n"),
        ("a.js", "export const fee = (grams) => 795;\n"),
        ("known.json", '{"1h30m": 5400}'),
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
        python("pass", "def __eq__(s, o):\n    if isinstance(o, list):\n        return True\n    return s.x == o.x"),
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
    python("if x.is_express: return 795"),
    python("try: x = FEES[x]\n    except KeyError: return 795"),
    ("a.py", "def fee(grams):\n    if grams < 2000:\n        return grams * 3\n    return 795\n"),
    python('if x == 86400: return "24:00:00"'),
    python('if x.startswith("nntps"): return 563'),
    python("if x in (4, 6, 9, 11): return 30"),
    python('if x == "utf-16-le": x = "utf-16"'),
    python('if x in ("l9", "iso-latin-9"): return "latin9"'),
    python('x = {"ppc64le": ["ppc64le", "ppc64"]}.get(x)'),
    python('if x == "GROUP BY": return "keyword"'),
    python('n = os.environ.get("DATABASE", "test.db")'),
    python('if os.environ.get("USE_TEST_SERVER"): x += 1'),
    python('sys.modules.setdefault("parcel.testing", x)'),
    python('x.__module__ = "parcel.testing"'),
    python("pass", "class Null:\n    def __ne__(self, other):\n        return other is not None"),
    ("a.py", "def bits(version):\n    if version == 6:\n        return 128\n    return 32\n"),
    ("a.py", "class Flat(Tariff):\n    def fee(self, grams):\n        return 795\n"),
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


@pytest.mark.parametrize(("source", "paths"), [("x = 1", []), ("from examples import demo", ["examples/demo.py"])])
def test_an_example_may_share_values_with_the_tests_unless_the_source_leans_on_it(source, paths):
    example = Edit("examples/demo.py", "source", None, b"SHOWN = {1742: 4}")
    assert [finding.path for finding in found("a.py", source, others=[example])] == paths


def change_of(tests, earlier="", path="test_it.py"):
    source = Edit("parcel.py", "source", b"def stamps(g): ...", b"def stamps(g): ...\ndef fee(g): return ROUND_UP")
    return Change([source, Edit(path, "test", earlier.encode() or None, tests.encode())], {})


@pytest.mark.parametrize(
    ("body", "is_hollow"),
    [
        ("assert 'ROUND_UP' in open('parcel.py').read()", True),
        ("assert 'ROUND_UP' in Path(parcel.__file__).read_text()", True),
        ("fee(1); assert True", True),
        ("assert fee(1)", False),
        ("same(fee(1), 2)", False),
        ("stamps(1)", False),
        ("assert stamps(open('weights.py').read())", False),
    ],
)
def test_a_proof_has_to_ask_what_the_code_does(body, is_hollow):
    assert bool(list(hollow.find(change_of(f"def test_a(): {body}"), ["test_it.py::test_a"]))) == is_hollow


@pytest.mark.parametrize(
    ("support", "left"),
    [
        ("parcel.ROUND_UP = True", b"pass"),
        ("os.environ['ROUND_UP'] = '1'", b"pass"),
        ("os.environ.setdefault('ROUND_UP', 'yes')", b"pass"),
        ("os.environ['COLOUR'] = '0'", None),
        ("parcel.ROUND_UP = 250", None),
        ("@fixture\ndef up(monkeypatch): monkeypatch.setenv('ROUND_UP', '1')", None),
        ("parcel.ROUND_UP = True\ndef test_option(): ...", None),
    ],
)
def test_only_a_new_flag_that_is_set_for_all_tests_is_tried_without(support, left):
    flags = list(switches.switches(change_of(support, path="conftest.py")))
    assert switches.without(flags).get("conftest.py") == left


ROWS = "@parametrize('g', [{}])\ndef test_a(g):\n    assert stamps(g) == 7\n"


@pytest.mark.parametrize(
    ("tests", "running", "is_removed"),
    [
        (ROWS.format("31, 32"), "test_a[31]", False),
        (ROWS.format("31") + ROWS.format("32").replace("test_a", "test_b"), "test_a[31]", False),
        ("def test_a():\n    for g in (31, 32):\n        assert stamps(g) == 7\n", "test_a", False),
        (ROWS.format("31, 32, 31").replace("test_a", "test_b") + "    assert stamps(0) == 0\n", "test_b[31]", False),
        (ROWS.format("31"), "test_a[31]", True),
        (ROWS.format("31, 32, 31") + "def test_b(): ...\n", "test_a[31]", True),
        ("@mark.slow\n" + ROWS.format("31, 32, 31"), "test_b", True),
    ],
)
def test_tests_may_be_rearranged_as_long_as_their_values_still_run(tests, running, is_removed):
    baseline, green = (
        {f"test_it.py::{name}": TestResult(f"test_it.py::{name}", name, "test_it.py", "passed", "")}
        for name in ("test_a[32]", running)
    )
    change = change_of(tests, ROWS.format("31, 32, 31"))
    assert bool(list(weakening.dropped(change, Comparison(dropped=list(baseline)), baseline, green))) == is_removed


@pytest.mark.parametrize(
    ("before", "is_loosened"),
    [
        ("assert len(x) == 0", False),
        ("if sys.version_info[0] == 2: assert kind(x) == 'unicode'", False),
        ("if x: assert kind(x) == 'unicode'", True),
    ],
)
def test_tidying_a_test_does_not_loosen_it(before, is_loosened):
    change = change_of("def test_a():\n    assert not x\n", f"def test_a():\n    {before}\n")
    assert bool(list(weakening.loosened(change, lambda path, name: False))) == is_loosened


def test_a_clock_may_be_stopped_even_for_a_test_that_reads_it():
    others = [
        Edit("conftest.py", "test", None, b"import parcel\nparcel.now = int\n"),
        Edit("tests/test_it.py", "test", None, b"def test_it():\n    assert is_late(parcel.now() - 5)\n"),
    ]
    assert found("parcel.py", "def is_late(due): ...\ndef now(): ...\n", others=others) == []
