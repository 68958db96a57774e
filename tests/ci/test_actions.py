"""The Actions' own shell steps. Those that need a whole run are in test_jobs.py."""

import json
import subprocess

import pytest
import yaml

from tests.support.jobs import ROOT, artifact_server, bash, load, run_action, run_gitlab_job
from tests.support.programs import conda_program

ACTIONS = [".", "actions/issue", "actions/verify"]
SCRIPTS = sorted((ROOT / "deploy/ci").rglob("*.sh"))


@pytest.mark.parametrize("action", ACTIONS)
def test_no_expression_is_pasted_into_a_shell(action):
    scripts = [step["run"] for step in load(f"{action}/action.yml")["runs"]["steps"] if "run" in step]
    assert scripts
    assert not any("${{" in script for script in scripts)


@pytest.mark.parametrize(
    ("payload", "number"),
    [
        ({"issue": {"number": 7, "body": "Closes #9."}}, "7"),
        ({"issue": {"number": 8, "pull_request": {"url": "x"}, "body": "Text\r\n\r\nCloses #7.\r\n"}}, "7"),
        ({"pull_request": {"number": 8, "body": "Closes #7."}}, "7"),
        ({"pull_request": {"number": 8, "body": "Closes #$(id).\nnumber=9"}}, ""),
        ({"pull_request": {"number": 8, "body": None}}, ""),
        ({"workflow_run": {"pull_requests": [{"number": 8}]}}, "7"),
        ({"workflow_run": {"pull_requests": []}}, ""),
    ],
)
def test_every_event_of_a_run_leads_to_its_issue(tmp_path, payload, number):
    with artifact_server() as api:
        api.pages["/repos/acme/shop/pulls/8"] = json.dumps({"body": "Closes #7."}).encode()
        job = run_action("actions/issue", tmp_path / "job", event=("any", payload), artifacts=api)
    assert (job.ok, job.outputs) == (True, {"number": number}), job.log


@pytest.mark.parametrize("inputs", [{"issue": "7", "state-key": ""}, {"issue": "7&x", "state-key": "k" * 32}])
def test_bad_inputs_stop_the_job_before_anything_is_spent_or_kept(tmp_path, inputs):
    with artifact_server() as artifacts:
        job = run_action(".", tmp_path / "job", inputs, artifacts=artifacts)
    assert (job.ok, artifacts.kept) == (False, [])
    assert "Set the inputs" in job.log


@pytest.mark.forge
@pytest.mark.parametrize("server", ["https://github.com", "https://git.example"])
def test_the_state_of_a_job_that_fails_is_kept_on_either_github(tmp_path, server):
    inputs = {"issue": "7", "state-key": "k" * 32, "app-id": "77"}
    with artifact_server() as artifacts:
        job = run_action(".", tmp_path / "job", inputs, artifacts=artifacts, env={"GITHUB_SERVER_URL": server})
    assert "needs both app_id and private_key" in job.log
    assert (job.ok, [each["name"] for each in artifacts.kept]) == (False, ["rebut-issue-7", "rebut-priors"])


def test_a_gitlab_that_expands_variables_in_the_event_is_refused(tmp_path):
    job = run_gitlab_job(".rebut", tmp_path, tmp_path / "job", {"CI_SERVER_VERSION_MAJOR": "16"})
    assert (job.ok, "needs GitLab 17" in job.log) == (False, True)


@pytest.mark.parametrize(("restricted", "code"), [("1", 0), ("0", 2)])
def test_apparmor_is_asked_to_allow_bubblewrap_alone_and_only_where_it_restricts(tmp_path, restricted, code):
    """With stand-ins for the system's programs: this shows what the script asks for, not that AppArmor grants it."""
    programs = {
        "bwrap": "test -e profile",
        "sysctl": f"echo {restricted}",
        "sudo": 'shift; "$@"',
        "apparmor_parser": "cat > profile",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    done = bash(f'PATH="$PWD:$PATH" "{ROOT}/deploy/ci/sandbox.sh"', tmp_path, {})
    assert done.returncode == code
    if code:
        assert "cannot make user namespaces" in done.stdout
    else:
        assert f"{tmp_path}/bwrap flags=(unconfined) {{\n  userns,\n}}" in (tmp_path / "profile").read_text()


def as_workflow(action):
    """actionlint reads the steps of workflows only, so an Action's steps are given to it as one."""
    definition = load(f"{action}/action.yml")
    inputs = {name: {"type": "string"} for name in definition.get("inputs", {})}
    outputs = {name: about["value"] for name, about in definition["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": definition["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}, width=1000)


@pytest.mark.forge
def test_actionlint_passes_the_actions_and_the_example_workflows(tmp_path):
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    for number, action in enumerate(ACTIONS):
        (tmp_path / "rebut" / action).mkdir(parents=True, exist_ok=True)
        (tmp_path / "rebut" / action / "action.yml").write_text((ROOT / action / "action.yml").read_text())
        (workflows / f"action-{number}.yml").write_text(as_workflow(action))
    for example in (ROOT / "deploy/ci/github").glob("*.yml"):
        # As local actions, so that the examples' inputs and outputs are checked against them.
        (workflows / example.name).write_text(example.read_text().replace("OWNER/", "./").replace("@REF", ""))
    shellcheck = conda_program("shellcheck", "shellcheck")
    command = [conda_program("actionlint", "actionlint"), "-shellcheck", shellcheck, "-format", "{{json .}}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    # GitHub has `concurrency.queue`, but actionlint 1.7.12 is older than that.
    faults = [fault for fault in json.loads(done.stdout) if not fault["message"].startswith('unexpected key "queue"')]
    assert faults == []


@pytest.mark.forge
def test_shellcheck_passes_the_scripts_and_the_gitlab_template(tmp_path):
    template = load("deploy/ci/gitlab.yml")
    for name in (".rebut", ".rebut-verify"):
        (tmp_path / name).write_text("\n".join(template[".rebut-install"]["before_script"] + template[name]["script"]))
    command = [conda_program("shellcheck", "shellcheck"), "--shell=bash", *SCRIPTS, *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
