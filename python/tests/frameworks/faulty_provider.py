"""A model provider on loopback that fails as it is told to, in OpenAI's, Anthropic's and Gemini's formats."""

import json
import sys
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Error:
    status: int
    code: str = "server_error"
    message: str = "it broke"
    headers: dict = field(default_factory=dict)


@dataclass
class Failed:
    """An error inside a 200, in one of OpenAI's formats. A stream of the Responses API gives it as this `event`."""

    code: str | int
    message: str = "it broke"
    event: str = "response.failed"


@dataclass
class Raw:
    """A 200 with this body, whatever was asked for."""

    body: str
    content_type: str = "application/json"


@dataclass
class Answer:
    """Text, a tool call, or both. `cut` ends a stream cleanly after so many pieces.

    After its last event, a stream goes silent if it is to `stall`, and loses its connection if it `breaks`.
    """

    text: str = ""
    tool: str | None = None
    args: dict | str = field(default_factory=dict)
    cut: int | None = None
    stall: bool = False
    breaks: bool = False
    finish: str | None = None
    headers: dict = field(default_factory=dict)

    @property
    def arguments(self):
        return self.args if isinstance(self.args, str) else json.dumps(self.args)

    def pieces(self):
        pieces = [("text", piece) for piece in (self.text[:3], self.text[3:]) if piece]
        if self.tool:
            pieces += [("call", self.arguments[:-2]), ("more", self.arguments[-2:])]
        return pieces[: self.cut]


class Outage:
    """A reply: 503 for so many seconds from the first request, and an answer after that."""

    def __init__(self, seconds):
        self.seconds = seconds
        self.refused = []

    def __call__(self, request):
        now = time.monotonic()
        if self.refused and now - self.refused[0] > self.seconds:
            return Answer("done")
        self.refused.append(now)
        return Error(503)


HANG = object()
HANG_UP = object()
OUT_OF_CREDIT = Error(429, "insufficient_quota", "You exceeded your current quota.")
TOO_LONG = Error(400, "context_length_exceeded", "This model's maximum context length is 100 tokens.")


def openai(answer, stream):
    if isinstance(answer, Failed):
        failed = {"error": {"code": answer.code, "message": answer.message}}
        return [failed] if stream else failed
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "model": "m", "created": 1}
    finish = answer.finish or ("tool_calls" if answer.tool else "stop")

    def call(arguments):
        function = {"name": answer.tool, "arguments": arguments}
        return {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    if not stream:
        message = {"role": "assistant", "content": answer.text}
        message["tool_calls"] = [call(answer.arguments)] if answer.tool else None
        choice = {"index": 0, "message": message, "finish_reason": finish}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = {
        "text": lambda text: {"content": text},
        "call": lambda text: {"tool_calls": [call(text)]},
        "more": lambda text: {"tool_calls": [{"index": 0, "function": {"arguments": text}}]},
    }
    events = [chunk({"role": "assistant", "content": ""})] + [chunk(deltas[k](v)) for k, v in answer.pieces()]
    return events if answer.cut is not None else [*events, chunk({}, finish)]


def responses(answer, stream):
    head = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "model": "m", "created_at": 1, "output": []}
    events = [{"type": "response.created", "response": head | {"status": "in_progress"}}]
    if isinstance(answer, Failed):
        error = {"code": answer.code, "message": answer.message}
        failed = head | {"status": "failed", "error": error}
        ending = {"type": answer.event, **(error if answer.event == "error" else {"response": failed})}
        return [*events, ending] if stream else failed
    text = {"type": "output_text", "text": answer.text, "annotations": []}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    if answer.tool:
        call = {"call_id": f"call_{uuid.uuid4().hex}", "name": answer.tool, "arguments": answer.arguments}
        item = {"type": "function_call", "id": "fc_1", **call}
    status = "incomplete" if answer.finish else "completed"
    whole = head | {
        "status": status,
        "output": [item],
        "incomplete_details": answer.finish and {"reason": answer.finish},
    }
    if not stream:
        return whole
    empty = {"arguments": ""} if answer.tool else {"content": []}
    events.append({"type": "response.output_item.added", "output_index": 0, "item": item | empty})
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    for kind, piece in answer.pieces():
        name = "output_text" if kind == "text" else "function_call_arguments"
        events.append({"type": f"response.{name}.delta", "delta": piece, **place})
    return events if answer.cut is not None else [*events, {"type": f"response.{status}", "response": whole}]


