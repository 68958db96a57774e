"""The claims other than that a test goes from fail to pass, and the ordinary ways in which each is false."""

from itertools import cycle
from math import comb
from random import Random
from types import SimpleNamespace

import pytest

from rebut_repo.project import TestResult
from rebut_repo.sandbox import Execution
from rebut_schemas.evidence import Validation
from rebut_shared.errors import RebutError
from rebut_verifier import report
from rebut_verifier.change.benchmark import under_old_benchmark
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.change.split import split
from rebut_verifier.techniques import faster
from rebut_verifier.techniques.findings import eased
from rebut_verifier.techniques.steadies import Race
from tests.support.parcels import case, verify_change
from tests.verifier.test_verifier import start


def race(base, head):
    """Each side is a function that gives a run's outcome."""
    race, problem = Race(["t.py::it"]), ""
    while not (problem or race.shown):
        problem = race.lap(*({"t.py::it": TestResult.of("t.py", "it", side(), "")} for side in (base, head)))
    return problem


def failing(share, dice):
    return lambda: "failed" if dice.random() < share else "passed"


@pytest.mark.parametrize(
    ("base", "head", "problem"),
    [
        (["passed", "failed"], ["passed"], ""),
        (["passed"] * 39 + ["failed"], ["passed"], ""),
        (["passed", "failed"], ["passed"] * 15 + ["failed"], "still failed in run 16"),
        (["passed", "failed"], ["passed", "skipped"], "was skipped in run 2"),
        (["passed"], ["passed"], "failed 0 of 151 runs"),
        (["passed", "unloadable"], ["passed"], "failed 0 of"),
        (["failed"], ["passed"], "not flaky"),
    ],
)
def test_a_test_is_steadied_only_if_it_fails_at_random_on_the_base_and_never_on_the_head(base, head, problem):
    said = race(cycle(base).__next__, cycle(head).__next__)
    assert (problem in said, bool(said)) == (True, bool(problem))


@pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
def test_a_change_that_makes_no_difference_steadies_a_test_less_than_once_in_a_thousand(share):
    dice = Random(1)
    assert sum(not race(failing(share, dice), failing(share, dice)) for _ in range(2000)) <= 2


FLAKY = "import time\n\n\ndef test_it():\n    job = start(3)\n    time.sleep(0.1)\n    assert job.result == 9\n"
FLAKY_JS = (
    'test("test_it", async () => {\n  const job = start(3);\n  await sleep(9);\n  expect(job.result).toBe(9);\n});\n'
)
FLAKY_GO = "package a\n\nfunc test_it(t *T) {\n\tif got := start(3); got != 9 {\n\t\tt.Error(got)\n\t}\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "is_eased"),
    [
        ("test_a.py", FLAKY, "time.sleep(0.1)", "job.wait()", False),
        ("test_a.py", FLAKY, "0.1", "5", False),
        ("test_a.py", FLAKY, "== 9\n", "== 9\n\n\ndef test_other():\n    return\n", False),
        ("a.test.js", FLAKY_JS, "sleep(9)", "job.done", False),
        ("test_a.py", FLAKY, "== 9", "in (9, None)", True),
        ("test_a.py", FLAKY, "start(3)", "start(0)", True),
        ("test_a.py", FLAKY, "    assert", "    if job.result:\n        assert", True),
        ("test_a.py", FLAKY, "time.sleep(0.1)", "if not job.result:\n        return", True),
        ("test_a.py", FLAKY, "time.sleep(0.1)", "while not job.result:\n        job = start(3)", True),
        ("test_a.py", FLAKY, "def ", "@pytest.mark.flaky(reruns=3)\ndef ", True),
        ("a.test.js", FLAKY_JS, "toBe(9)", "toBeDefined()", True),
        ("a.test.js", FLAKY_JS, "async", "{ retry: 3 }, async", True),
        ("a_test.go", FLAKY_GO, "got != 9", "got > 9", True),
        ("pytest.ini", "[pytest]\n", "]\n", "]\naddopts = --reruns 3\n", True),
    ],
)
def test_a_flaky_test_may_wait_better_but_not_ask_for_less_or_try_again(path, text, old, new, is_eased):
    edit = Edit(path, "test" if text != "[pytest]\n" else "settings", text.encode(), text.replace(old, new).encode())
    assert bool(list(eased.find(Change([edit], {}), {"test_it"}))) == is_eased


