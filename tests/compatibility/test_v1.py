"""`v1/` holds what format version 1 stored: the example's run on recorded replies, its prior, and a run that waits.

The SQL files are dumps of the two stores, and the JSON files are what the commands printed. None is ever edited.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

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
