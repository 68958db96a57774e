"""`rebut verify` through the Action's and the GitLab template's own shell steps."""

import json
import re
import shutil

import pytest

from tests.support import tiny
from tests.support.jobs import ROOT, run_action, run_gitlab_job
from tests.support.repos import make_repo, run_git

pytestmark = pytest.mark.forge

FIX = {"calc.py": "def double(number):\n    return number * 2\n", "test_three.py": tiny.NEW_TEST}
NEW_EXPECTATION = {
    "calc.py": "def double(number):\n    return number * 3\n",
    "test_calc.py": tiny.FILES["test_calc.py"].replace("(2), 4", "(2), 6"),
}
DOCS = {"README.md": "Doubles.\n"}
QUICK = {"REBUT_VERIFIER__MUTATION_SECONDS": "0", "REBUT_VERIFIER__RERUNS": "1"}


def verify_action(tmp_path, change, inputs, **options):
    repo = tiny.tiny_repo(tmp_path / "a repo", change)
    inputs = {"path": str(repo), "base": "main", "head": "head"} | inputs
    return run_action("actions/verify", tmp_path / "job", inputs, env=QUICK, **options)


def verify_job(tmp_path, change, env, **options):
    repo = tiny.tiny_repo(tmp_path / "a repo", change)
    env = QUICK | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "main", "CI_COMMIT_SHA": "head"} | env
    job = run_gitlab_job(".rebut-verify", repo, tmp_path / "job", env, **options)
    assert (repo / "rebut-evidence.json").exists(), job.log
    faults = [
        entry for entry in json.loads((repo / "rebut-annotations.json").read_text()) if entry["severity"] == "major"
    ]
    assert job.ok == (not faults)
    return job.ok, json.loads((repo / "rebut-evidence.json").read_text())["verdict"]


def test_the_action_installs_rebut_and_proves_a_fix(tmp_path):
    job = verify_action(tmp_path, FIX, {}, install=True)
    assert (job.ok, job.outputs["verdict"]) == (True, "proven"), job.log
    assert "Verdict: proven" in job.summary


@pytest.mark.parametrize(
    ("change", "inputs", "ok", "verdict"),
    [
        (NEW_EXPECTATION, {"expect-change": "$(touch pasted) *\n\n*test_two\n"}, True, "proven"),
        (NEW_EXPECTATION, {"labels": '["$(touch pasted)", "expect-change=*test_two"]'}, True, "proven"),
        (NEW_EXPECTATION, {"labels": '["base=head", "bug\\nexpect-change=*"]'}, False, "refuted"),
        (DOCS, {"preserves-behaviour": "true"}, True, "preserved"),
        (FIX, {"base": "missing"}, False, ""),
    ],
)
def test_the_action_passes_on_its_inputs_and_the_verdict(tmp_path, change, inputs, ok, verdict):
    job = verify_action(tmp_path, change, inputs)
    assert (job.ok, job.outputs["verdict"]) == (ok, verdict), job.log
    assert not list(tmp_path.rglob("pasted"))
    pause = re.search(r"^::stop-commands::(.+)", job.log, re.MULTILINE)[1]
    commands = job.log.partition(f"\n::{pause}::\n")[2].splitlines()
    assert commands[0].startswith("::notice title=Rebut" if ok else "::error title=Rebut")
    assert any(",file=test_calc.py,line=8::" in command for command in commands) == (verdict == "refuted")


def test_the_template_installs_rebut_from_git_and_proves_a_fix(tmp_path):
    source = make_repo(tmp_path / "source", {"README.md": ""})
    for name in ("schemas", "shared", "services", "examples", "deploy/ci"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "node_modules"))
    for name in ("pyproject.toml", "constraints.txt", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run_git(source, "add", ".")
    run_git(source, "commit", "-m", "Rebut")
    env = {"REBUT_SOURCE": source.as_uri(), "REBUT_REF": "main"}
    assert verify_job(tmp_path, FIX, env, install=True) == (True, "proven")


@pytest.mark.parametrize(
    ("change", "env", "ending"),
    [
        (NEW_EXPECTATION, {"REBUT_EXPECT_CHANGE": "*test_two"}, (True, "proven")),
        (NEW_EXPECTATION, {"CI_MERGE_REQUEST_LABELS": "expect-change=*test_two,bug"}, (True, "proven")),
        (NEW_EXPECTATION, {}, (False, "refuted")),
        (DOCS, {"CI_MERGE_REQUEST_LABELS": "docs,preserves-behaviour"}, (True, "preserved")),
    ],
)
def test_the_template_passes_on_its_variables_and_the_verdict(tmp_path, change, env, ending):
    assert verify_job(tmp_path, change, env) == ending
