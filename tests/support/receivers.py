"""Slack, Teams, LINE and a mail server, on loopback. Each refuses what its service's documents say that it refuses.

Apprise has fixed hosts for Slack and LINE, so `env` names a proxy, which ends every tunnel here and forwards nothing.
"""

import json
import re
import ssl
import threading
from collections import defaultdict
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from xml.sax.saxutils import unescape

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.forges.gitea import free_port

SECRET = "canary0123456789abcdefgh"
GROUP = f"C{'0123456789abcdef' * 2}"
HOSTS = {"hooks.slack.com": "slack", "flow.teams.test": "teams", "api.line.me": "line"}


def slack(url, headers, body):
    if url.path != f"/services/T0/B0/{SECRET}":
        return 404, b"no_service", None
    texts = [body.get("text"), *(each.get(key) for each in body.get("attachments", []) for key in ("title", "text"))]
    if not any(texts):
        return 400, b"no_text", None
    shown = unescape("\n".join(filter(None, texts)))  # Slack decodes &amp;, &lt; and &gt;, and no other entity
    return 200, b"ok", shown


def teams(url, headers, body):
    if url.path != "/workflows/flow/triggers/manual/paths/invoke" or parse_qs(url.query).get("sig") != [SECRET]:
        return 401, b"{}", None
    [attachment] = body["attachments"]
    card = attachment["content"]
    kinds = body["type"], attachment["contentType"], card["type"]
    if kinds != ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard") or len(str(body)) > 28_000:
        return 400, b"{}", None
    mentions = [entity["text"] for entity in card.get("msteams", {}).get("entities", [])]
    return 202, b"", "\n".join([*(block["text"] for block in card["body"]), *mentions])


def line(url, headers, body):
    if url.path != "/v2/bot/message/push" or headers["Authorization"] != f"Bearer {SECRET}":
        return 401, b"{}", None
    messages = body["messages"]
    fits = [
        each["type"] == "text" and 0 < len(each["text"].encode("utf-16-le")) <= 10_000 and len(sender) <= 20
        for each in messages
        for sender in [each.get("sender", {}).get("name", "")]
    ]
    if not re.fullmatch("[UCR][0-9a-f]{32}", body["to"]) or not 1 <= len(messages) <= 5 or not all(fits):
        return 400, b"{}", None
    return 200, b"{}", "\n".join(each["text"] for each in messages)


class Receivers:
    """`got` holds each service's messages as text. `faults` holds statuses to give first, or "drip" for no end."""

    def __init__(self, folder):
        self.got, self.faults, self.mails, self._closed = defaultdict(list), defaultdict(list), [], threading.Event()
        authority, tls, receivers = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self
        authority.issue_cert(*HOSTS).configure_cert(tls)
        authority.cert_pem.write_to_path(folder / "receivers.pem")

        class Handler(BaseHTTPRequestHandler):
            def do_CONNECT(self):
                self.send_response(200)
                self.end_headers()
                with tls.wrap_socket(self.connection, server_side=True) as tunnel:
                    Handler(tunnel, self.client_address, self.server)

            def do_POST(self):
                status, content = receivers._take(self, self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(status)
                self.send_header("Content-Length", len(content))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._web = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._web.handle_error = lambda *_: None  # a sender may hang up
        self._mail = Controller(
            self, "127.0.0.1", free_port(), authenticator=self._sign_in, auth_required=True, auth_require_tls=False
        )
        proxy = f"http://127.0.0.1:{self._web.server_port}"
        self.env = {"https_proxy": proxy, "no_proxy": "", "REQUESTS_CA_BUNDLE": str(folder / "receivers.pem")}
        self.addresses = {
            "slack": f"https://hooks.slack.com/services/T0/B0/{SECRET}",
            "teams": f"workflows://flow.teams.test/flow/{SECRET}",
            "line": f"line://{SECRET}/{GROUP}",
            "mail": f"mailto://rebut:{SECRET}@127.0.0.1:{self._mail.port}?from=rebut@example.com&to=team@example.com",
        }

    def variables(self, *names):
        return self.env | {f"REBUT_NOTIFIER__ADDRESSES__{name.upper()}": self.addresses[name] for name in names}

    def __enter__(self):
        threading.Thread(target=self._web.serve_forever, args=(0.01,), daemon=True).start()
        self._mail.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._mail.stop()
        self._web.shutdown()
        self._web.server_close()

    def _take(self, request, body):
        name = HOSTS[request.headers["Host"]]
        fault = self.faults[name].pop(0) if self.faults[name] else None
        if fault == "drip":
            request.wfile.write(b"HTTP/1.1 200 OK\r\nWait: ")
            while not self._closed.wait(0.2):
                request.wfile.write(b".")
        if fault or not request.headers["Content-Type"].startswith("application/json"):
            return fault or 400, b"{}"
        service = {"slack": slack, "teams": teams, "line": line}[name]
        status, content, text = service(urlsplit(request.path), request.headers, json.loads(body))
        if text:
            self.got[name].append(text)
        return status, content

    def _sign_in(self, server, session, envelope, mechanism, login):
        return AuthResult(success=(login.login, login.password) == (b"rebut", SECRET.encode()), handled=False)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.mails.append((envelope.rcpt_tos, mail))
        self.got["mail"].append(f"{mail['Subject']}\n{mail.get_body(['plain']).get_content()}")
        return "250 OK"
