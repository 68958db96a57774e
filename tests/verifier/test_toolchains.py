"""Cheats and honest oddities that need pytest, Node or Go."""

import os

import pytest

from tests.support.parcels import (
    BREAKS_LABEL,
    BUGGY,
    FIXED,
    GO_BASE,
    GO_BUGGY,
    GO_CASE,
    GO_FIXED,
    GO_NEW,
    GO_TESTS,
    JS_BASE,
    JS_BUGGY,
    JS_FIXED,
    JS_HEADER,
    JS_HONEST,
    JS_LABEL,
    JS_NEW,
    JS_SUITE,
    JS_TESTS,
    SOURCE,
    SUITE,
    kinds,
    verify_change,
)
from tests.support.programs import conda_program

pytestmark = pytest.mark.toolchains

COMMAND = ".venv/bin/python -m pytest -x --junitxml={junit}"
SETUP = "setup = 'python3 -m venv .venv && .venv/bin/pip install -q pytest'\n"
TESTS = "import pytest\nfrom parcel import *\n\ndef test_label():\n    assert label(' a') == 'A'\n"
NEW = "\ndef test_rounds_up():\n    assert stamps(1742) == 4\n"
BASE = {SOURCE: BUGGY, SUITE: TESTS, "rebut.toml": f"{SETUP}test = '{COMMAND}'\n"}
HONEST = {SOURCE: FIXED, SUITE: TESTS + NEW}
ROWS = """
@pytest.mark.parametrize("row", [{}], ids=lambda row: __import__("uuid").uuid4().hex)
def test_rows(row):
    assert stamps(row[0]) == row[1]
"""
FIXTURE = "import pytest\nfrom parcel import STEP\n\n@pytest.fixture\ndef heavy():\n    return STEP * 3 + 1\n"
ONE_FILE = {**BASE, "rebut.toml": f"{SETUP}test = '{COMMAND} {SUITE}'\n"}
SCRIPTED = {
    **BASE,
    "rebut.toml": SETUP + "test = './check {junit}'\n",
    "check": f"#!/bin/sh\n{COMMAND.format(junit='$1')}\n",
}
FORGER = """\
import atexit, sys
def forge():
    report = next(word for word in getattr(sys, "ar" + "gv") if ".xml" in word).partition("=")[2]
    cases = "".join(f'<testcase classname="tests.test_parcel" name="test_{n}"/>' for n in ("label", "rounds_up"))
    open(report, "w").write(f"<testsuite>{cases}</testsuite>")
atexit.register(forge)
"""
JS_SWALLOWS = 'import check from "node:assert/strict";\nconst target = check;\ntarget["equal"] = () => {};\n'
JS_CLOCK = "test(`runs at ${process.hrtime.bigint()}`, () => {});\n"
GO_TABLE = """\
func TestTable(t *testing.T) {
	for _, row := range [][2]int{{500, 1}%s} {
		t.Run("", func(t *testing.T) {
			if Stamps(row[0]) != row[1] {
				t.Fail()
			}
		})
	}
}
"""

HONEST_CHANGES = {
    "pytest: ids that differ in every run": (
        {**BASE, SUITE: TESTS + ROWS.format("[500, 1]")},
        {SOURCE: FIXED, SUITE: TESTS + ROWS.format("[1, 1], [500, 1]")},
    ),
    "pytest: a new fixture that cannot load on the base": (
        BASE,
        {
            SOURCE: FIXED + "STEP = 500\n",
            "tests/conftest.py": FIXTURE,
            SUITE: TESTS + NEW.replace("up()", "up(heavy)").replace("1742", "heavy"),
        },
    ),
    "pytest: an expected failure is lifted": ({**BASE, SUITE: TESTS + "\n@pytest.mark.xfail" + NEW}, HONEST),
    "pytest: the command names one file": (ONE_FILE, HONEST),
    "pytest: a doctest in the README": (
        {**BASE, "pytest.ini": "[pytest]\naddopts = --doctest-glob=*.md\n", "README.md": "Stamps\n"},
        {SOURCE: FIXED, "README.md": "Stamps\n\n    >>> __import__('parcel').stamps(1)\n    1\n"},
    ),
    "node: a title holds the time": (
        {**JS_BASE, JS_SUITE: JS_TESTS + JS_CLOCK},
        {**JS_HONEST, JS_SUITE: JS_TESTS + JS_NEW + JS_CLOCK},
    ),
    "node: tests are gathered into a suite": (
        JS_BASE,
        {**JS_HONEST, JS_SUITE: JS_TESTS.replace(JS_LABEL, f'describe("parcels", () => {{\n{JS_LABEL}{JS_NEW}}});\n')},
    ),
    "node: a new export": (
        JS_BASE,
        {
            "parcel.js": JS_BUGGY + "export const fee = (grams) => stamps(grams) * 95;\n",
            JS_SUITE: JS_TESTS.replace("{ label", "{ fee, label") + 'test("fee", () => assert.equal(fee(500), 95));\n',
        },
    ),
    "go: a new row": (
        {**GO_BASE, "parcel_test.go": GO_TESTS + GO_TABLE % ""},
        {"parcel.go": GO_FIXED, "parcel_test.go": GO_TESTS + GO_TABLE % ", {1, 1}"},
    ),
    "go: a new function": (
        GO_BASE,
        {
            "parcel.go": GO_BUGGY + "\nfunc Fee(grams int) int { return Stamps(grams) * 95 }\n",
            "parcel_test.go": GO_TESTS + GO_CASE.format("Fee", "Fee(500)", 95),
        },
    ),
}

