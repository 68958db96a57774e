"""Whole runs, one job for each event, and each job in an empty home. Only the archive passes between them."""

import io
import json
import os
import shutil
import signal
import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import quote
from zipfile import ZipFile

import pytest
from pydantic import SecretStr

from rebut_cli.ci.seal import Seal
from tests.support import tiny
from tests.support.cli import Rebut, eventually
from tests.support.forges import OUTSIDER
from tests.support.forges.github import FakeGitHub
from tests.support.forges.gitlab import FakeGitLab
from tests.support.jobs import JOB_TOKEN, artifact_server, run_action, run_gitlab_job
from tests.support.models import KEY, ModelServer, tool

pytestmark = [pytest.mark.forge, pytest.mark.timeout(900)]

STATE_KEY = "state-key-canary-" + "0" * 32
QUESTION, ANSWER, REVIEW = "May callers that rely on the old result break?", "Yes, let them.", "Please test zero too."
QUICK = {"REBUT_VERIFIER__MUTATION_SECONDS": "0", "REBUT_VERIFIER__RERUNS": "1"}


def script(asked):
    """The tiny run, but it needs one answer, and it heeds one review."""
    if asked.task in ("draft-spec", "revise-spec") and ANSWER not in asked.prompt:
        return tiny.draft(openQuestions=[QUESTION])
    if REVIEW in asked.prompt and asked.role == "test-engineer":
        zero = tiny.NEW_TEST.replace("test_three", "test_zero").replace("double(3), 6", "double(0), 0")
        return (
            tool("write_file", path="test_zero.py", content=zero) if asked.step == 1 else tiny.STEPS["write-tests"][1]
        )
    if REVIEW in asked.prompt and asked.role == "implementer":
        return {"summary": "The code needs no change."}
    return tiny.script(asked)


def gitlab_variables(host, models):
    forge = {"CI_SERVER_URL": host.server, "CI_PROJECT_URL": host.url, "GITLAB_TOKEN": host.token}
    forge |= {"CI_API_V4_URL": host.server + host.api, "CI_PROJECT_ID": quote(host.path, safe="")}
    return {"REBUT_MODEL": "openai:mock", "REBUT_STATE_KEY": STATE_KEY} | forge | models.env | QUICK


def gitlab_payload(path, webhook, **attributes):
    payload = json.loads(webhook.body) | {"object_kind": webhook.event.split()[0].lower()}
    payload["object_attributes"] |= attributes
    path.write_text(json.dumps(payload))
    return {"TRIGGER_PAYLOAD": str(path)}


def test_on_github_a_run_parks_takes_an_answer_delivers_and_follows_a_review(tmp_path):
    with FakeGitHub(tmp_path) as host, ModelServer(script) as models, artifact_server() as artifacts:
        host.push(tiny.FILES)
        number = host.open_issue("Make double double", "`double(3)` gives 5.")
        env = {"GITHUB_SERVER_URL": host.server} | models.env | QUICK
        logs = []

        def job(webhook, key=STATE_KEY, ok=True):
            temp, event = tmp_path / f"job-{len(logs)}", (webhook.event, json.loads(webhook.body))
            issue = run_action("actions/issue", temp / "issue", event=event).outputs["number"]
            inputs = {"issue": issue, "model": "openai:mock", "state-key": key, "token": host.token}
            done = run_action(".", temp / "rebut", inputs, event=event, artifacts=artifacts, env=env)
            logs.append(done.log)
            assert done.ok == ok, done.log
            return done.outputs

        assert job(host.label(number))["status"] == "waiting"
        assert QUESTION in host.comments(number)[-1]

        artifacts.upload(f"rebut-issue-{number}", b"from a fork", head_repository=2)
        kept, asked = len(artifacts.kept), len(models.requests)
        assert job(host.comment(number, "/rebut answer No.", by=OUTSIDER))["status"] == "ignored"
        answer = host.comment(number, f"/rebut answer {ANSWER}")
        job(answer, key="another-key-" + "0" * 32, ok=False)
        assert "sealed with another REBUT_STATE_KEY" in logs[-1]
        assert (len(artifacts.kept), len(models.requests)) == (kept, asked)

        delivered = job(answer)
        [pull] = host.pulls()
        assert (delivered["status"], delivered["pull-request"]) == ("delivered", f"{host.url}/pull/{pull['number']}")
        assert "ready for review" in host.comments(number)[0]

        before, review = host.branches(), host.review(pull["number"], [REVIEW])
        payload = json.loads(review.body)
        payload["pull_request"]["body"] = pull["text"]
        assert job(review.model_copy(update={"body": json.dumps(payload)})) == delivered
        assert (len(host.pulls()), host.branches().keys()) == (1, before.keys())
        assert host.branches() != before

        asked = len(models.requests)
        assert job(host.label(host.open_issue("Another", "About calc.py.")))["status"] == "waiting"
        assert "needed-a-person" in models.requests[asked].prompt

    written = "".join(logs).encode()
    for page in artifacts.pages.values():
        if (sealed := ZipFile(io.BytesIO(page)).read("state.rebut")) != b"from a fork":
            contents = ZipFile(io.BytesIO(Seal(SecretStr(STATE_KEY)).open(sealed)))
            written += b"".join(map(contents.read, contents.namelist()))
    assert QUESTION.encode() in written
    assert [secret for secret in (host.token, JOB_TOKEN, STATE_KEY, KEY) if secret.encode() in written] == []


