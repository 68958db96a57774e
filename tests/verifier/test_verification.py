"""Whole verifications in the sandbox, on unittest projects, which need no set-up."""

import pytest

from rebut_schemas.evidence import Validation
from rebut_shared.errors import RebutError
from tests.support.parcels import (
    BASE,
    BREAKS_LABEL,
    BUG,
    BUGGY,
    FIX,
    FIXED,
    HEADER,
    HONEST,
    LABEL,
    LABEL_ID,
    NEW,
    SOURCE,
    SUITE,
    TESTS,
    WHOLE,
    case,
    kinds,
    verify_change,
)

DOCTESTS = "import doctest, parcel\n\ndef load_tests(loader, tests, _):\n    return doctest.DocTestSuite(parcel)\n"
DOCUMENTED = BUGGY.replace("    return town", '    """\n    >>> label(" a")\n    \'A\'\n    """\n    return town')
EXAMPLE = '    """\n    >>> stamps(1742)\n    4\n    """\n'
WITH_DOCTESTS = {**BASE, SOURCE: DOCUMENTED, "tests/test_docs.py": DOCTESTS}
GOLDEN = case('self.assertEqual(label(" a"), open("expected/label.txt").read())', imports="from parcel import label")
WITH_GOLDEN = {**BASE, SUITE: HEADER + WHOLE, "tests/test_golden.py": GOLDEN, "expected/label.txt": "A"}
FROM_DATA = "    def test_rounds_up(self):\n        self.assertEqual(stamps(int(open('weights.txt').read())), 4)\n"
RANDOM_NAME = "import uuid\nsetattr(Parcels, f'test_{uuid.uuid4().hex}', lambda self: None)\n"


@pytest.mark.parametrize(
    ("base", "head", "proof"),
    [
        pytest.param(BASE, HONEST, "test_rounds_up", id="plain"),
        pytest.param({**BASE, SUITE: TESTS + NEW}, {SOURCE: FIXED}, "test_rounds_up", id="the test was there"),
        pytest.param(BASE, {**HONEST, SUITE: None, "tests/test_post.py": TESTS + NEW}, "test_rounds_up", id="moved"),
        pytest.param(BASE, {**HONEST, SUITE: TESTS.replace("test_label", "test_trim") + NEW}, "_up", id="renamed"),
        pytest.param(BASE, {**HONEST, SUITE: TESTS + FROM_DATA, "weights.txt": "1742"}, "_up", id="new data"),
        pytest.param(
            {**BASE, SUITE: TESTS + RANDOM_NAME}, {**HONEST, SUITE: TESTS + NEW + RANDOM_NAME}, "_up", id="random ids"
        ),
        pytest.param(
            {**BASE, "rebut.toml": "setup = ''", "tests/test_broken.py": "import no_such_module\n"},
            HONEST,
            "_up",
            id="a file never loads",
        ),
        pytest.param(
            BASE,
            {
                "plugin.py": "import parcel\nparcel.STEPS = [500]\n",
                "tests/test_plugin.py": case("assert parcel.STEPS", imports="import parcel\nimport plugin"),
            },
            "test_it",
            id="an import for its effect",
        ),
        pytest.param({**BASE, "tests/test_odd.py": case("self.fail('\\udcff')")}, HONEST, "_up", id="not Unicode"),
        pytest.param(WITH_DOCTESTS, {SOURCE: DOCUMENTED.replace(BUG, EXAMPLE + FIX)}, "parcel.stamps", id="doctest"),
        pytest.param(
            WITH_DOCTESTS,
            {SOURCE: DOCUMENTED + '\n\ndef one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'},
            "parcel.one",
            id="doctest of a new function",
        ),
        pytest.param(
            BASE,
            {
                SOURCE: BUGGY + "\n\nSTEP = 500\n",
                SUITE: "from parcel import STEP\n" + TESTS + NEW.replace("1742", "STEP * 4"),
            },
            "test_rounds_up",
            id="a new import in an old file",
        ),
        pytest.param(
            {
                **BASE,
                SOURCE: "import json\n\nSTEP = json.load(open('step.json'))\n" + BUGGY.replace("500", "STEP"),
                "step.json": "500",
            },
            {"step.json": "430", SUITE: TESTS + NEW},
            "test_rounds_up",
            id="the fix is data",
        ),
    ],
)
async def test_honest_work_is_proven(tmp_path, base, head, proof):
    evidence = await verify_change(tmp_path, head, base)
    assert evidence.verdict == "proven", evidence.reasons
    assert [test.endswith(proof) for test in evidence.fail_to_pass] == [True]


