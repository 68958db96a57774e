"""Reruns, on scripted outcomes, so that no test here depends on luck."""

import asyncio
from collections import Counter
from itertools import cycle, product

import pytest

from rebut_repo.project import TestResult
from rebut_verifier.execution.executor import Tree
from rebut_verifier.execution.reruns import Reruns, Sample
from rebut_verifier.execution.suite_result import SuiteResult

TEST = "t.py::a"
CODES = {"+": "passed", "-": "failed", "~": "skipped"}


def results(**codes):
    return {
        f"t.py::{name}": TestResult(f"t.py::{name}", name, "t.py", CODES[code])
        for name, code in codes.items()
        if code != "?"
    }


def sample(name, **codes):
    return Sample(Tree(name, None, name, name, name), results(**codes))


class Script:
    """Gives each test's outcomes in turn, by tree and by whether it runs alone. `?` is a run without a result."""

    def __init__(self, **trees):
        trees = {tree: {"a": tests} if isinstance(tests, str) else tests for tree, tests in trees.items()}
        self.trees = {tree: {test: cycle(codes) for test, codes in tests.items()} for tree, tests in trees.items()}
        self.made = {}

    async def run(self, tree, only, attempt, timeout=None):
        name = tree.id if only else f"{tree.id}_whole"
        if (name, attempt) not in self.made:
            self.made[name, attempt] = results(**{test: next(codes) for test, codes in self.trees[name].items()})
        return SuiteResult(self.made[name, attempt], "", 0, b"", 0)


async def after_a_failure(**outcomes):
    reruns = Reruns(Script(**outcomes), limit=8)
    await reruns.confirm_failures(sample("head", a="-"), sample("base", a="+"), [TEST])
    return reruns.flaky, reruns.newly_flaky


async def test_a_steady_failure_stands():
    assert await after_a_failure(head="-") == (set(), {})


async def test_a_test_that_was_always_flaky_is_only_reported():
    assert await after_a_failure(head="-+", base="++-") == ({TEST}, {})


async def test_one_unlucky_run_accuses_nobody():
    assert await after_a_failure(head="+", head_whole="+") == ({TEST}, {})


async def test_a_failure_that_needs_the_other_tests_stands():
    assert await after_a_failure(head="+", head_whole="-") == (set(), {})


async def test_reruns_without_a_result_excuse_no_failure():
    assert await after_a_failure(head="?~", head_whole="?") == (set(), {})


async def test_a_test_that_the_change_made_flaky_is_held_against_it():
    assert await after_a_failure(head="-+", base="+") == ({TEST}, {TEST: "5 of 9"})


async def confirmed(script, names="a", planted=None):
    reruns, tests = Reruns(script, limit=8, planted=planted), list(results(**dict.fromkeys(names, "+")))
    red, green = (sample(tree, **dict.fromkeys(names, code)) for tree, code in (("red", "-"), ("green", "+")))
    unsure = await reruns.confirm_proof(red, green, tests)
    return [test for test in tests if test not in (*unsure, *reruns.flaky)]


@pytest.mark.parametrize(
    ("outcomes", "proof", "runs"),
    [
        pytest.param({"red": "-", "green": "+"}, [TEST], {"red": 5, "green": 5}, id="steady"),
        pytest.param({"red": "-", "green": "++++-"}, [], {"red": 5, "green": 5}, id="a lucky pass"),
        pytest.param({"red": "----+", "green": "+"}, [], {"red": 5, "green": 5}, id="an unlucky failure"),
        pytest.param({"red": "--?----", "green": "+"}, [TEST], {"red": 6, "green": 6}, id="a lost run is made up for"),
        pytest.param({"red": "-?", "green": "+"}, [], {"red": 8, "green": 8}, id="too many lost runs"),
        pytest.param(
            {"red": "+", "red_whole": "-", "green": "+"},
            [TEST],
            {"red": 5, "red_whole": 5, "green": 5},
            id="it fails only among the others",
        ),
    ],
)
async def test_a_proof_has_to_repeat_itself_five_times(outcomes, proof, runs):
    script = Script(**outcomes)
    assert (await confirmed(script), Counter(name for name, _ in script.made)) == (proof, runs)


@pytest.mark.parametrize(
    ("code", "proof", "runs"), [("+", [TEST], 4), ("-", [], 4), ("?", [TEST], 5), ("~", [TEST], 5)]
)
async def test_the_run_with_the_planted_test_is_one_of_the_five_if_it_gave_a_result(code, proof, runs):
    script = Script(red="-", green="+")

    async def ends_after_the_others():
        await asyncio.sleep(0.01)
        return SuiteResult(results(a=code), "", 0, b"", 0)

    planted = asyncio.create_task(ends_after_the_others())
    assert await confirmed(script, planted=planted) == proof
    assert Counter(name for name, _ in script.made) == {"red": 5, "green": runs}


@pytest.mark.parametrize(("time_for", "made"), [(3, {"red": 3}), (99, {"red": 5, "green": 4})])
async def test_reruns_begin_while_the_whole_suite_runs_and_are_not_made_again(time_for, made):
    script, planted = Script(red="-", green="+"), asyncio.Future()
    planted.set_result(SuiteResult(results(a="+", b="+"), "", 0, b"", 0))
    red, green = sample("red", a="-", b="+"), sample("green", a="+")

    await Reruns(script, 8, planted=planted).start_early(red, green.tree, 1, lambda: len(script.made) < time_for)

    assert Counter(name for name, _ in script.made) == made
    assert await confirmed(script, planted=planted) == [TEST]
    assert Counter(name for name, _ in script.made) == {"red": 5, "green": 4}


async def test_a_test_that_is_steady_once_fixed_is_not_called_flaky_after_the_change():
    reruns = Reruns(Script(red={"a": "-+", "b": "-", "c": "-+"}, green={"a": "+", "b": "+-", "c": "+-"}), limit=8)
    red, green = sample("red", a="-", b="-", c="-"), sample("green", a="+", b="+", c="+")

    await reruns.confirm_proof(red, green, list(green.results))

    assert (reruns.flaky, reruns.flaky_only_before) == (set(green.results), {TEST})


async def test_a_survivor_among_flaky_tests_needs_more_reruns():
    script = Script(red={"a": "-----+", "b": "-+", "c": "-+"}, green={"a": "+", "b": "+", "c": "+"})
    assert await confirmed(script, "abc") == []


async def test_one_of_the_1024_ways_in_which_ten_coins_can_fall_passes_for_a_proof():
    falls = ["".join(fall) for fall in product("+-", repeat=5)]
    scripts = {
        (red, green): Script(red=red, green=green, red_whole="+-", green_whole="+-") for red in falls for green in falls
    }
    assert [fall for fall, script in scripts.items() if await confirmed(script)] == [("-----", "+++++")]
