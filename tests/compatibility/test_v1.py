"""`v1/` holds what format version 1 stored: the example's run on recorded replies, its prior, and a run that waits.

The SQL files are dumps of the two stores, and the JSON files are what the commands printed. None is ever edited.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import pytest

from rebut_schemas.commands import FollowUp, ResumeRun
from rebut_schemas.events import Step
from rebut_schemas.results import Failed, Result, SnapshotTaken
from rebut_verifier import evidence_file
from tests.orchestrator.repository import BASE, TREES, name_in
from tests.orchestrator.world import World
from tests.support import tiny
from tests.support.cli import Rebut
from tests.support.models import ModelServer
from tests.support.repos import run_git

STORED = Path(__file__).with_name("v1")
DELIVERED = json.loads((STORED / "delivered.json").read_text())


@pytest.fixture
def rebut(tmp_path):
    """Only the waiting run's repository has moved."""
    rebut = Rebut(tmp_path, REBUT_VERIFIER__MUTATION_SECONDS="0", REBUT_VERIFIER__RERUNS="1")
    shutil.copytree(STORED / "home", rebut.home)
    run_git(tmp_path, "clone", "--quiet", STORED / "calc.bundle", "calc")
    for store in ("runs", "priors"):
        with closing(sqlite3.connect(rebut.home / f"{store}.db")) as database:
            database.executescript((STORED / f"{store}.sql").read_text().replace("/srv/rebut/calc", f"{tmp_path}/calc"))
    return rebut


def as_far_as(new, old):
    """`new` without the fields that were added since `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: as_far_as(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(as_far_as, new, old))
    return new


def test_a_delivered_run_and_its_prior_open_whole(rebut):
    priors = json.loads((STORED / "priors.json").read_text())

    assert as_far_as(rebut.json("show", DELIVERED["run"]), DELIVERED) == DELIVERED
    assert "+++ b/bookshop/limits.py" in rebut.run("show", DELIVERED["run"], "--diff").stdout
    assert as_far_as(rebut.json("priors", "--repo", DELIVERED["repo"]), priors) == priors


def test_a_waiting_run_can_be_finished(rebut):
    [waiting] = rebut.json("list", "--status", "waiting")["runs"]
    with ModelServer(tiny.script) as models:
        rebut.env |= models.env | {"REBUT_MODEL": "openai:mock"}
        run = rebut.json("approve", waiting["run"])

    assert (run["status"], run["evidence"]["verdict"]) == ("delivered", "proven")
    assert "* 2" in run_git(rebut.folder / "calc", "show", f"{run['branch']}:calc.py")


def stored_steps():
    """The delivered run's steps, with its base and its kept test under the names that the stand-in world has."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript((STORED / "runs.sql").read_text())
        cells = [cell for row in database.execute("SELECT * FROM entries") for cell in row if str(cell).startswith("{")]
    texts = (
        cell.replace(DELIVERED["base"], BASE).replace("test_suggestions_are_not_limited", "test_older")
        for cell in cells
    )
    steps = map(Step.model_validate_json, texts)
    return sorted((step for step in steps if step.run == DELIVERED["run"]), key=lambda step: step.sequence)


def test_a_run_that_was_parked_at_any_stage_finishes_with_its_proofs_run_on_the_delivered_commit():
    steps, stages = stored_steps(), set()
    for number in range(1, len(steps)):
        world = World().load(steps[:number])
        state = world.state
        if state.workspace and state.commit not in TREES:
            tests = [each.target for each in state.validations]
            tests += [name_in(entry.proof) for entry in state.having("mending", "accepted")]
            TREES[state.commit] = TREES[BASE].adding(
                tests=tests, mended=tests if state.writeup or state.implemented else []
            )
        stages.add(state.stage)

        for job, _ in [world.unanswered.pop() for _ in state.pending]:
            world.send(Result(id=job.id, run=state.run, outcome=Failed(kind="outage", cause="Down.")), job.service)
        if world.state.status == "delivered":
            continue
        run = world.settle(ResumeRun(run=state.run)).state
        assert run.status == "delivered", state.stage
        assert all(entry.replay.commit == run.pull_request.commit for entry in run.having("accepted"))
    assert {"baseline", "red", "verify", "check-proofs", "fix", "package", "judge", "deliver"} <= stages


def test_a_delivered_run_can_be_followed_up():
    world = World(take_snapshot=lambda _: SnapshotTaken(workspace=state.workspace, base_branch=None))
    world.load(stored_steps())
    state = world.state
    tests = [each.target for each in state.validations] + [name_in(entry.proof) for entry in state.having("accepted")]
    TREES[state.commit] = TREES[BASE].adding(tests=tests, mended=tests)

    run = world.settle(FollowUp(run=state.run, text="Name the limit", direct=True)).state
    assert (run.status, run.milestones[-1].title, run.pull_request.milestones) == ("delivered", "Name the limit", 2)


def test_an_evidence_file_whose_objection_was_a_regression_can_still_be_checked(tmp_path):
    evidence = deepcopy(DELIVERED["evidence"])
    evidence["validations"][-1]["before"] = "passed"
    (tmp_path / "evidence.json").write_text(json.dumps(evidence))

    declared = evidence_file.read(tmp_path / "evidence.json").declarations.validations
    assert [(each.criterion, each.kind) for each in declared[::4]] == [("D1", "test"), ("O1", "kept-test")]