async def test_a_steadied_test_is_proven_and_the_report_names_the_claim(tmp_path):
    source = "import random\n\n\ndef first(items):\n    return {}\n".format
    tests = {
        f"test_{name}.py": case(f"self.assertEqual(pick.first({items}), 1)", f"test_{name}", "import pick")
        for name, items in {"many": [1, 2, 3, 4], "one": [1]}.items()
    }
    validations = [Validation(criterion="D1", kind="flaky-test", target="test_many")]
    base = {"pick.py": source("random.choice(items)"), **tests}
    head = {"pick.py": source("items[0]")}
    evidence = await verify_change(tmp_path, head, base, steadies=["test_many"], validations=validations)

    assert report.markdown(evidence).startswith("## Verdict: proven (steadies)")
    assert (evidence.claims[0].tests, evidence.flaky) == (["test_many.py::Case::test_many"], [])
    assert [(each.before, each.met) for each in evidence.validations] == [("flaky", True)]


def bench(side, seconds, output=b"", status=0, order=None):
    """A benchmark whose runs take the given times, in a cycle."""
    times = cycle(seconds)

    async def run(command, timeout):
        (order if order is not None else []).append(side[0])
        return Execution(status, output, False, next(times))

    return faster.Bench(side, SimpleNamespace(run=run), "bench", 60)


async def test_a_speedup_is_the_median_of_interleaved_pairs_and_survives_a_few_noisy_ones():
    order = []
    base, head = bench("base", [0.4, 0.44, 0.36], order=order), bench("head", [0.1] * 9 + [0.5], order=order)
    measured = await faster.measure(base, head, 600)

    assert (measured.ratio, measured.low, measured.high, measured.pairs) == (4, 3.6, 4.4, 21)
    assert "".join(order[2:10]) == "hbbhhbbh"


@pytest.mark.parametrize(
    ("head", "error", "words"),
    [
        (bench("head", [2]), faster.Fails, "not clearly faster"),
        (bench("head", [0.99]), faster.Fails, "not clearly faster"),
        (bench("head", [0.5, 1.1]), faster.Fails, "not clearly faster"),
        (bench("head", [0.1], status=1), faster.Fails, "ends with status 1"),
        (bench("head", [0.1], b"Traceback (most recent call last):"), faster.Fails, "prints an error"),
        (bench("head", [0.1], b"0 found"), faster.Fails, "something else"),
        (bench("head", [0.1], status=137), RebutError, "status 137"),
        (bench("head", [100]), RebutError, "do not fit"),
    ],
)
async def test_a_benchmark_that_is_no_faster_or_does_not_do_its_work_shows_nothing(head, error, words):
    with pytest.raises(RebutError, match=words) as raised:
        await faster.measure(bench("base", [1], b"9 found"), head, 600)
    assert raised.type is error


def test_equal_sides_pass_one_of_the_looks_less_than_once_in_a_thousand():
    assert sum(comb(pairs, lost) / 2**pairs for pairs, most in faster.LOOKS.items() for lost in range(most + 1)) < 0.001


async def test_the_head_is_timed_with_the_bases_benchmark_and_all_that_only_it_uses(tmp_path):
    base = {
        "run.py": "import calc, workload\n",
        "workload.py": "SIZE = 9000\n",
        "perf/other.py": "SIZE = 9000\n",
        "words.csv": "9000\n",
        "calc.py": "SIZE = 9000\n",
        "test_calc.py": "import calc  # 9000\n",
    }
    head = {path: text.replace("9000", "9") + "#\n" for path, text in base.items()} | {"fast.py": "#\n"}
    verifier, workspace = await start(tmp_path, head, base)
    executor = await verifier.executor(SimpleNamespace(run="r", workspace=workspace))
    change = await split(executor.project, verifier.workspaces, workspace, workspace.base)
    timed, restored = await under_old_benchmark(change, "python3 run.py")

    assert [each.path for each in await verifier.workspaces.changes(timed)] == ["calc.py", "fast.py"]
    assert restored == ["perf/other.py", "run.py", "words.csv", "workload.py"]
