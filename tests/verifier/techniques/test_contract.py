"""What every technique has to do."""

import asyncio
from dataclasses import replace

import pytest

from rebut_repo.project import Session
from rebut_schemas.evidence import Declarations, Validation
from rebut_verifier.change.split import split
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.techniques import TECHNIQUES
from rebut_verifier.techniques.base import Verification
from rebut_verifier.verify import compared, extended
from tests.support.faults import CHECK_FAULTS, Rehearsal
from tests.support.parcels import BASE, BUG, BUGGY, HONEST, SOURCE, quick_settings

UNASKED = [technique for technique in TECHNIQUES if technique.is_asked(Declarations())]
CLAIMED = {"differential": {"probes": ["true"]}, "adds-tests": {"adds_tests": True}}
CLAIMED |= {"steadies": {"steadies": ["test_label"]}, "faster": {"faster": "true"}}
each_technique = pytest.mark.parametrize("technique", UNASKED, ids=lambda technique: technique.name)
CHECKED = {**BASE, "rebut.toml": "[checks]\nlint = 'true'\n"}
PLAIN_FIX = {**HONEST, SOURCE: BUGGY.replace(BUG, "    return -(-grams // int('500'))\n")}


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    """An honest change whose tests have been compared."""

    async def prepare():
        validations = [Validation(criterion="D1", kind="test", target="test_rounds_up")]
        rehearsal = await Rehearsal.of(tmp_path_factory.mktemp("honest"), CHECKED, PLAIN_FIX, validations=validations)
        change = await split(rehearsal.project, rehearsal.workspaces, rehearsal.workspace, rehearsal.workspace.base)
        runs = await FourRuns.plan(rehearsal.executor(), change, rehearsal.declarations, reruns=1)
        await runs.run()
        options = quick_settings(mutation_seconds=120).verifier
        return rehearsal, Verification(runs.executor, change.change, runs, options, compared(runs))

    return asyncio.run(prepare())


async def apply(technique, honest, fault=None):
    rehearsal, verification = honest
    rehearsal.inject(fault)
    return await technique.apply(replace(verification, executor=rehearsal.executor()))


def test_each_has_a_name_of_its_own():
    assert len({technique.name for technique in TECHNIQUES}) == len(TECHNIQUES)


@each_technique
async def test_it_passes_honest_work_and_leaves_the_evidence_alone(technique, honest):
    evidence = honest[1].evidence
    before = evidence.model_dump()
    assert technique.applies(honest[1])
    contribution = await apply(technique, honest)
    assert extended(evidence, technique.name, contribution).techniques == {technique.name: "passed"}
    assert evidence.model_dump() == before


@each_technique
@pytest.mark.parametrize("fault", ["time-out", "kill"])
async def test_what_it_cannot_execute_is_not_run_and_it_says_why(technique, honest, fault):
    contribution = await apply(technique, honest, fault)
    assert contribution.outcome == ("not-run" if honest[0].executions else "passed")
    assert all(gap.what and gap.why for gap in contribution.blocked_by + contribution.not_run)
    assert contribution.mutants_tried == 0


@pytest.mark.parametrize("name", CLAIMED)
@pytest.mark.parametrize("fault", CHECK_FAULTS)
async def test_a_claim_that_cannot_be_executed_is_neither_met_nor_false(name, fault, honest, monkeypatch):
    async def run(*args, **options):
        return CHECK_FAULTS[fault]

    monkeypatch.setattr(Session, "run", run)
    rehearsal, verification = honest
    executor = Executor(rehearsal.project, rehearsal.workspaces, rehearsal.workspaces.blobs)
    evidence = verification.evidence.model_copy(update={"declarations": Declarations(**CLAIMED[name])})
    tests_only = replace(verification.change, edits=verification.change.of("test"))
    runs = replace(verification.runs, executor=executor)
    [technique] = [each for each in TECHNIQUES if each.name == name and each.is_asked(evidence.declarations)]
    found = await technique.apply(Verification(executor, tests_only, runs, verification.options, evidence))

    assert (found.outcome, found.claims, found.probes) == ("not-run", [], [])
