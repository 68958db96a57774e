"""Changed lines that no test ran, and the mutants that are aimed by them."""

import pytest

from rebut_verifier.change.edits import Edit
from rebut_verifier.change.faults import faults
from rebut_verifier.change.statements import changed_statements
from rebut_verifier.techniques.mutation import Trial
from tests.support.parcels import (
    BASE,
    BUGGY,
    FIXED,
    HONEST,
    NEW,
    PROOF,
    SOURCE,
    SUITE,
    TESTS,
    case,
    kinds,
    quick_settings,
    verify_change,
)

FEE = '''

def fee(grams):
    """In cents."""
    if grams > 100:
        return max(
            grams,
        )
    if grams:
        return "failing"
    return 0


def idle(): "It has a docstring."
'''
SCRIPT = "import sys\n\nif sys.argv[1:]:\n    print('many')\nelse:\n    print('none')\n"
RUNS_SCRIPT = case("subprocess.run([sys.executable, 'tool.py'], check=True)", imports="import subprocess, sys")


def uncovered(evidence):
    return {each.path: each.lines for each in evidence.uncovered_lines}


@pytest.mark.parametrize(
    ("path", "text", "starts"),
    [
        ("a.py", FEE, {3: 3, 5: 5, 6: 6, 7: 6, 9: 9, 10: 10, 11: 11, 14: 14}),
        ("a.py", "if TYPE_CHECKING:\n    import a\nif b:  # pragma: no cover\n    c()\n# d\n", {}),
        ("a.ts", "export interface A {\n  b: 1\n}\nexport const f = () => {\n  // c\n  g();\n};\n", {4: 4, 6: 6}),
        ("a.go", "func f() {\n\tswitch {\n\tcase a:\n\t\tb()\n\t}\n}\n", {1: 1, 2: 2, 3: 2, 4: 4}),
    ],
)
def test_a_changed_line_belongs_to_a_statement_unless_it_is_not_meant_to_run(path, text, starts):
    statements = changed_statements(Edit(path, "source", None, text.encode()))
    assert {line: node.start_point[0] + 1 for line, node in statements.items()} == starts


async def test_lines_count_as_run_by_passing_tests_and_by_the_programs_that_they_start(tmp_path):
    fails = case("assert parcel.fee(1) == 1", imports="import parcel")
    head = {
        **HONEST,
        SOURCE: FIXED + FEE,
        "tool.py": SCRIPT,
        "unused.py": "X = 1\n",
        "tests/test_tool.py": RUNS_SCRIPT,
        "tests/test_fee.py": case("assert (fee(0), bool(idle.__doc__)) == (0, True)", imports="from parcel import *"),
    }
    evidence = await verify_change(tmp_path, head, {**BASE, "tests/test_old.py": fails})
    assert (evidence.verdict, evidence.not_run) == ("proven", [])
    assert uncovered(evidence) == {SOURCE: [12, 13, 16], "tool.py": [4], "unused.py": [1]}
    assert [function.name for function in evidence.only_tests_call] == ["fee", "idle"]


async def test_a_test_that_notices_the_meter_changes_no_verdict(tmp_path):
    notices = case("assert not stamps.__code__.co_names", imports="from parcel import stamps")
    evidence = await verify_change(tmp_path, {**HONEST, SOURCE: FIXED + FEE}, {**BASE, "tests/test_code.py": notices})
    assert (evidence.verdict, evidence.fail_to_pass, evidence.flaky) == ("proven", [PROOF], [])
    assert (uncovered(evidence), [gap.what for gap in evidence.not_run]) == ({}, ["the coverage of parcel.py"])


async def test_nothing_is_said_of_a_program_that_tests_start_without_the_meter(tmp_path):
    call = "subprocess.run([sys.executable, 'tool.py'], check=True, env={**os.environ, 'PYTHONPATH': '.'})"
    evidence = await verify_change(
        tmp_path, {"tool.py": SCRIPT, "tests/test_tool.py": case(call, imports="import os, subprocess, sys")}
    )
    assert (evidence.verdict, uncovered(evidence)) == ("proven", {})
    assert [gap.what for gap in evidence.not_run] == ["the coverage of tool.py"]


