"""The verifier's answers to the orchestrator's requests."""

import pytest

from rebut_schemas.evidence import Declarations, Validation
from rebut_schemas.objection import CommandProof, QuotationProof, TestProof
from rebut_schemas.work import CheckProofs, ProofOf, RunBaseline, RunRed, VerifyChange
from rebut_shared.errors import RebutError
from rebut_verifier import report
from rebut_verifier.handlers import Verifier
from tests.support.parcels import (
    BASE,
    BREAKS_LABEL,
    HONEST,
    LABEL_ID,
    NEW,
    PROOF,
    SOURCE,
    SUITE,
    TESTS,
    case,
    quick_settings,
)
from tests.support.repos import make_repo, make_workspaces

IDS = {"id": "request-1", "run": "run-1"}


async def start(folder, head=None, base=BASE, **verification):
    settings = quick_settings(**verification).model_copy(update={"cache": folder / "cache"})
    verifier = Verifier(settings, make_workspaces(folder).blobs)
    repo = make_repo(folder / "repo", base, head)
    return verifier, await verifier.workspaces.snapshot(repo, "main", head and "head")


def proof(body, path="tests/test_proof.py", name="test_it", imports="from parcel import *"):
    return TestProof(path=path, content=case(body, imports=imports), test=name)


async def test_the_baseline_counts_and_a_project_may_have_no_tests_yet(tmp_path):
    empty = {SOURCE: "", "rebut.toml": "test = 'python3 -m unittest'"}
    for name, base, counts in [("some", {**BASE, SUITE: TESTS + NEW}, (2, 1)), ("none", empty, (0, 0))]:
        verifier, workspace = await start(tmp_path / name, base=base)
        ran = await verifier.handle(RunBaseline(**IDS, workspace=workspace))
        assert (ran.passed, ran.failed) == counts


async def test_a_suite_of_which_nothing_loads_stops_the_run_before_it_costs(tmp_path):
    verifier, workspace = await start(tmp_path, base={**BASE, SOURCE: "import no_such_library\n"})
    with pytest.raises(RebutError, match=r"(?s)no_such_library.*`setup`"):
        await verifier.handle(RunBaseline(**IDS, workspace=workspace))


async def test_red_says_which_validations_are_ready(tmp_path):
    head = {
        SUITE: TESTS + NEW,
        "tests/test_fee.py": case("fee()", "test_fee", "from parcel import fee"),
        "tests/test_typo.py": case("assert (", "test_typo"),
        "tests/test_twin.py": case("pass", "test_whole_steps"),
    }
    wanted = [
        ("test", "test_rounds_up", "failed", True),
        ("test", "Case::test_fee", "unloadable", True),
        ("test", "test_typo", "absent", False),
        ("test", "test_label", "passed", False),
        ("kept-test", "test_label", "passed", True),
        ("kept-test", "test_whole_steps", "absent", False),
    ]
    verifier, workspace = await start(tmp_path, head)
    validations = [Validation(criterion="D1", kind=kind, target=target) for kind, target, *_ in wanted]
    red = await verifier.handle(RunRed(**IDS, workspace=workspace, source=workspace.base, validations=validations))
    assert [(each.kind, each.target, each.before, each.met) for each in red.validations] == wanted
    assert "could be any of" in red.validations[-1].detail
    assert "3 != 4" in {failure.test: failure.message for failure in red.failures}[PROOF]


async def lucky_once(folder, source=None):
    """A change with a steady test, and with one that passes on the old source in its third run alone."""
    count = f"with open('{folder}/runs', 'a') as file: file.write('.'); file.flush(); run = file.tell()"
    lucky = case(
        f"if stamps(1): return\n        {count}\n        assert run == 3", "test_lucky", "from parcel import *"
    )
    head = {SUITE: TESTS + NEW, "tests/test_lucky.py": lucky} | (source or {})
    verifier, workspace = await start(folder, head, reruns=8)
    verifier.settings.sandbox = "none"
    return verifier, workspace


async def test_a_test_that_fails_by_chance_is_not_frozen_as_an_items_only_proof(tmp_path):
    verifier, workspace = await lucky_once(tmp_path)
    wanted = [("D1", "test_lucky"), ("D2", "test_lucky"), ("D2", "test_rounds_up")]
    validations = [Validation(criterion=item, kind="test", target=target) for item, target in wanted]

    red = await verifier.handle(RunRed(**IDS, workspace=workspace, source=workspace.base, validations=validations))

    assert [(each.before, each.met) for each in red.validations] == [
        ("flaky", False),
        ("flaky", True),
        ("failed", True),
    ]
    assert "passes in some runs" in red.validations[0].detail


async def test_a_test_that_the_change_steadies_is_reported_apart_from_the_proof(tmp_path):
    verifier, workspace = await lucky_once(tmp_path, {SOURCE: HONEST[SOURCE]})

    evidence = (await verifier.handle(VerifyChange(**IDS, workspace=workspace, declarations=Declarations()))).evidence

    lucky = ["tests/test_lucky.py::Case::test_lucky"]
    assert (evidence.fail_to_pass, evidence.flaky, evidence.flaky_only_before) == ([PROOF], lucky, lucky)
    assert "sometimes passes without the change too" in report.markdown(evidence)


