"""The model server as coding agents need it: it streams, and also speaks Responses."""

import json
import traceback
from uuid import uuid4

from tests.support.models import Asked, HttpError, ModelServer, _Handler, _respond


def _as_messages(body):
    """A request of any format, with one opening message, and one assistant's message for each step."""
    merged = []
    for item in body.get("messages") or body["input"]:
        role = item.get("role") or ("tool" if item["type"].endswith("_output") else "assistant")
        content = item.get("content") or item.get("output") or ""
        if role in ("system", "developer"):
            merged.insert(0, {"role": "system", "content": content})
        elif merged and merged[-1]["role"] == role:
            merged[-1]["content"] = [merged[-1]["content"], content]
        else:
            merged.append({"role": role, "content": content})
    return merged


def _message_events(message):
    usage = message["usage"]
    start = message | {"id": f"msg_{uuid4().hex}", "content": [], "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start | {"stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}


def _chat_events(completion):
    choice, chunk = completion["choices"][0], completion | {"object": "chat.completion.chunk", "usage": None}
    calls = [call | {"index": index} for index, call in enumerate(choice["message"].get("tool_calls", []))]
    yield chunk | {"choices": [{"index": 0, "delta": choice["message"] | ({"tool_calls": calls} if calls else {})}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": completion["usage"]}


def _response_events(completion):
    message, usage = completion["choices"][0]["message"], completion["usage"]
    text = [{"type": "output_text", "text": message["content"], "annotations": []}]
    items = [*map(_call_item, message.get("tool_calls", []))]
    items = items or [{"type": "message", "id": "msg_mock", "role": "assistant", "content": text}]
    response = {"id": "resp_mock", "created_at": 0, "model": completion["model"]}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items):
        if item["type"] == "message":
            yield {"type": "response.output_item.added", "output_index": index, "item": item | {"content": []}}
            yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": message["content"]}
        else:
            yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item | {"status": "completed"}}
    counts = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
    counts["total_tokens"] = usage["total_tokens"]
    yield {"type": "response.completed", "response": response | {"output": items, "usage": counts}}


def _call_item(call):
    ids, function = {"id": f"fc_{call['id']}", "call_id": call["id"]}, call["function"]
    if function["arguments"].startswith("{"):
        return {"type": "function_call", **ids, **function}
    return {"type": "custom_tool_call", **ids, "name": function["name"], "input": function["arguments"]}


EVENTS = {"messages": _message_events, "completions": _chat_events, "responses": _response_events}


class _Streaming(_Handler):
    def do_POST(self):  # noqa: N802
        content = self.rfile.read(int(self.headers["Content-Length"]))
        body, kind = json.loads(content), self.path.partition("?")[0].rpartition("/")[2]
        headers = {name.lower(): value for name, value in self.headers.items()}
        wire = "anthropic" if kind == "messages" else "openai"
        asked = Asked(wire, body | {"messages": _as_messages(body)}, headers, len(content))
        asked.body, asked.path = body, self.path
        self.server.requests.append(asked)
        try:
            status, answer = _respond(asked, self.server.script(asked))
        except Exception as error:
            traceback.print_exc()
            status, answer = _respond(asked, HttpError(400, f"The script raised {error!r}."))
        asked.charged = sum(count for name, count in answer.get("usage", {}).items() if name != "total_tokens")
        streams = status == 200 and body.get("stream")
        events = self.server.tamper(list(EVENTS[kind](answer))) if streams else []
        lines = (f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events)
        content = ("".join(lines) if streams else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(content)


class StreamingServer(ModelServer):
    """Each request that it keeps also has its `path`, and the tokens that it was `charged`."""

    def __init__(self, script):
        super().__init__(script)
        self.RequestHandlerClass = _Streaming
        self.tamper = lambda events: events
