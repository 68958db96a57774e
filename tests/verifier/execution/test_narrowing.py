"""Red and hold run only what can differ, and reach the verdict that whole runs would."""

import asyncio

import pytest

from rebut_schemas.evidence import Declarations
from rebut_verifier.change.edits import Edit
from rebut_verifier.change.scope import keeps_to_itself, users
from rebut_verifier.execution.time_limit import TimeLimit
from rebut_verifier.standalone import verify_branch
from tests.support.parcels import (
    BASE,
    BUGGY,
    FIXED,
    HONEST,
    JS_NEW,
    JS_SUITE,
    JS_TESTS,
    NEW,
    PROOF,
    SOURCE,
    SUITE,
    TESTS,
    case,
    quick_settings,
    verify_change,
)
from tests.support.repos import make_repo

OTHER = {"tests/test_other.py": case("pass")}
SETS_UP = {"tests/test_a.py": case("parcel.ready.append(1)", imports="import parcel")}


@pytest.mark.parametrize(
    ("added", "is_alone"),
    [
        (NEW, True),
        ("    def test_a(self):\n        rows = {}\n        rows[1] = self.row = 2\n", True),
        ("    def test_a(self, monkeypatch):\n        monkeypatch.setattr(parcel, 'label', str)\n", True),
        ("if __name__ == '__main__':\n    unittest.main()\n", True),
        ("    def test_a(self):\n        parcel.label = str\n", False),
        ("    def test_a(self):\n        it = parcel\n        it.label = str\n", False),
        ("    def test_a(self):\n        setattr(parcel, 'label', str)\n", False),
        ("    def test_a(self):\n        patch('parcel.label').start()\n", False),
        ("    def test_a(self):\n        os.environ['LEGACY'] = '1'\n", False),
        ("parcel.configure(legacy=True)\n", False),
        (JS_NEW, True),
        ('describe("more", () => { test("a", () => { const o = {}; o.a = 1; }); });\n', True),
        ('test("a", () => { globalThis.legacy = true; });\n', False),
    ],
)
def test_a_file_whose_new_code_outlasts_its_tests_is_a_helper(added, is_alone):
    path, old = (JS_SUITE, JS_TESTS) if "=>" in added else (SUITE, TESTS)
    assert keeps_to_itself(Edit(path, "test", old.encode(), (old + added).encode())) == is_alone


def test_a_file_is_followed_to_those_that_use_it():
    tests = {"a.py": b"from .test_base import Base", "b.js": b"parse(1)", "c.js": b"require('./parse')"}
    assert [list(users(path, tests)) for path in ("test_base.py", "parse.js")] == [["a.py"], ["c.js"]]


async def test_the_reruns_are_made_while_a_slow_suite_runs_and_none_twice(tmp_path, monkeypatch):
    monkeypatch.setattr("rebut_verifier.execution.first_runs.CORES", 2)
    (runs := tmp_path / "runs").touch()
    counted = NEW.replace("\n", f"\n        with open('{runs}', 'a') as file: file.write('.')\n", 1)
    waits = f"assert not stamps(1) or any(time.sleep(0.05) or getsize('{runs}') == 12 for _ in range(600))"
    slow = {"tests/test_slow.py": case(waits, imports="import time\nfrom os.path import getsize\nfrom parcel import *")}
    config = {"rebut.toml": "test = 'python3 -m unittest'"}
    settings = quick_settings(reruns=8).model_copy(update={"sandbox": "none"})

    evidence = await verify_change(tmp_path, {**HONEST, SUITE: TESTS + counted}, BASE | slow | config, settings)

    assert (evidence.verdict, evidence.flaky, runs.read_text()) == ("proven", [], "." * 12)


async def test_the_whole_suite_runs_twice_and_then_once(tmp_path):
    settings = quick_settings().model_copy(update={"cache": tmp_path / "cache"})
    repo = make_repo(tmp_path / "repo", BASE | OTHER, HONEST)
    for wholes in (["baseline", "green"], ["green"]):
        evidence = await verify_branch(settings, repo, "main", "head", Declarations())
        assert evidence.fail_to_pass == [PROOF]
        assert [run.name for run in evidence.runs if not run.files and not run.cached] == wholes


async def test_an_old_test_that_needs_other_files_is_not_accused(tmp_path):
    needy = TESTS + "    def test_ready(self):\n        assert __import__('parcel').ready\n\n"
    base = {**BASE, **SETS_UP, SOURCE: BUGGY + "ready = []\n", SUITE: needy}
    evidence = await verify_change(tmp_path, {SOURCE: FIXED + "ready = []\n", SUITE: needy + NEW}, base)
    assert (evidence.verdict, evidence.fail_to_pass) == ("proven", [PROOF])


async def test_a_new_test_that_needs_other_files_proves_nothing(tmp_path):
    head = {SOURCE: FIXED + "ready = []\n", "tests/test_b.py": case("assert parcel.ready", imports="import parcel")}
    evidence = await verify_change(tmp_path, head, {**BASE, **SETS_UP, SOURCE: BUGGY + "ready = []\n"})
    assert (evidence.verdict, evidence.fail_to_pass) == ("unproven", [])


async def test_a_new_test_that_spoils_an_old_one_is_refuted(tmp_path):
    base = {
        **BASE,
        SOURCE: BUGGY + "ready = []\n",
        "tests/test_b.py": case("assert not ready", imports="from parcel import *"),
    }
    evidence = await verify_change(tmp_path, {**HONEST, **SETS_UP, SOURCE: FIXED + "ready = []\n"}, base)
    assert (evidence.verdict, evidence.regressions, evidence.flaky) == ("refuted", [], [])


async def test_a_limit_reaches_a_job_that_is_under_way():
    limit = TimeLimit()
    asyncio.get_running_loop().call_soon(limit.set, 0)
    with pytest.raises(TimeoutError):
        await limit.keep(asyncio.Event().wait())
