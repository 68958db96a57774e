import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from rebut_context.references import Resolver
from rebut_context.settings import Context
from rebut_schemas.issue import Attachment, Issue
from rebut_schemas.work import ResolveReferences
from rebut_shared.blobs import Blobs, FolderBucket


class Site(ThreadingHTTPServer):
    """A loopback server. A route answers when the request has its path and at least its query."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.requests, self.closing = [], [], threading.Event()

    def on(self, address, body="", status=200, stall=False, **headers):
        parts = urlsplit(address)
        data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.routes.append((parts.path, set(parse_qsl(parts.query)), status, headers, data, stall))
        return self.url + address

    @property
    def credentials(self):
        return {request.get("Authorization") for request in self.requests}

    def handle_error(self, *_):
        """A client that gives up on a large or slow answer is expected."""


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        parts = urlsplit(self.path)
        for path, query, status, headers, data, stall in self.server.routes:
            if path == parts.path and query <= set(parse_qsl(parts.query)):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(data)
                while stall and not self.server.closing.wait(0.02):
                    self.wfile.write(b".")
                return
        self.send_error(404)

    def log_message(self, *_):
        pass


def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.closing.set()
        site.shutdown()


site = pytest.fixture(serving, name="site")
other = pytest.fixture(serving, name="other")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def blobs(tmp_path):
    return Blobs(FolderBucket(tmp_path / "blobs"))


@pytest.fixture
def resolve(blobs):
    """Returns the outcome, and each reference's text or else its problem."""

    async def resolve(text="", links=(), files=None, url=None, **settings):
        issue = Issue(title=url, text="", url=url) if url else await blobs.issue("Title", text)
        attachments = [Attachment(name=name, content=await blobs.put(data)) for name, data in (files or {}).items()]
        request = ResolveReferences(id="r-1", run="r", issue=issue, links=list(links), attachments=attachments)
        outcome = await Resolver(Context(**settings), blobs).resolve(request)
        assert all(bool(found.content) != bool(found.problem) for found in outcome.references)
        return outcome, [found.problem or (await blobs.get(found.content)).decode() for found in outcome.references]

    return resolve
