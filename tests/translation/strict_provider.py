"""A provider on loopback that speaks one API, refuses what the real one refuses, and plays a small model.

Asked about some numbers, it calls `double` on each at once. Given the results, it lists them.
"""

import base64
import itertools
import json
import re
import struct
import threading
import zlib
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pydantic
import strict_answers
import strict_rules
from anthropic._constants import ANTHROPIC_API_VERSION
from strict_rules import Refused, need

APIS = ["chat", "responses", "messages", "gemini"]
PATHS = {
    "chat": r"(/v1|/openai/v1|/openai/deployments/[^/]+)/chat/completions",
    "responses": r"/(v1|openai|openai/v1)/responses",
    "messages": r"/v1/messages|/model/[^/]+/invoke(-with-response-stream)?|.*/anthropic/models/.*:(streamR|r)awPredict",
    "gemini": r"/v1.*/models/[^/]+:(streamG|g)enerateContent",
}
OPENING = "Let me work those out for you."
NUMBERS = itertools.count(1)


@dataclass
class Request:
    path: str
    headers: Message
    raw: bytes
    history: list | None = None
    refusal: str | None = None

    @property
    def body(self):
        return json.loads(self.raw)


def bedrock_frame(payload, **headers):
    names = {f":{name.replace('_', '-')}": value for name, value in headers.items()}
    head = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode()) for k, v in names.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return frame + struct.pack(">I", zlib.crc32(frame))


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        provider, request = (
            self.server,
            Request(self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))),
        )
        provider.requests.append(request)
        fault = provider.faults.pop(0) if provider.faults else provider.fault
        if isinstance(fault, tuple):
            return self.refuse(*fault)
        try:
            need(re.fullmatch(PATHS[provider.api], self.path.partition("?")[0]), f"no such path: {self.path}")
            body = self.unwrap(request.body)
            request.history, items = self.read(body)
        except (Refused, pydantic.ValidationError) as refusal:
            request.refusal = str(refusal)
            return self.refuse(400, request.refusal)
        reply = think(request.history)
        reply.thinks = "thinking" in body or "thinkingConfig" in body.get("generationConfig", {})
        whole, events = getattr(strict_answers, provider.api)(reply)
        if provider.api == "responses":
            provider.stored[whole["id"]] = items + whole["output"]
        if body.get("stream") or "stream" in self.path:
            self.stream(events, fault)
        else:
            self.reply(200, whole)

    def unwrap(self, body):
        """From a cloud's form of Messages to Anthropic's own."""
        if self.server.api != "messages":
            return body
        if self.path.startswith("/v1/messages"):
            need(self.headers["anthropic-version"], "anthropic-version: header is required")
            return body
        is_bedrock = self.path.startswith("/model/")
        version = body.pop("anthropic_version", None)
        first = "bedrock-2023-05-31" if is_bedrock else "vertex-2023-10-16"
        need(version in (first, ANTHROPIC_API_VERSION), "anthropic_version: invalid")
        need("model" not in body and not (is_bedrock and "stream" in body), "Extra inputs are not permitted")
        return {**body, "model": self.path}

    def read(self, body):
        if self.server.api == "responses":
            return strict_rules.read_responses(body, self.server.stored)
        return getattr(strict_rules, f"read_{self.server.api}")(body), None

    def refuse(self, status, message):
        error = {"message": message, "type": "invalid_request_error" if status < 500 else "api_error"}
        if self.server.api == "gemini":
            error = {
                "message": message,
                "code": status,
                "status": "INVALID_ARGUMENT" if status < 500 else "UNAVAILABLE",
            }
        self.reply(status, {"message": message} if self.path.startswith("/model/") else {"error": error})

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, events, fault):
        is_bedrock = self.path.startswith("/model/")
        self.send_response(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream" if is_bedrock else "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if fault == "throttled":
            self.send_chunk(
                bedrock_frame(
                    {"message": "Too many requests"}, message_type="exception", exception_type="throttlingException"
                )
            )
            events = []
        for event in events:
            data = event if event == "[DONE]" else json.dumps(event)
            if fault == "cut in the call" and ('{\\"n' in data or "functionCall" in data):
                break
            if is_bedrock:
                self.send_chunk(
                    bedrock_frame(
                        {"bytes": base64.b64encode(data.encode()).decode()}, message_type="event", event_type="chunk"
                    )
                )
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.send_chunk(f"{name}data: {data}\n\n".encode())
            if OPENING[:12] in data and fault == "cut in the text":
                break
            if OPENING[:12] in data and isinstance(fault, threading.Event):
                assert fault.wait(30)
        else:
            return self.send_chunk(b"")
        self.close_connection = True

    def send_chunk(self, chunk):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass


def think(history):
    """Carries on a prefill. Asked to continue, it begins again, which is the most overlap that there can be."""
    prefill = history[-1][1] if history[-1][0] == "assistant" else ""
    history = history[: -2 if "cut off" in str(history[-1][1]) else -1 if prefill else None]
    results = [text for _, text in itertools.takewhile(lambda entry: entry[0] == "result", reversed(history))]
    numbers = [] if results else re.findall(r"\d+", history[-1][1])
    text = OPENING if numbers else f"They are {' and '.join(reversed(results))}." if results else "Hello."
    return strict_answers.Reply(next(NUMBERS), text.removeprefix(prefill), [{"n": int(number)} for number in numbers])


class Provider(ThreadingHTTPServer):
    """A fault is a status and its message, the name of a break in the stream, or an event that the stream waits for."""

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.api, self.requests, self.stored, self.faults, self.fault = api, [], {}, [], None
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = self.origin + ("/v1" if api in ("chat", "responses") else "")
        self.dialect = {"messages": "anthropic", "gemini": "gemini"}.get(api, "openai")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def target(self, model="strict-model"):
        api = f', api = "{self.api}"' if self.dialect == "openai" else ""
        return f'url = "{self.url}", dialect = "{self.dialect}"{api}, model = "{model}", api_key_env = "OWN_KEY"'

    @property
    def refusals(self):
        return [request.refusal for request in self.requests if request.refusal]