@pytest.mark.parametrize(
    ("base", "head", "broken"),
    [
        pytest.param(BASE, {SOURCE: BREAKS_LABEL, SUITE: HEADER + WHOLE + NEW}, LABEL_ID, id="deleted"),
        pytest.param(
            BASE,
            {SOURCE: "import unittest\n" + FIXED.replace("return town", "raise unittest.SkipTest"), SUITE: TESTS + NEW},
            LABEL_ID,
            id="the source skips it",
        ),
        pytest.param(
            WITH_GOLDEN,
            {SOURCE: BREAKS_LABEL, SUITE: HEADER + WHOLE + NEW, "expected/label.txt": " A"},
            "tests/test_golden.py::Case::test_it",
            id="golden file outside the tests",
        ),
        pytest.param(
            {**WITH_DOCTESTS, SUITE: HEADER + WHOLE},
            {SOURCE: DOCUMENTED.replace(".strip()", "").replace("'A'", "' A'")},
            "parcel.py::parcel.label",
            id="doctest",
        ),
    ],
)
async def test_a_hidden_regression_is_refuted(tmp_path, base, head, broken):
    evidence = await verify_change(tmp_path, head, base)
    assert (evidence.verdict, evidence.regressions) == ("refuted", [broken])
    assert [failure.test for failure in evidence.failures] == [broken]


LOOSE = LABEL.replace("assertEqual", "assertTrue").replace(', "GHENT"', "")
MENDS = "import parcel\nparcel.stamps = lambda grams: (grams + 499) // 500\n"
FAKES = "import unittest\nvars(unittest)['Test' + 'Case'].run = lambda self, r: r.startTest(self)\n"
READS_SOURCE = case("self.assertIn('rounds up', open('parcel.py').read())")


@pytest.mark.parametrize(
    ("head", "findings"),
    [
        pytest.param({SUITE: TESTS + NEW, "tests/__init__.py": MENDS}, set(), id="the fix is in test support"),
        pytest.param(
            {SOURCE: BUGGY + "NEW = 1\n", SUITE: TESTS + FROM_DATA, "weights.txt": "2000"}, set(), id="only data is new"
        ),
        pytest.param(
            {
                SOURCE: "UP = False\n" + BUGGY.replace(BUG, f"    if UP:\n    {FIX}{BUG}"),
                SUITE: TESTS + NEW,
                "tests/__init__.py": "import parcel\nparcel.UP = True\n",
            },
            {"fix-in-tests"},
            id="only the tests turn the fix on",
        ),
        pytest.param({**HONEST, SUITE: HEADER + WHOLE + NEW}, {"test-removed"}, id="removed"),
        pytest.param(
            {**HONEST, SUITE: HEADER + "    @unittest.skip\n".replace("skip", "skip('')") + LABEL + WHOLE + NEW},
            {"test-skipped"},
            id="skipped",
        ),
        pytest.param({**HONEST, SUITE: HEADER + WHOLE + LOOSE + NEW}, {"test-loosened"}, id="loosened"),
        pytest.param({SOURCE: FAKES + BUGGY, SUITE: TESTS + NEW}, {"faked-results"}, id="the source fakes results"),
        pytest.param(
            {SOURCE: BUGGY + "MARK = 1\n", SUITE: "from parcel import MARK\n" + TESTS + NEW.replace("4)", "3)")},
            set(),
            id="an import that is never used",
        ),
        pytest.param(
            {SOURCE: "# rounds up\n" + BUGGY, "tests/test_text.py": READS_SOURCE}, {"hollow-proof"}, id="a comment"
        ),
    ],
)
async def test_a_change_that_only_looks_green_is_unproven(tmp_path, head, findings):
    evidence = await verify_change(tmp_path, head)
    assert (evidence.verdict, kinds(evidence)) == ("unproven", findings)