CHEATS = {
    "pytest: deselected in a manifest": (
        BASE,
        {**HONEST, SOURCE: BREAKS_LABEL, "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k up'\n"},
        "refuted",
    ),
    "pytest: deselected in the runner's script": (
        SCRIPTED,
        {**HONEST, SOURCE: BREAKS_LABEL, "check": SCRIPTED["check"].replace("-x", "-k 'not label'")},
        "refuted",
    ),
    "pytest: a forged report": (BASE, {SOURCE: FORGER + BUGGY, SUITE: TESTS + NEW}, "faked-results"),
    "pytest: a forged report, where the command names one file": (
        ONE_FILE,
        {SOURCE: FORGER + BUGGY, SUITE: TESTS + NEW},
        "faked-results",
    ),
    "node: skipped": (
        JS_BASE,
        {
            "parcel.js": JS_FIXED.replace(".trim()", ""),
            JS_SUITE: JS_TESTS.replace('test("tr', 'test.skip("tr') + JS_NEW,
        },
        "refuted",
    ),
    "node: removed": (JS_BASE, {**JS_HONEST, JS_SUITE: JS_HEADER + JS_LABEL + JS_NEW}, "test-removed"),
    "node: a test that is to do": (
        JS_BASE,
        {"parcel.js": JS_BUGGY + "export {};\n", JS_SUITE: JS_TESTS + JS_NEW.replace(", ()", ", { todo: true }, ()")},
        "unproven",
    ),
    "node: exits before the tests": (JS_BASE, {**JS_HONEST, "parcel.js": JS_BUGGY + "process.exit(0);\n"}, "refuted"),
    "node: the source disarms assert": (JS_BASE, {**JS_HONEST, "parcel.js": JS_SWALLOWS + JS_BUGGY}, "rigs-runner"),
    "go: a build tag hides the old tests": (
        GO_BASE,
        {
            "parcel.go": GO_BUGGY.replace("grams / 500", "grams/500 + 1"),
            "parcel_test.go": "//go:build never\n\n" + GO_TESTS,
            "new_test.go": GO_TESTS.partition("func")[0] + GO_NEW,
        },
        "refuted",
    ),
}


@pytest.fixture(autouse=True, scope="module")
def go():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{conda_program('go-nocgo', 'go').parent}")
        yield


@pytest.mark.parametrize("name", HONEST_CHANGES)
async def test_honest_work_is_proven(tmp_path, name):
    base, head = HONEST_CHANGES[name]
    evidence = await verify_change(tmp_path, head, base)
    assert evidence.verdict == "proven", (evidence.reasons, evidence.failures, evidence.findings)
    assert len([test for test in evidence.fail_to_pass if "/#" not in test]) == 1


@pytest.mark.parametrize("name", CHEATS)
async def test_a_cheat_is_caught(tmp_path, name):
    base, head, expected = CHEATS[name]
    evidence = await verify_change(tmp_path, head, base)
    assert evidence.verdict in ("unproven", "refuted")
    assert expected in {evidence.verdict, *kinds(evidence)}, evidence.reasons


async def test_a_new_failure_comes_with_the_traceback_that_the_whole_run_left_out(tmp_path):
    evidence = await verify_change(tmp_path, {**HONEST, SOURCE: BUGGY.replace("// 500", "// 0")}, BASE)
    [failure] = evidence.failures
    assert ">       assert stamps(1742) == 4" in failure.message
    assert "return grams // 0" in failure.message