def test_on_gitlab_a_run_takes_only_an_approval_that_was_written_after_it_asked(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    with FakeGitLab(tmp_path) as host, ModelServer(tiny.script) as models:
        host.push(tiny.FILES)
        number = host.open_issue("Make double double", "`double(3)` gives 5.")
        env = gitlab_variables(host, models) | {"REBUT_RUN__APPROVE_SPEC": "true"}

        def job(name, webhook, **attributes):
            payload = gitlab_payload(tmp_path / f"{name}.json", webhook, **attributes)
            done = run_gitlab_job(".rebut", project, tmp_path / name, env | payload)
            assert done.ok, done.log
            return done.log

        early = (datetime.now(UTC) - timedelta(seconds=5)).strftime("%Y-%m-%d %H:%M:%S UTC")
        job("label", host.label(number))
        assert "/rebut approve" in host.comments(number)[-1]
        assert host.process_mode == "oldest_first"
        assert "written before" in job("queued", host.comment(number, "/rebut approve"), created_at=early)
        assert (host.pulls(), "did not act on your comment" in host.comments(number)[-1]) == ([], True)
        approval = host.comment(number, "/rebut approve")
        job("approval", approval)
        assert len(host.pulls()) == 1
        assert "taken it already" in job("retried", approval)


def test_a_run_whose_job_was_stopped_can_be_resumed_and_then_cancelled(tmp_path):
    killed = threading.Event()

    def silent(asked):
        killed.wait(600)
        return script(asked)

    with FakeGitLab(tmp_path) as host, ModelServer(silent) as stuck, ModelServer(script) as models:
        host.push(tiny.FILES)
        number, archive = host.open_issue("Make double double", "`double(3)` gives 5."), tmp_path / "state.rebut"

        def runner(name, webhook, server):
            payload = gitlab_payload(tmp_path / f"{name}.json", webhook)
            return Rebut(tmp_path / name, **gitlab_variables(host, server), **payload)

        first = runner("first", host.label(number), stuck)
        with first.start("ci") as process:
            try:
                eventually(lambda: stuck.requests)
            finally:
                process.kill()
                killed.set()
        first.json("export", archive)

        for verb, code, status in [("resume", 3, "waiting"), ("cancel", 1, "cancelled")]:
            later = runner(verb, host.comment(number, f"/rebut {verb}"), models)
            later.json("import", archive)
            assert later.json("ci", exits=code)["status"] == status
            later.json("export", archive)


@pytest.mark.parametrize("as_app", [True, False])
def test_a_token_that_expires_is_renewed_or_else_the_run_waits_and_needs_no_model_again(tmp_path, as_app):
    def expiring(asked):
        host.expire_tokens()
        return tiny.script(asked)

    with FakeGitHub(tmp_path) as host, ModelServer(expiring) as models, artifact_server() as artifacts:
        host.push(tiny.FILES)
        number = host.open_issue("Make double double", "`double(3)` gives 5.")
        env = {"GITHUB_SERVER_URL": host.server} | models.env | QUICK

        def job(name, webhook, credential):
            inputs = {"issue": str(number), "model": "openai:mock", "state-key": STATE_KEY} | credential
            event = webhook.event, json.loads(webhook.body)
            return run_action(".", tmp_path / name, inputs, event=event, artifacts=artifacts, env=env)

        if as_app:
            done = job("label", host.label(number), {"app-id": "77", "private-key": host.install_app()})
        else:
            parked = job("label", host.label(number), {"token": host.token})
            assert (parked.outputs["status"], host.pulls()) == ("waiting", []), parked.log
            assert "wants a valid token" in parked.log
            assert "::warning::The run waits" in parked.log
            asked = len(models.requests)
            host.valid_tokens.add("new-token-0123456789")
            done = job("resume", host.comment(number, "/rebut resume"), {"token": "new-token-0123456789"})
            assert len(models.requests) == asked
        assert (done.outputs["status"], len(host.pulls())) == ("delivered", 1), done.log
        assert "ready for review" in host.comments(number)[0]


def test_on_gitlab_a_run_that_outlasts_its_job_is_kept(tmp_path):
    """The alarm of the real `timeout` is set off by hand, so that the test waits for no clock."""
    project, note, ended = tmp_path / "project", tmp_path / "timeout.txt", threading.Event()
    (project / "bin").mkdir(parents=True)
    (project / "bin/timeout").write_text(f'#!/bin/sh\necho $$ "$3" > {note}\nexec {shutil.which("timeout")} "$@"\n')
    (project / "bin/timeout").chmod(0o755)

    def too_slow(asked):
        os.kill(int(note.read_text().split()[0]), signal.SIGALRM)
        ended.wait(600)
        return script(asked)

    with FakeGitLab(tmp_path) as host, ModelServer(too_slow) as stuck, ModelServer(script) as models:
        host.push(tiny.FILES)
        number = host.open_issue("Make double double", "`double(3)` gives 5.")

        def job(name, webhook, server):
            env = gitlab_variables(host, server) | gitlab_payload(tmp_path / f"{name}.json", webhook)
            env |= {"PATH": f"{project}/bin:{os.environ['PATH']}", "CI_JOB_TIMEOUT": "10800"}
            return run_gitlab_job(".rebut", project, tmp_path / name, env)

        first = job("label", host.label(number), stuck)
        ended.set()
        assert (first.ok, "time is up" in first.log) == (False, True), first.log
        assert 9000 < int(note.read_text().split()[1]) <= 9720
        assert job("resume", host.comment(number, "/rebut resume"), models).ok
        assert QUESTION in host.comments(number)[-1]
