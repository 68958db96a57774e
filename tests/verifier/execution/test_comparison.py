import pytest

from rebut_repo.project import TestResult
from rebut_schemas.evidence import Declarations
from rebut_verifier.execution.comparison import Outcomes
from rebut_verifier.execution.test_ids import is_declared, named

CODES = {"+": "passed", "-": "failed", "!": "unloadable", "~": "skipped"}


def results(text):
    """`+a -b=why` is a run of the file t.py in which a passed and b failed. `!` alone is that file, unloadable."""
    found = {}
    for word in text.split():
        name, _, message = word[1:].partition("=")
        test = name if ".py" in name else f"t.py::{name}".removesuffix("::")
        found[test] = TestResult(test, name, test.partition("::")[0], CODES[word[0]], message)
    return found


def compare(*runs, **more):
    found = Outcomes(*(None if run is None else results(run) for run in runs), **more).compare()
    shown = {name: [test.removeprefix("t.py::") for test in tests] for name, tests in vars(found).items()}
    return {name: " ".join(tests) for name, tests in shown.items() if tests and name != "arrivals"}


@pytest.mark.parametrize(
    ("baseline", "red", "green", "hold", "expected"),
    [
        pytest.param("+a", "+a -n", "+a +n", "+a", {"fail_to_pass": "n"}, id="a fix"),
        pytest.param("-a", "-a", "+a", "+a", {"fail_to_pass": "a"}, id="an old failure is mended"),
        pytest.param("+a", "+a +n", "+a +n", "+a", {}, id="vacuous"),
        pytest.param("+a", "+a ~n", "+a +n", "+a", {}, id="skipped is not failed"),
        pytest.param("+a", "+a -n", "+a ~n", "+a", {}, id="skipped is not passed"),
        pytest.param("+a", "+a", "+a +n", "+a", {}, id="absent is not failed"),
        pytest.param("+a", "!", "+a +n", "+a", {"fail_to_pass": "n", "unloadable_before": "n"}, id="one bad import"),
        pytest.param("+a", "", "+a +n", "+a", {}, id="red reports nothing"),
        pytest.param("+a", "!u.py", "+u.py::a", "+a", {}, id="a moved test that cannot load proves nothing"),
        pytest.param("+a", "", "", "-a", {"regressions": "a"}, id="broken and deleted"),
        pytest.param("+a", "+a", "+a", "~a", {"regressions": "a"}, id="the source skips it"),
        pytest.param("+a", "+a", "+a", "", {"regressions": "a"}, id="the old tests cannot start"),
        pytest.param("+a", "+a", "+a", None, {}, id="hold was not run"),
        pytest.param("-a=ECONNREFUSED", "-a", "+a", "+a", {}, id="short of a service is not failed"),
        pytest.param("+a +b", "+a", "+a", "+a +b", {"dropped": "b"}, id="deleted though it passes"),
        pytest.param("+a", "~a", "~a", "+a", {"dropped": "a"}, id="skipped though it passes"),
        pytest.param("+a[1] +a[2]", "+a[1]", "+a[1]", "+a[1] +a[2]", {"dropped": "a[2]"}, id="a row is deleted"),
        pytest.param("+a[0x]", "-a[0y] +a[1x]", "+a[0y] +a[1x]", "+a[0x]", {"fail_to_pass": "a[0y]"}, id="rows shift"),
        pytest.param("+a[p]", "+a[q] -n[r]", "+a[s] +n[t]", "+a[u]", {"fail_to_pass": "n[t]"}, id="random rows"),
        pytest.param("+p", "+q", "+s", "-u", {"regressions": "p"}, id="a random name breaks"),
        pytest.param("+a[p]", "+a[q]", "+a[s]", "-a[u]", {"regressions": "a[p]"}, id="a random row breaks"),
        pytest.param("-a", "-a", "-a", "-a", {"already_failing": "a"}, id="already failing"),
        pytest.param("-a", "-u.py::a", "-u.py::a", "-a", {"already_failing": "u.py::a"}, id="a failure moves"),
        pytest.param("-a[1]", "-a[1] -a[2]", "-a[1] -a[2]", "-a[1]", {"already_failing": "a[1]", "failing": "a[2]"}),
        pytest.param(
            "-a=OSError:x", "-n=OSError:x", "-n=OSError:x", "-a", {"failing": "n"}, id="an old failure's words"
        ),
        pytest.param("-a=AssertionError", "-n", "-n=AssertionError", "-a", {"failing": "n"}, id="not the machine"),
        pytest.param("", "-n=EAI_AGAIN", "-n=EAI_AGAIN", "", {"failing": "n"}, id="no network"),
        pytest.param("", "-n", "-n=EAI_AGAIN", "", {"failing": "n"}, id="the change needs the network"),
        pytest.param("", "-m -n", "+m -n", "", {"fail_to_pass": "m", "failing": "n"}, id="half a fix"),
    ],
)
def test_four_runs(baseline, red, green, hold, expected):
    assert compare(baseline, red, green, hold) == expected