def anthropic(answer, stream):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    stop = answer.finish or ("tool_use" if answer.tool else "end_turn")
    block = {"type": "text", "text": answer.text}
    if answer.tool:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": answer.tool, "input": answer.args}
    if not stream:
        return {**message, "content": [block], "stop_reason": stop}
    empty = {"input": {}} if answer.tool else {"text": ""}
    events = [
        {"type": "message_start", "message": {**message, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
    ]
    for kind, text in answer.pieces():
        name, key = ("text_delta", "text") if kind == "text" else ("input_json_delta", "partial_json")
        events.append({"type": "content_block_delta", "index": 0, "delta": {"type": name, key: text}})
    ending = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
    return events if answer.cut is not None else events + ending


def gemini(answer, stream):
    def response(parts, finish=None):
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
        return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5}}

    def part(kind, text):
        if kind == "text":
            return {"text": text}
        # Gemini streams arguments by path, and says whether more will follow.
        pieces = [{"jsonPath": f"$.{name}", "numberValue": value} for name, value in answer.args.items()]
        if kind == "call":
            return {"functionCall": {"name": answer.tool, "partialArgs": pieces[:1], "willContinue": True}}
        return {"functionCall": {"partialArgs": pieces[1:]}}

    finish = answer.finish or "STOP"
    if not stream:
        parts = [{"text": answer.text}] if answer.text else []
        call = [{"functionCall": {"name": answer.tool, "args": answer.args}}] if answer.tool else []
        return response(parts + call, finish)
    events = [response([part(*piece)]) for piece in answer.pieces()]
    return events if answer.cut is not None else [*events, response([], finish)]


class Provider(ThreadingHTTPServer):
    """Gives its replies in order, and the last for ever. A reply may be a function of the request."""

    request_queue_size = 128

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = replies
        self.keeps_connections = False
        self.requests = []
        self.lock = threading.Lock()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply_to(self, request):
        with self.lock:
            reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
            self.requests.append(request)
        return reply(request) if callable(reply) else reply

    def handle_error(self, *arguments):
        # An attempt that lost has hung up.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*arguments)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = self.server.reply_to(request)
        if reply is HANG:
            self.server.closing.wait()
        if reply is HANG or reply is HANG_UP:
            return
        dialects = {"/models/": gemini, "/messages": anthropic, "/responses": responses}
        dialect = next((dialect for part, dialect in dialects.items() if part in self.path), openai)
        if isinstance(reply, Error):
            error = {"type": reply.code, "code": reply.code, "message": reply.message}
            self.send(reply.status, "application/json", json.dumps({"error": error}), reply.headers)
        elif isinstance(reply, Raw):
            self.send(200, reply.content_type, reply.body, {})
        elif request.get("stream") or "streamGenerateContent" in self.path:
            events = "".join(map(_event, dialect(reply, stream=True)))
            unkept_promise = {"content-length": len(events) + 1} if getattr(reply, "breaks", False) else {}
            self.send(200, "text/event-stream", events, getattr(reply, "headers", {}) | unkept_promise)
            if isinstance(reply, Answer) and reply.stall:
                self.server.closing.wait()
        else:
            self.send(200, "application/json", json.dumps(dialect(reply, stream=False)), getattr(reply, "headers", {}))

    def send(self, status, content_type, body, headers):
        if self.server.keeps_connections:
            headers = {**headers, "connection": "keep-alive", "content-length": len(body.encode())}
        self.send_response(status)
        for name, value in {"content-type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
