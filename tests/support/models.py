"""A stand-in for the model: a loopback server that speaks Chat Completions and Anthropic Messages.

A script is a plain function from `Asked` to an answer: a dict (the reply), a str (raw text), `tool(...)` or a list of
them, an `HttpError`, or `Raw`.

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

from rebut_specialist.recording import Recording

KEY = "dummy-key-for-the-mock"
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


@dataclass
class Raw:
    """An answer with fields of the response's body replaced, or with another reason for stopping."""

    answer: object
    stop: str | None = None
    body: dict = field(default_factory=dict)


@dataclass
class Asked:
    wire: str
    body: dict
    headers: dict
    size: int
    at: float = field(default_factory=time.monotonic)

    def __post_init__(self):
        messages = self.body["messages"]
        self.model = self.body["model"]
        self.prompt = "\n\n".join(filter(None, map(_text, [self.body.get("system"), *messages])))
        self.last = _text(messages[-1])
        self.step = 1 + sum(message["role"] == "assistant" for message in messages)
        opening = _text(next(message for message in messages if message["role"] == "user"))
        # A request with no heading is the probe of `rebut doctor`.
        self.task, number, self.role = (HEADING.findall(opening) or [("probe", 1, "")])[-1]
        self.number = int(number)


def _text(part):
    if isinstance(part, list):
        return "\n\n".join(filter(None, map(_text, part)))
    if isinstance(part, dict):
        calls = part.get("tool_calls") or part.get("input")
        return _text(part.get("text") or part.get("content")) + (json.dumps(calls) if calls else "")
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


def _chat_completion(asked, text, calls, stop, written):
    message = {"role": "assistant", "content": None if calls else text}
    if calls:
        message["tool_calls"] = [
            {"id": name, "type": "function", "function": {"name": call.name, "arguments": _json(call.arguments)}}
            for name, call in calls.items()
        ]
    read = asked.size // 4
    return {
        "id": "chatcmpl-mock",
        "object": "chat.completion",
        "created": 0,
        "model": asked.model,
        "choices": [{"index": 0, "message": message, "finish_reason": stop or ("tool_calls" if calls else "stop")}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _message(asked, text, calls, stop, written):
    uses = [{"type": "tool_use", "id": name, "name": use.name, "input": use.arguments} for name, use in calls.items()]
    return {
        "id": "msg_mock",
        "type": "message",
        "role": "assistant",
        "model": asked.model,
        "content": uses or [{"type": "text", "text": text}],
        "stop_reason": stop or ("tool_use" if calls else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": asked.size // 4, "output_tokens": written},
    }


def _json(value):
    return value if isinstance(value, str) else json.dumps(value)


def _respond(asked, answer):
    if isinstance(answer, HttpError):
        return answer.status, {"type": "error", "error": {"type": "mock_error", "message": answer.message}}
    raw = answer if isinstance(answer, Raw) else Raw(answer)
    answer = [raw.answer] if isinstance(raw.answer, Tool) else raw.answer
    calls = {f"call_{asked.step}_{i}": call for i, call in enumerate(answer)} if isinstance(answer, list) else {}
    shape = _message if asked.wire == "anthropic" else _chat_completion
    return 200, shape(asked, "" if calls else _json(answer), calls, raw.stop, len(str(answer)) // 4 + 1) | raw.body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a cancelled or killed worker hangs up
            super().handle()

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        wire = "openai" if self.path.endswith("/chat/completions") else "anthropic"
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = Asked(wire, json.loads(content), headers, len(content))
        self.server.requests.append(asked)
        time.sleep(self.server.delay)
        try:
            status, body = _respond(asked, self.server.script(asked))
        except Exception as error:
            traceback.print_exc()
            status, body = _respond(asked, HttpError(400, f"The script raised {error!r}."))
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script, delay=0.0, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script, self.delay = script, delay
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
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