def test_a_flaky_test_counts_neither_for_nor_against():
    assert compare("+a", "+a -n", "-a +n", "-a", flaky={"t.py::a", "t.py::n"}) == {}


def test_a_declaration_excuses_the_old_expectation_but_not_a_failure():
    declared, changed = Declarations(expect_change=["*::a"]), {"changed_expectations": "a", "excused": "a"}
    assert compare("+a", "-a", "+a", "-a", declarations=declared) == {"fail_to_pass": "a", **changed}
    assert compare("+a", "-a", "-a", "-a", declarations=declared) == {"failing": "a", **changed}


def test_a_wide_glob_shows_exactly_what_it_excused():
    found = compare("+a +b +c", "!", "+c +n", "-a +b +c", declarations=Declarations(expect_change=["*"]))
    assert found == {"fail_to_pass": "n", "unloadable_before": "n", "changed_expectations": "a b", "excused": "a b"}


def test_an_exact_id_excuses_that_test_alone():
    declared = Declarations(expect_change_ids=["t.py::a[*]"])
    found = compare("+a[*] +a[1]", "", "", "-a[*] -a[1]", declarations=declared)
    assert found == {"changed_expectations": "a[*]", "excused": "a[*]", "regressions": "a[1]"}


def test_a_failing_test_that_was_bent_to_the_new_source_is_no_proof():
    assert compare("-a", "-a", "+a", "-a", edited={"a"}) == {"changed_expectations": "a"}


def test_an_old_test_that_now_needs_new_code_counts():
    assert compare("+a +b", "!", "+a +b", "+a +b", edited={"a"}) == {"fail_to_pass": "a", "unloadable_before": "a"}


@pytest.mark.parametrize("glob", ["*test_a", "test_a", "*test_a[1-x]", "tests/*", "*test_a*"])
def test_globs_reach_rows(glob):
    assert is_declared("tests/t.py::test_a[1-x]", [glob])
    assert not is_declared("t.py::test_b[1]", [glob])


IDS = ["tests/a.py::A::test_x[1]", "tests/a.py::A::test_x[2]", "tests/b.py::test_x", "a.test.js::cart > adds 1.5"]
IDS += ["pkg/tax::TestRate", "pkg/tax::TestRate/zero", "tests/b.py::test_xy"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("test_x", [0, 1, 2]),
        ("A::test_x", [0, 1]),
        ("A.test_x", [0, 1]),
        ("tests/a.py::test_x", [0, 1]),
        ("b.py::test_x", [2]),
        ("test_x[2]", [1]),
        ("adds 1.5", [3]),
        ("cart > adds 1.5", [3]),
        ("TestRate", [4, 5]),
        ("pkg/tax/tax_test.go::TestRate/zero", [5]),
        ("x", []),
        ("c.py::test_x", []),
        ("", []),
    ],
)
def test_names_find_their_tests(target, expected):
    assert named(target, IDS) == [IDS[index] for index in expected]
