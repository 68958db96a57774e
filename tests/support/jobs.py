"""Runs the shell steps of the Actions and of the GitLab template here, with the runner's part played by this file."""

import io
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from zipfile import ZipFile

import yaml

from tests.support.cli import PROGRAM

ROOT = Path(__file__).parents[2]
JOB_TOKEN = "job-token-canary"


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


class Artifacts(ThreadingHTTPServer):
    """GitHub's API for artifacts, and any further `pages` by their path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.url, self.kept, self.pages = f"http://127.0.0.1:{self.server_port}", [], {}

    def upload(self, name, data, expired=False, head_repository=1):
        number, archive = len(self.kept), io.BytesIO()
        with ZipFile(archive, "w") as contents:
            contents.writestr("state.rebut", data)
        run = {"repository_id": 1, "head_repository_id": head_repository}
        created = f"2026-01-01T00:{number:02}:00Z"
        self.kept.append({"id": number, "name": name, "expired": expired, "created_at": created, "workflow_run": run})
        self.pages[f"/storage/{number}"] = archive.getvalue()


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, headers, body = 200, {}, self.server.pages.get(url.path)
        if not url.path.startswith("/storage/") and self.headers["Authorization"] != f"Bearer {JOB_TOKEN}":
            status = 401
        elif url.path.endswith("/actions/artifacts"):
            named = [artifact for artifact in self.server.kept if [artifact["name"]] == parse_qs(url.query)["name"]]
            body = json.dumps({"total_count": len(named), "artifacts": named[::-1]}).encode()
        elif found := re.search(r"/actions/artifacts/(\d+)/zip$", url.path):
            status, headers = 302, {"Location": f"/storage/{found[1]}"}
        elif body is None:
            status = 404
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@contextmanager
def artifact_server():
    with Artifacts() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@dataclass
class Job:
    ok: bool = True
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)


def bash(script, folder, env):
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, env=os.environ | {"no_proxy": "127.0.0.1"} | env, text=True, **pipes)


def run_action(action, temp, inputs=None, *, event=("push", {}), artifacts=None, env=None, install=False):
    """Unless told to `install`, it uses the Rebut that the tests run on."""
    definition, job = load(f"{action}/action.yml"), Job()
    temp.mkdir(parents=True)
    (temp / "event.json").write_text(json.dumps(event[1]))
    (temp / "summary").touch()
    known = {"runner.temp": str(temp), "github.token": JOB_TOKEN, "steps.python.outputs.python-path": sys.executable}

    def fill(text):
        def value(found):
            return next(
                filter(None, (known.get(each, each.partition("'")[2][:-1]) for each in found[1].split(" || "))), ""
            )

        return re.sub(r"\$\{\{ (.*?) }}", value, str(text))

    def holds(term):
        name, test, value = term.split()
        return (known.get(name, "") == value.strip("'")) == (test == "==")

    for name, about in definition.get("inputs", {}).items():
        known[f"inputs.{name}"] = (inputs or {}).get(name, fill(about.get("default", "")))
    env = {
        "GITHUB_ACTION_PATH": str(ROOT / action),
        "GITHUB_API_URL": artifacts.url if artifacts else "",
        "GITHUB_EVENT_NAME": event[0],
        "GITHUB_EVENT_PATH": str(temp / "event.json"),
        "GITHUB_OUTPUT": str(temp / "output"),
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_SERVER_URL": "https://github.com",
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        "GITHUB_WORKSPACE": str(temp),
        "RUNNER_TEMP": str(temp),
    } | (env or {})
    is_server = env["GITHUB_SERVER_URL"] != "https://github.com"
    assert is_server or "upload-artifact@v3" not in str(definition), "github.com refuses that even in a skipped step"

    def is_due(step):
        return all(map(holds, step["if"].split(" && ")[1:])) if "if" in step else job.ok

    for step in _reached(definition, is_due, temp):
        if step.get("uses", "").startswith("actions/upload-artifact@"):
            assert ("@v3" in step["uses"]) == is_server, "Enterprise Server takes v3, and only it does"
            artifacts.upload(fill(step["with"]["name"]), Path(fill(step["with"]["path"])).read_bytes())
        elif step.get("name") == "Install Rebut" and not install:
            _link(temp)
        elif "run" in step:
            (temp / "output").write_text("")
            done = bash(step["run"], temp, env | {name: fill(value) for name, value in step.get("env", {}).items()})
            job.ok, job.log = job.ok and done.returncode == 0, job.log + done.stdout
            known[f"steps.{step.get('id')}.outcome"] = "failure" if done.returncode else "success"
            for name, _, value in (line.partition("=") for line in (temp / "output").read_text().splitlines()):
                known[f"steps.{step['id']}.outputs.{name}"] = value
    job.outputs = {name: fill(about["value"]) for name, about in definition["outputs"].items()}
    job.summary = (temp / "summary").read_text()
    return job


def run_gitlab_job(name, project, temp, env, install=False):
    """`project` is the job's folder, and so also its cache."""
    template = load("deploy/ci/gitlab.yml")
    definition = template[template[name]["extends"]] | template[name]
    temp.mkdir(parents=True)
    before = definition["before_script"] if install else [f"tools='{_link(temp)}'"]
    done = bash(
        "\n".join(before + definition["script"]), project, definition["variables"] | {"TMPDIR": str(temp)} | env
    )
    return Job(done.returncode == 0, done.stdout)


def _reached(definition, is_due, workspace):
    """An action's steps as they come due, with those of any action in the workspace that it uses."""
    for step in filter(is_due, definition["runs"]["steps"]):
        if step.get("uses", "").startswith("./"):
            yield from _reached(load(workspace / step["uses"] / "action.yml"), is_due, workspace)
        else:
            yield step


def _link(temp):
    (temp / "rebut").symlink_to(PROGRAM.parents[1])
    return temp