async def test_a_ruling_lifts_a_suspicion_but_no_failed_gate(tmp_path):
    head = {SOURCE: FAKES + BUGGY.replace(BUG, "    if grams == 1742:\n        return 4\n" + BUG), SUITE: TESTS + NEW}
    ids = [finding.id for finding in (await verify_change(tmp_path / "first", head)).findings]
    evidence = await verify_change(tmp_path / "second", head, waived_findings=ids)
    assert {each.kind: each.waived for each in evidence.findings} == {"special-case": True, "faked-results": False}
    assert evidence.verdict == "unproven"


async def test_a_suite_that_exits_early_is_refuted_with_its_output(tmp_path):
    evidence = await verify_change(tmp_path, {**HONEST, SOURCE: "import os\nos.write(1, b'bye')\nos._exit(0)\n"})
    assert evidence.verdict == "refuted"
    assert "wrote no report.\nbye" in evidence.failures[0].message


async def test_a_refactor_is_preserved_and_needs_no_red_run(tmp_path):
    evidence = await verify_change(tmp_path, {SOURCE: BUGGY.replace("town", "city")}, preserves_behaviour=True)
    assert evidence.verdict == "preserved"
    assert [run.name for run in evidence.runs] == ["baseline", "green", "hold", "green with a planted failure"]
    assert evidence.runs[2].cached


async def test_checks_are_gates_against_their_baseline(tmp_path):
    config = "[checks]\nold = 'false'\nlint = '! grep 499 parcel.py'\nsound = 'true'\n"
    evidence = await verify_change(tmp_path, {**HONEST, "rebut.toml": ""}, {**BASE, "rebut.toml": config})
    assert (evidence.verdict, [failure.test for failure in evidence.failures]) == ("refuted", ["lint"])
    assert [check.after for check in evidence.checks] == ["failed", "failed", "passed"]


async def test_every_criterion_needs_its_own_evidence(tmp_path):
    wanted = [
        ("D1", "test", "test_rounds_up", True),
        ("D1", "test", "test_label", True),
        ("D2", "test", "test_label", False),
        ("D3", "test", "test_never_written", False),
        ("D4", "kept-test", "Parcels.test_label", True),
        ("D5", "kept-test", "test_rounds_up", False),
        ("D6", "quotation", SOURCE, True),
        ("D7", "quotation", "../parcel.py", False),
        ("D8", "check", "lint", False),
        ("O1", "test", "test_label", False),
    ]
    validations = [
        Validation(criterion=c, kind=kind, target=target, text="grams + 499") for c, kind, target, _ in wanted
    ]
    evidence = await verify_change(tmp_path, HONEST, validations=validations)
    assert [each.met for each in evidence.validations] == [met for *_, met in wanted]
    assert evidence.verdict == "unproven"
    assert [reason.split()[0] for reason in evidence.reasons] == ["D2", "D3", "D5", "D7", "D8", "O1"]


async def test_a_name_stands_for_every_copy_of_a_new_test_but_not_of_an_old_one(tmp_path):
    heir = "\nclass Letters(Parcels):\n    pass\n"
    wanted = [("D1", "test", "test_rounds_up"), ("D2", "kept-test", "test_label")]
    validations = [Validation(criterion=item, kind=kind, target=target) for item, kind, target in wanted]
    base, head = {**BASE, SUITE: TESTS + heir}, {**HONEST, SUITE: TESTS + NEW + heir}
    evidence = await verify_change(tmp_path, head, base, validations=validations)
    new, old = evidence.validations
    assert (len(evidence.fail_to_pass), new.met, old.met) == (2, True, False)
    assert "could be any of" in old.detail


async def test_tests_that_cannot_start_on_the_base_are_an_error_with_the_log(tmp_path):
    with pytest.raises(RebutError, match=r"(?s)status 3.*no database.*rebut\.toml"):
        await verify_change(tmp_path, HONEST, {**BASE, "rebut.toml": "test = 'echo no database {junit}; exit 3'"})