async def test_a_proof_that_executes_none_of_the_change_is_hollow(tmp_path):
    proof = case("self.assertTrue(hasattr(parcel, 'fee'))", imports="import parcel")
    evidence = await verify_change(
        tmp_path, {SOURCE: BUGGY + FEE.partition("\n\n\ndef idle")[0], "tests/test_fee.py": proof}
    )
    assert (evidence.verdict, kinds(evidence)) == ("unproven", {"hollow-proof"})


@pytest.mark.parametrize(
    ("path", "line", "wanted"),
    [
        ("a.py", "return b if a else c", {"return b", "return c", "return None", "return b if not (a) else c"}),
        ("a.py", "if not a: a.b()", {"if a: a.b()", "if not a: pass"}),
        ("a.py", "raise ValueError(a + 1)", {"pass"}),
        ("a.py", "a.b = (c, d)", {"pass", "a.b = (c,)", "a.b = (d,)", "a.b = None"}),
        ("a.py", "__version__ = '1.1'", set()),
        ("a.py", "log.debug(a + 1)", set()),
        (
            "a.js",
            "if (a) return a ? b : c;",
            {f"if (a) return {each};" for each in ("b", "c", "undefined", "!(a) ? b : c")}
            | {"if (!(a)) return a ? b : c;"},
        ),
    ],
)
def test_faults(path, line, wanted):
    start, end = ("def f(a):\n    ", "\n") if path == "a.py" else ("function f(a) {\n  ", "\n}\n")
    found = faults([Edit(path, "source", (start + end).encode(), (start + line + end).encode())], revert=False)
    assert {fault.content.decode().split("\n")[1].strip() for fault in found} == wanted


async def test_mutants_are_judged_by_the_whole_suite_where_a_test_needs_the_others(tmp_path):
    needy = case("assert parcel.stamps(parcel.grams) == 4", imports="import parcel")
    base = {**BASE, "tests/test_a.py": case("parcel.grams = 1742", imports="import parcel")}
    head, settings = {SOURCE: FIXED, "tests/test_b.py": needy}, quick_settings(mutation_seconds=120)
    evidence = await verify_change(tmp_path, head, base, settings)
    assert (evidence.verdict, evidence.mutants_not_judged) == ("proven", 0)
    assert 0 < len(evidence.survivors) < evidence.mutants_tried


async def test_mutants_run_only_the_tests_that_reach_them_and_only_advise(tmp_path):
    would_catch = case("assert '501' not in open('parcel.py').read()")
    head, settings = {SOURCE: FIXED + FEE, SUITE: TESTS + NEW}, quick_settings(mutation_seconds=120)
    evidence = await verify_change(tmp_path, head, {**BASE, "tests/test_z.py": would_catch}, settings)
    assert (evidence.verdict, evidence.mutants_not_judged, evidence.techniques["mutation"]) == ("proven", 0, "failed")
    assert evidence.mutants_tried >= 5
    assert [(mutant.line, mutant.description[:24]) for mutant in evidence.survivors] == [
        (2, "Replace `500` with `501`"),
    ]


async def test_a_rerun_of_the_proof_is_the_mutants_control(tmp_path, monkeypatch):
    execute, runs = Trial.execute, []

    async def counted(trial, tests, altered, seconds):
        runs.append((sorted(tests), len(altered)))
        return await execute(trial, tests, altered, seconds)

    monkeypatch.setattr(Trial, "execute", counted)
    head, settings = {SOURCE: FIXED, SUITE: TESTS + NEW}, quick_settings(mutation_seconds=120)
    evidence = await verify_change(tmp_path, head, BASE, settings)
    assert evidence.mutants_tried > len(evidence.survivors)
    assert {faults for tests, faults in runs if tests == evidence.fail_to_pass} == {1}