async def test_the_reruns_made_before_the_freeze_serve_the_verification(tmp_path):
    verifier, workspace = await start(tmp_path, HONEST, reruns=8)
    validations = [Validation(criterion="D1", kind="test", target="test_rounds_up")]
    await verifier.handle(RunRed(**IDS, workspace=workspace, source=workspace.base, validations=validations))

    evidence = (await verifier.handle(VerifyChange(**IDS, workspace=workspace, declarations=Declarations()))).evidence

    assert [run.cached for run in evidence.runs if run.name == "red rerun"] == [True] * 5


async def test_only_a_proof_that_does_what_it_says_reproduces(tmp_path):
    proofs = [
        (True, proof("assert stamps(1) == 1")),
        (False, proof("assert stamps(500) == 1")),
        (False, proof("assert False", imports="import no_such_module")),
        (False, proof("assert False", name="test_other")),
        (False, proof("assert False", path=SUITE)),
        (False, proof("assert False", path="proof.py")),
        (False, proof("assert False", path="../test_proof.py")),
        (False, proof("assert False", path=f"{SUITE}/test_proof.py")),
        (True, CommandProof(command="grep grams parcel.py; exit 3", exit_code=3, output_contains="// 500")),
        (False, CommandProof(command="true", exit_code=1)),
        (False, CommandProof(command="true", exit_code=0, output_contains="x")),
        (True, QuotationProof(path=SOURCE, start_line=4, end_line=4, text="def stamps(grams):\r\n  return grams")),
        (False, QuotationProof(path=SOURCE, start_line=40, end_line=41, text="return grams")),
        (False, QuotationProof(path=SOURCE, start_line=1, end_line=2, text=" ")),
        (False, QuotationProof(path="/etc/passwd", start_line=1, end_line=1, text="root")),
    ]
    verifier, workspace = await start(tmp_path)
    each = [ProofOf(objection=f"O{n}", proof=proof) for n, (_, proof) in enumerate(proofs)]
    checked = await verifier.handle(CheckProofs(**IDS, workspace=workspace, proofs=each))
    assert [result.reproduced for result in checked.proofs] == [expected for expected, _ in proofs]


async def test_an_adopted_proof_joins_the_change_and_a_repeat_runs_nothing(tmp_path):
    verifier, workspace = await start(tmp_path, HONEST)
    adopted = proof("assert stamps(1) == 1")
    request = VerifyChange(**IDS, workspace=workspace, declarations=Declarations(), adopt=[adopted])
    first = await verifier.handle(request.model_copy(update={"proofs": [ProofOf(objection="O1", proof=adopted)]}))
    assert first.evidence.fail_to_pass == [PROOF, f"{adopted.path}::Case::test_it"]
    assert first.evidence.head == first.workspace.commit != workspace.commit
    assert [(file.path, file.kind) for file in first.evidence.changes][::2] == [
        (SOURCE, "source"),
        (adopted.path, "test"),
    ]
    assert adopted.path.encode() in await verifier.blobs.get(first.diff)
    assert first.proofs[0].detail.endswith("passed.")
    second = await verifier.handle(request)
    assert (second.evidence.verdict, {run.cached for run in second.evidence.runs}) == ("proven", {True})


@pytest.mark.parametrize(("source", "is_whole"), [(BREAKS_LABEL, False), (HONEST[SOURCE], True)])
async def test_a_long_suite_waits_for_the_tests_concerned(tmp_path, source, is_whole):
    verifier, workspace = await start(tmp_path, {**HONEST, SOURCE: source}, long_suite_seconds=0)
    evidence = (await verifier.handle(VerifyChange(**IDS, workspace=workspace, declarations=Declarations()))).evidence
    assert ("hold" in [run.name for run in evidence.runs]) == is_whole
    assert (evidence.verdict, evidence.regressions) == (("proven", []) if is_whole else ("refuted", [LABEL_ID]))


async def test_a_long_suite_is_left_out_of_an_interim_verification(tmp_path):
    base = {**BASE, "tests/test_far.py": case("assert stamps(1) == 0", imports="from parcel import *")}
    verifier, workspace = await start(tmp_path, HONEST, base, long_suite_seconds=0)
    request = VerifyChange(**IDS, workspace=workspace, declarations=Declarations(), interim=True)
    evidence = (await verifier.handle(request)).evidence
    assert (evidence.verdict, evidence.interim, evidence.not_run[0].what) == ("proven", True, "the rest of the suite")
    assert [run.name for run in evidence.runs if not run.files] == ["baseline"]
    evidence = (await verifier.handle(request.model_copy(update={"interim": False}))).evidence
    assert (evidence.verdict, evidence.interim) == ("refuted", False)


async def test_two_proofs_are_tried_in_one_existing_file_and_join_it(tmp_path):
    verifier, workspace = await start(tmp_path)
    added = [
        TestProof(path=SUITE, after="test_label", test=name, content=f"def {name}(self):\n    assert {holds}\n")
        for name, holds in [("test_one", False), ("test_two", True)]
    ]
    asked = [ProofOf(objection=each.test, proof=each) for each in added]
    tried = await verifier.handle(CheckProofs(**IDS, workspace=workspace, proofs=asked))
    red = await verifier.handle(RunRed(**IDS, workspace=workspace, source=workspace.base, validations=[], adopt=added))

    assert [each.outcome for each in tried.proofs] == ["reproduced", "gone"]
    [change] = await verifier.workspaces.changes(red.workspace)
    assert (change.path, change.added, change.removed) == (SUITE, 6, 0)
