"""Reruns, on scripted outcomes, so that no test here depends on luck."""

from itertools import cycle

from rebut_repo.project import TestResult
from rebut_verifier.execution.executor import Run, Tree
from rebut_verifier.execution.reruns import Reruns

TEST = "t.py::a"
BASE, HEAD = (Tree(name, None, name, name, name) for name in ("base", "head"))


def run(code, cached=False):
    result = TestResult(TEST, "a", "t.py", "passed" if code == "+" else "failed")
    return Run({TEST: result}, "", 0, b"", cached=cached)


class Script:
    """Gives the test's outcomes in turn, by tree and by whether it runs alone."""

    def __init__(self, **outcomes):
        self.outcomes = {name: cycle(codes) for name, codes in outcomes.items()}

    async def again(self, tree, only):
        return run(next(self.outcomes[tree.name if only else f"{tree.name}_whole"]))

    async def remembered(self, key, work):
        return await work()


async def after_a_failure(cached=False, **outcomes):
    reruns = Reruns(Script(**outcomes), limit=8)
    await reruns.confirm_failures(HEAD, run("-").results, [TEST], BASE, run("+", cached))
    return reruns.flaky, reruns.newly_flaky, reruns.failing_on_base


async def test_a_steady_failure_stands():
    assert await after_a_failure(head="-") == (set(), {}, set())


async def test_a_test_that_was_always_flaky_is_only_reported():
    assert await after_a_failure(head="-+", base="++-") == ({TEST}, {}, set())


async def test_one_unlucky_run_accuses_nobody():
    assert await after_a_failure(head="+", head_whole="+") == ({TEST}, {}, set())


async def test_a_failure_that_needs_the_other_tests_stands():
    assert await after_a_failure(head="+", head_whole="-") == (set(), {}, set())


async def test_a_test_that_the_change_made_flaky_is_held_against_it():
    assert await after_a_failure(head="-+", base="+") == ({TEST}, {TEST: "5 of 9"}, set())


async def test_a_cached_baseline_is_asked_again_before_it_accuses():
    assert await after_a_failure(cached=True, head="-", base="-", base_whole="-") == (set(), {}, {TEST})
    assert await after_a_failure(cached=True, head="-", base="+") == (set(), {}, set())


async def test_a_lucky_pass_is_no_proof():
    reruns = Reruns(Script(head="++-"), limit=8)
    await reruns.confirm_proof(HEAD, run("+").results, [TEST])
    assert reruns.flaky == {TEST}
