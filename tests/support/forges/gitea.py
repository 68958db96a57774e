"""A real Gitea on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx

from rebut_schemas.commands import Webhook
from tests.support.cli import eventually
from tests.support.forges import BOT, DEFAULT_BRANCH, OUTSIDER, WRITER, Host
from tests.support.forges.fake import Loopback, Reply
from tests.support.programs import conda_program

PASSWORD = "only-for-this-test-1"
SCOPES = "write:repository,write:issue,read:user"
NOBODY = 65534
EVENTS = ["issues", "issue_label", "issue_comment", "pull_request_comment", "pull_request_review", "status"]
CONFIG = """
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = warn
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def gitea_server():
    """Yields the server's address, a token for each user, and its folder."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        # Gitea refuses to run as root, and another user may not be able to read the checkout.
        program = shutil.copy(conda_program("gitea=1.25", "gitea"), folder)
        (folder / "app.ini").write_text(CONFIG.format(folder=folder, port=port))
        options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": name, "USER": "git"}}
        if os.geteuid() == 0:
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in (folder, folder / "app.ini"):
                os.chown(path, NOBODY, NOBODY)
        command = [program, "--config", folder / "app.ini"]

        def run(*args):
            done = subprocess.run([*command, *args], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        def create(login):
            account = ["--username", login, "--password", PASSWORD, "--email", f"{login}@example.com"]
            token = ["--access-token", "--access-token-scopes", SCOPES if login == BOT else "all"]
            output = run("admin", "user", "create", *account, "--must-change-password=false", *token)
            return next(row.split()[-1] for row in output.splitlines() if "Access token" in row)

        def is_up():
            assert process.poll() is None, (folder / "log.txt").read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/api/healthz").is_success

        run("migrate")
        url, tokens = f"http://127.0.0.1:{port}", {login: create(login) for login in (WRITER, OUTSIDER, BOT)}
        with (folder / "log.txt").open("w") as log:
            process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        try:
            eventually(is_up)
            yield url, tokens, folder
        finally:
            process.kill()
            process.wait()


class RealGitea(Host):
    """A new repository. What people do there returns the webhook that Gitea really sent."""

    forge = "gitea"
    numbers = count(1)

    def __init__(self, server, tokens, folder):
        self.server, self.tokens, self.token = server, tokens, tokens[BOT]
        self.path = f"{WRITER}/shop-{next(self.numbers)}"
        self.remote = f"{server.replace('//', f'//{WRITER}:{tokens[WRITER]}@')}/{self.path}.git"
        self.folder = folder / "data/gitea-repositories" / f"{self.path}.git"
        self._received, self._labels = [], {}

    def __enter__(self):
        self._client, self._receiver = httpx.Client(timeout=60), Loopback(self._receive)
        new = {"name": self.path.split("/")[1], "default_branch": DEFAULT_BRANCH}
        self._client.post(f"{self.server}/api/v1/user/repos", json=new, auth=(WRITER, self.tokens[WRITER]))
        self.call("PUT", f"/collaborators/{BOT}", permission="admin")
        self.add_hook(self._receiver.url)
        return self

    def __exit__(self, *_):
        self._client.close()
        self._receiver.close()

    def call(self, method, path, by=WRITER, **body):
        url, headers = f"{self.server}/api/v1/repos/{self.path}{path}", {"Authorization": f"token {self.tokens[by]}"}
        response = self._client.request(method, url, json=body or None, headers=headers)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def add_hook(self, url, secret=""):
        config = {"url": url, "content_type": "json", "secret": secret}
        self.call("POST", "/hooks", type="gitea", active=True, events=EVENTS, config=config)

    def open_issue(self, title, text, author=WRITER):
        return self.call("POST", "/issues", author, title=title, body=text)["number"]

    def edit_issue(self, number, text):
        self.call("PATCH", f"/issues/{number}", body=text)

    def close_pull(self, number):
        self.call("PATCH", f"/pulls/{number}", state="closed")

    def label(self, number, name="rebut"):
        if name not in self._labels:
            self._labels[name] = self.call("POST", "/labels", name=name, color="#336699")["id"]
        self.call("POST", f"/issues/{number}/labels", labels=[self._labels[name]])
        return self._hook(
            lambda p: p["action"] == "label_updated" and name in [x["name"] for x in p["issue"]["labels"]]
        )

    def comment(self, number, text, by=WRITER):
        comment = self.call("POST", f"/issues/{number}/comments", by, body=text)
        return self._hook(lambda payload: payload["comment"]["id"] == comment["id"])

    def review(self, number, remarks, by=WRITER, path="shop.py"):
        comments = [{"path": path, "new_position": 1, "body": text} for text in remarks]
        self.call("POST", f"/pulls/{number}/reviews", by, event="COMMENT", comments=comments)
        return self._hook(lambda payload: payload["action"] == "reviewed" and payload["sender"]["login"] == by)

    def fail_check(self, commit, name, log):
        self.call("POST", f"/statuses/{commit}", state="failure", context=name, description=log)
        return self._hook(lambda payload: payload["context"] == name)

    def pulls(self):
        return [
            {"number": p["number"], "title": p["title"], "text": p["body"], "branch": p["head"]["ref"]}
            | {"base": p["base"]["ref"]}
            for p in self.call("GET", "/pulls?state=all&sort=oldest")
        ]

    def comments(self, number):
        return [comment["body"] for comment in self.call("GET", f"/issues/{number}/comments")]

    def statuses(self, commit):
        return [(status["context"], status["status"]) for status in self.call("GET", f"/commits/{commit}/statuses")]

    def _receive(self, method, url, headers, body):
        self._received.append(Webhook(forge="gitea", event=headers["X-Gitea-Event"], body=body.decode()))
        return Reply(200)

    def _hook(self, matches):
        def take():
            for webhook in list(self._received):
                with suppress(KeyError):
                    if matches(json.loads(webhook.body)):
                        self._received.remove(webhook)
                        return webhook
            return None

        return eventually(take, timeout=30)
