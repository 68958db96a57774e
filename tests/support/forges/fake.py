"""What the GitHub and GitLab fakes share: a loopback server, real git over HTTP, and a repository's records."""

import base64
import json
import os
import re
import subprocess
import threading
import traceback
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from rebut_schemas.commands import Webhook
from tests.support.forges import BOT, DEFAULT_BRANCH, OUTSIDER, WRITER, Host
from tests.support.repos import run_git

USERS = {WRITER: 1, OUTSIDER: 2, BOT: 3}


class Reply(Exception):
    """Raise one to answer with another status than the usual."""

    def __init__(self, status, body=None, **headers):
        self.status, self.body = status, {"message": "Refused"} if body is None else body
        self.headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}


def route(method, template):
    def mark(function):
        function.route = method, template
        return function

    return mark


class Loopback:
    """Answers every request with `respond(method, url, headers, body) -> Reply`."""

    def __init__(self, respond):
        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                reply = respond(self.command, self.path, self.headers, body)
                content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                self.send_response(reply.status)
                for name, value in (reply.headers | {"content-length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_PATCH = serve  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Fake(Host):
    """`faults` holds replies to give in place of the next requests. `problems` holds what broke the API's rules."""

    prefix = ""
    git_refuses = False

    def __init__(self, folder):
        self.token = "canary-token-0123456789abcdef"
        self.valid_tokens = {self.token}
        self.remote = str(folder / "served" / f"{self.path}.git")
        run_git(folder, "init", "--quiet", "--bare", "--template=", "--initial-branch", DEFAULT_BRANCH, self.remote)
        self.threads, self.posts, self.checks = {}, [], []
        self.requests, self.faults, self.problems = [], [], []
        self._ids, self._folder = count(100), folder
        self._loopback = Loopback(self._respond)
        self.server = self._loopback.url + self.prefix

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loopback.close()
        assert not self.problems, self.problems[0]

    # What people do

    def open_issue(self, title, text, author=WRITER):
        return self.new_thread(title=title, text=text, author=author, branch=None).number

    def edit_issue(self, number, text):
        self.threads[number].text = text

    def close_pull(self, number):
        self.threads[number].is_open = False

    def expire_tokens(self):
        self.valid_tokens.clear()

    def pulls(self):
        return [vars(thread) for thread in self.threads.values() if thread.branch]

    def comments(self, number):
        return [post.text for post in self.posts_on(number, "comment")]

    def statuses(self, commit):
        return [(check.name, check.state) for check in self.checks if check.commit == commit]

    # For subclasses

    def record(self, into, **fields):
        into.append(SimpleNamespace(id=next(self._ids), at=datetime.now(UTC).isoformat(), **fields))
        return into[-1]

    def new_thread(self, **fields):
        thread = self.record([], number=len(self.threads) + 1, is_open=True, **fields)
        self.threads[thread.number] = thread
        return thread

    def new_pull(self, branch, base, title, text, ref, duplicate):
        if any(thread.branch == branch and thread.is_open for thread in self.threads.values()):
            raise duplicate
        assert {branch, base} <= set(self.branches())
        pull = self.new_thread(title=title, text=text, author=BOT, branch=branch, base=base)
        run_git(self.remote, "update-ref", ref.format(pull.number), f"refs/heads/{branch}")
        return pull

    def open_pulls(self):
        return [thread for thread in self.threads.values() if thread.branch and thread.is_open]

    def thread(self, number):
        if int(number) not in self.threads:
            raise Reply(404)
        return self.threads[int(number)]

    def post(self, id_):
        return next(post for post in self.posts if post.id == int(id_))

    def posts_on(self, number, *kinds):
        return [post for post in self.posts if post.number == int(number) and post.kind in kinds]

    def webhook(self, event, payload):
        return Webhook(forge=self.forge, event=event, body=json.dumps(payload))

    def page(self, request, entries):
        size, page = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        if len(entries) > page * size:
            request.reply_headers["link"] = f'<{self.server}{request.path}?page={page + 1}>; rel="next"'
        return entries[(page - 1) * size : page * size]

    def authenticate(self, request):
        if request.token not in self.valid_tokens:
            raise Reply(401)

    def check(self, method, template, request, reply):
        """Holds a request and its reply against the API's rules, and may complete the reply."""

    # The server

    def _respond(self, method, url, headers, body):
        self.requests.append((method, url))
        try:
            parts = urlsplit(url)
            assert parts.path.startswith(self.prefix), f"{url} lacks the path prefix"
            path = parts.path.removeprefix(self.prefix)
            if ".git/" in path:
                return self._git(method, path, parts.query, headers, body)
            if self.faults:
                return self.faults.pop(0)
            token = headers.get("authorization", "").removeprefix("Bearer ")
            query, content = dict(parse_qsl(parts.query)), json.loads(body or "null")
            return self._api(
                method, SimpleNamespace(path=path, query=query, body=content, token=token, reply_headers={})
            )
        except Reply as reply:
            return reply
        except Exception:
            self.problems.append(f"{method} {url}\n{traceback.format_exc()}")
            return Reply(400)

    def _api(self, method, request):
        self.authenticate(request)
        for function in vars(type(self)).values():
            verb, template = getattr(function, "route", (None, ""))
            found = re.fullmatch(self.api + re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", template), request.path)
            if verb == method and found:
                named = found.groupdict()
                if not self.is_ours(named):
                    raise Reply(404)
                body = function(self, request, **named)
                reply = Reply(201 if method == "POST" else 200, body, **request.reply_headers)
                self.check(method, template, request, reply)
                return reply
        raise AssertionError("no such route")

    def _git(self, method, path, query, headers, body):
        login = base64.b64decode(headers.get("authorization", "").removeprefix("Basic ")).decode()
        if self.git_refuses or login.partition(":")[2] not in self.valid_tokens:
            return Reply(401, www_authenticate='Basic realm="git"')
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self._folder / "served"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": BOT,
            "REQUEST_METHOD": method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("content-encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        fields = dict(row.split(": ", 1) for row in head.decode().split("\r\n"))
        return Reply(int(fields.pop("Status", "200").split()[0]), content, **fields)
