"""Words that were copied from masked text mean what the text meant, and output is judged as it was printed."""

from rebut_schemas.work import CheckProofs, ProofOf
from rebut_shared.masking import MASK, mask
from rebut_verifier.execution.test_ids import is_declared, named
from rebut_verifier.techniques.differential import compare
from rebut_verifier.techniques.validations import holds
from tests.verifier.test_proofs import command
from tests.verifier.test_verifier import IDS, proof, start

URL, OTHER = "postgres://app:hunter2@db", "postgres://app:hunter3@db"


def test_a_masked_id_names_its_test():
    tests = [f"tests/test_db.py::test_parse[{each}]" for each in (URL, "sqlite://")]
    assert named(mask(tests[0]), tests) == named(f"test_parse[{mask(URL)}]", tests) == tests[:1]
    assert [is_declared(test, [mask(tests[0])]) for test in tests] == [True, False]


def test_a_masked_quotation_stands_where_its_secret_does_and_an_exact_one_stays_exact():
    assert [holds(URL.encode(), text) for text in (mask(URL), URL, OTHER)] == ["passed", "passed", "failed"]
    assert holds(b"postgres://app:${PASSWORD}@db", mask(URL)) == "failed"


async def test_a_probe_sees_a_difference_that_the_mask_hides(tmp_path):
    verifier, workspace = await start(tmp_path)
    head = await verifier.workspaces.commit(workspace, {"new.txt": b""})
    executor = await verifier.executor(CheckProofs(**IDS, workspace=head, proofs=[]))
    probe = await compare(executor, head, f"[ -e new.txt ] && echo {URL} || echo {OTHER}", "head")
    assert (probe.differs, probe.before.output, probe.after.output) == (True, f"{mask(URL)}\n", f"{mask(URL)}\n")


async def test_a_proof_is_judged_by_its_real_output_and_reported_masked(tmp_path):
    verifier, workspace = await start(tmp_path)
    proofs = [*(command(f"echo {URL}", output_contains=each) for each in (URL, OTHER)), proof(f"self.fail('{URL}')")]
    each = [ProofOf(objection=f"O{number}", proof=proof) for number, proof in enumerate(proofs)]
    results = (await verifier.handle(CheckProofs(**IDS, workspace=workspace, proofs=each))).proofs
    assert [result.outcome for result in results] == ["reproduced", "gone", "reproduced"]
    assert all(MASK in result.detail and "hunter2" not in result.detail for result in results)
    assert b"hunter2" not in b"".join([await verifier.blobs.get(result.output) for result in results])
