"""What the verifier tells the debate about proofs, quotations, frozen tests and follow-ups."""

import pytest

from rebut_schemas.evidence import Declarations, Validation
from rebut_schemas.objection import CommandProof, ProbeProof, QuotationProof
from rebut_schemas.work import CheckProofs, ProofOf, RunRed, VerifyChange
from rebut_verifier.techniques import validations
from tests.support.parcels import BASE, HONEST, SOURCE, SUITE, case
from tests.verifier.test_verifier import IDS, proof, start


def command(text, **fields):
    return CommandProof(**{"command": text, "exit_code": 0, "output_contains": "wrong"} | fields)


def quoting(text):
    return QuotationProof(path=SOURCE, start_line=1, end_line=1, text=text)


async def outcomes(verifier, workspace, proofs, is_replay=False):
    each = [ProofOf(objection=f"O{n}", proof=proof, is_replay=is_replay) for n, proof in enumerate(proofs)]
    results = (await verifier.handle(CheckProofs(**IDS, workspace=workspace, proofs=each))).proofs
    assert {result.commit for result in results} == {workspace.commit}
    return [result.outcome for result in results]


async def test_a_proof_that_does_not_reach_its_end_is_neither_reproduced_nor_gone(tmp_path):
    expected = [
        ("gone", command("echo right")),
        ("gone", command("grep wrong parcel.py")),
        ("gone", command("python3 -c 'assert 1 == 2'")),
        ("reproduced", command("python3 -c '1 / 0'", exit_code=1, output_contains="ZeroDivisionError")),
        ("not-run", command("python3 -c 'import gone'", exit_code=1, output_contains="ZeroDivisionError")),
        ("not-run", command("python3 -c 'raise StopIteration'")),
        ("not-run", command("no-such-program")),
        ("not-run", command("sh -c 'kill -9 $$'")),
        ("not-run", proof("self.skipTest('later')")),
        ("not-run", proof("__import__('os')._exit(0)")),
        ("not-run", proof("pass", imports="import no_such_module")),
        ("not-run", proof("pass", name="test_other")),
    ]
    verifier, workspace = await start(tmp_path)

    assert await outcomes(verifier, workspace, [each for _, each in expected]) == [outcome for outcome, _ in expected]


async def test_a_command_that_hangs_is_not_gone(tmp_path):
    verifier, workspace = await start(tmp_path, base=BASE | {"rebut.toml": "test_timeout = 1\n"})

    assert await outcomes(verifier, workspace, [command("sleep 60")]) == ["not-run"]


async def test_a_replay_sees_through_a_gutted_test_and_a_restyled_or_moved_quotation(tmp_path):
    failing = proof("assert stamps(1) == 1")
    head = {failing.path: case("pass"), "moved.py": "fee = (rate(  # per step\n    'air',\n))\n"}
    verifier, workspace = await start(tmp_path, head)
    proofs = [failing, quoting("return grams"), quoting('fee = rate("air")'), quoting("fee = rate('sea')")]

    assert await outcomes(verifier, workspace, proofs, is_replay=True) == ["reproduced"] * 3 + ["gone"]


async def test_a_follow_up_is_set_against_the_delivered_commit(tmp_path):
    verifier, delivered = await start(tmp_path, HONEST)
    files = {"tests/test_more.py": case("assert stamps(0) == 1", imports="from parcel import *"), SUITE: BASE[SUITE]}
    amended = await verifier.workspaces.commit(delivered, {path: text.encode() for path, text in files.items()})
    wanted = [Validation(criterion="D1", kind="test", target=name) for name in ("test_it", "test_label")]
    since = {"workspace": amended, "delivered": delivered.commit}

    red = await verifier.handle(
        RunRed(**IDS, **since, source=amended.base, frozen=delivered.commit, validations=wanted)
    )
    idle = VerifyChange(**IDS, workspace=delivered, delivered=delivered.commit, declarations=Declarations())

    assert (red.failing_on_delivered, red.altered) == (["test_it"], [f"{SUITE}::test_rounds_up"])
    assert (await verifier.handle(idle)).since_delivered == []


async def test_a_quotation_meets_an_item_only_if_the_change_added_it_outside_the_tests(tmp_path):
    verifier, workspace = await start(tmp_path, {**HONEST, "NOTES.md": "Stamps round up.\n"})
    quotations = [("NOTES.md", "round up"), (SOURCE, "def stamps"), (SUITE, "test_rounds_up")]
    wanted = [Validation(criterion="D1", kind="quotation", target=path, text=text) for path, text in quotations]

    red = await verifier.handle(RunRed(**IDS, workspace=workspace, source=workspace.base, validations=wanted))
    after = await verifier.handle(
        VerifyChange(**IDS, workspace=workspace, declarations=Declarations(validations=wanted))
    )

    for results in (red.validations, after.evidence.validations):
        assert [each.met for each in results] == [True, False, False]


@pytest.mark.parametrize("criterion", ["D1", "O1"])
def test_no_name_of_an_item_spares_its_test_from_failing_first(criterion):
    validation = Validation(criterion=criterion, kind="test", target="test_it")

    assert not validations.ready(validation, {"t.py::test_it": "passed"}).met


async def test_a_probe_shows_a_regression_only_by_steady_output_that_differs(tmp_path):
    verifier, workspace = await start(tmp_path, {SOURCE: "changed\n"})
    on_head = f"grep -q changed {SOURCE} &&"
    expected = [
        ("reproduced", f"{on_head} echo new || echo old"),
        ("reproduced", f"! grep -q changed {SOURCE}"),
        ("gone", "pwd; ls left 2>/dev/null; touch left"),
        ("not-run", f"{on_head} cat /proc/sys/kernel/random/uuid || echo old"),
        ("not-run", f"{on_head} echo only the head has what it needs"),
        ("not-run", f"{on_head} no-such-program; test $? != 127 || exit 127"),
        ("not-run", f"{on_head} sh -c 'kill -9 $$'; test $? != 137 || exit 137"),
    ]
    proofs = [ProofOf(objection="O1", proof=ProbeProof(command=command)) for _, command in expected]
    results = (await verifier.handle(CheckProofs(**IDS, workspace=workspace, proofs=proofs))).proofs

    assert [result.outcome for result in results] == [outcome for outcome, _ in expected]
    assert (results[0].probe.before.output, results[0].probe.after.output) == ("old\n", "new\n")


async def test_a_rename_is_shown_by_its_old_tests_and_another_edit_of_them_is_not(tmp_path):
    renamed = {path: BASE[path].replace("stamps", "postage") for path in (SOURCE, SUITE)}
    renamed[SUITE] = renamed[SUITE].replace("assertEqual(label", "assertIn(label")
    verifier, workspace = await start(tmp_path, renamed)
    kept = [Validation(criterion="D1", kind="kept-test", target=name) for name in ("test_whole_steps", "test_label")]
    failing = Validation(criterion="D1", kind="test", target="test_whole_steps")
    tests_only = await verifier.workspaces.commit(workspace, {SOURCE: BASE[SOURCE].encode()})
    red = await verifier.handle(
        RunRed(**IDS, workspace=tests_only, source=workspace.base, validations=[kept[0], failing])
    )
    declarations = Declarations(preserves_behaviour=True, expect_change=["*"], validations=kept)
    evidence = (await verifier.handle(VerifyChange(**IDS, workspace=workspace, declarations=declarations))).evidence

    assert [each.met for each in red.validations] == [True, True]
    assert evidence.renamed == [f"{SUITE}::Parcels::test_whole_steps"]
    assert [each.met for each in evidence.validations] == [True, False]
