"""A stand-in for the model: a loopback server that speaks Chat Completions, Responses and Messages.

It refuses what real providers refuse (rules.py), and otherwise answers by a script.

A script is a plain function from `Asked` to an answer: a dict (the reply), a str (raw text), `tool(...)` or a list of
them, an `HttpError`, `Raw`, `Verbatim`, or `HANG_UP`.

    with ModelServer(lambda asked: {"summary": "Sound.", "questions": []}) as server:
        ...  # with server.env in the environment, and the model "openai:mock" or "anthropic:mock"

As a process that serves a recording: python -m tests.support.models FILE [--port N] [--delay SECONDS]
"""

import argparse
import contextlib
import json
import re
import threading
import time
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rebut_specialist.conversation import RETOLD
from rebut_specialist.recording import Recording
from tests.support.rules import refusals
from tests.support.wires import WIRES, as_text

KEY = "dummy-key-for-the-mock"
HANG_UP = object()
HEADING = re.compile(r"^# Your task: (\S+) \(turn (\d+) of (\S+)\)$", re.MULTILINE)


@dataclass
class Tool:
    name: str
    arguments: dict | str
    """A str is sent as it is, so that it can be broken JSON."""


def tool(name, /, **arguments):
    return Tool(name, arguments)


@dataclass
class HttpError:
    status: int
    message: str = "The mock was told to fail."
    headers: dict = field(default_factory=dict)


@dataclass
class Verbatim:
    """A response's whole body: JSON, or a list of events to stream."""

    body: object
    status: int = 200


@dataclass
class Raw:
    """An answer with another reason for stopping, or, never streamed, with fields of its body replaced."""

    answer: object
    stop: str | None = None
    body: dict = field(default_factory=dict)


@dataclass
class Asked:
    path: str
    body: dict
    headers: dict
    size: int
    at: float = field(default_factory=time.monotonic)
    refusal: str | None = None
    """Set if it broke a provider's rule, and so never reached the script."""
    charged: int = 0
    """Tokens."""

    def __post_init__(self):
        route = self.path.partition("?")[0]
        self.api = {"completions": "chat", "responses": "responses"}.get(route.rpartition("/")[2], "messages")
        self.wire = "anthropic" if self.api == "messages" else "openai"
        self.model = self.body.get("model") or route.rpartition("/")[2].partition(":")[0]  # Vertex has it in the path
        turns = _turns(self.body)
        self.prompt = "\n\n".join(filter(None, [_text(self.body.get("system")), *(text for _, text in turns)]))
        self.last = turns[-1][1]
        opening = next(text for role, text in turns if role == "user")
        retold = re.findall(r"\n\nYou (?:called|replied)", opening.partition(RETOLD)[2])
        self.step = 1 + len(retold) + sum(role == "assistant" for role, _ in turns)
        # A request with no heading is the probe of `rebut doctor`.
        self.task, number, self.role = (HEADING.findall(opening) or [("probe", 1, "")])[-1]
        self.number = int(number)


def _turns(body):
    """Who said what, in a request of any API, with one opening message and one assistant's message for each step."""
    turns = []
    for item in body.get("messages") or body["input"]:
        role = item.get("role") or ("tool" if item["type"].endswith("_output") else "assistant")
        if role in ("system", "developer"):
            turns.insert(0, ("system", _text(item)))
        elif turns and turns[-1][0] == role:
            turns[-1] = (role, f"{turns[-1][1]}\n\n{_text(item)}".strip())
        else:
            turns.append((role, _text(item)))
    return turns


def _text(part):
    if isinstance(part, list):
        return "\n\n".join(filter(None, map(_text, part)))
    if isinstance(part, dict):
        calls = part.get("tool_calls") or part.get("input") or part.get("arguments")
        return _text(part.get("text") or part.get("content") or part.get("output")) + (as_text(calls) if calls else "")
    return part or ""


def recorded(path):
    """A script that serves a recording, and passes the probe."""
    recording = Recording.read(Path(path))

    def script(asked):
        if asked.task == "probe":
            return tool("read_word") if asked.step == 1 else {"word": "quince"}
        said = recording.said(asked.role, asked.number, asked.step)
        if said is None:
            return HttpError(400, f"No step {asked.step} in turn {asked.number} of {asked.role}: {asked.last[-200:]}")
        return [Tool(call.name, call.arguments) for call in said.calls] or said.text

    return script


def _respond(asked, answer, tamper):
    if isinstance(answer, HttpError):
        return Verbatim({"type": "error", "error": {"type": "mock_error", "message": answer.message}}, answer.status)
    if isinstance(answer, Verbatim):
        return answer
    raw = answer if isinstance(answer, Raw) else Raw(answer)
    answer = [raw.answer] if isinstance(raw.answer, Tool) else raw.answer
    calls = [(call.name, call.arguments) for call in answer] if isinstance(answer, list) else []
    whole, events = WIRES[asked.api]
    written = len(str(answer)) // 4 + 1
    body = whole(asked, "" if calls else as_text(answer), calls, raw.stop, written) | raw.body
    asked.charged = (body["usage"] or {}).get("total_tokens") or asked.size // 4 + written
    return Verbatim(tamper(list(events(body, asked.body))) if asked.body.get("stream") and not raw.body else body)


def _event(event):
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {as_text(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a cancelled or killed worker hangs up
            super().handle()

    def do_POST(self):
        content, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = Asked(self.path, json.loads(content), headers, len(content))
        asked.refusal = next(refusals(asked, server.context), None)
        server.requests.append(asked)
        time.sleep(server.delay)
        try:
            answer = HttpError(400, asked.refusal) if asked.refusal else server.script(asked)
        except Exception as error:
            traceback.print_exc()
            answer = HttpError(400, f"The script raised {error!r}.")
        if answer is HANG_UP:
            self.close_connection = True
            return
        response = _respond(asked, answer, server.tamper)
        streams = isinstance(response.body, list) and response.status == 200
        content = ("".join(map(_event, response.body)) if streams else as_text(response.body)).encode()
        self.send_response(response.status)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.send_header("Content-Length", str(len(content)))
        for name, value in (getattr(answer, "headers", None) or {"Retry-After-Ms": "1"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script, delay=0.0, port=0, host="127.0.0.1"):
        super().__init__((host, port), _Handler)
        self.script, self.delay = script, delay
        self.context = None
        """Tokens, above which a request is refused."""
        self.tamper = lambda events: events
        self.requests = []
        self.url = f"http://{host}:{self.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def main():
    parser = argparse.ArgumentParser(description="Serves a recording as a model, and prints its own address.")
    parser.add_argument("recording")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0, help="seconds for each call")
    arguments = parser.parse_args()
    server = ModelServer(recorded(arguments.recording), arguments.delay, arguments.port)
    print(server.url, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
