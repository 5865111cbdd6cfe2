"""What each API sends: a text answer or a tool call, whole or as a stream.

A stream is three parts: its opening, the first piece of content, and the rest.
"""

import json
from typing import ClassVar

TEXT = ("Hel", "lo, wörld")
ARGUMENTS = ('{"city": "Os', 'lo"}')
TOOL = "weather"
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


def data(value):
    return f"data: {json.dumps(value)}\n\n"


def event(name, **fields):
    return f"event: {name}\n" + data({"type": name, **fields})


class Chat:
    head: ClassVar = {"id": "chatcmpl-1", "created": 1, "model": "m"}
    usage: ClassVar = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": 18}
    error_event = data({"error": {"type": "server_error", "message": "overloaded", "code": "server_is_overloaded"}})

    def whole(self, tool):
        call = {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": "".join(ARGUMENTS)}}
        message = {"content": None, "tool_calls": [call]} if tool else {"content": "".join(TEXT)}
        finish = "tool_calls" if tool else "stop"
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
        return {**self.head, "object": "chat.completion", "choices": [choice], "usage": self.usage}

    def stream(self, tool):
        def chunk(delta, finish=None, **fields):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            return data({**self.head, "object": "chat.completion.chunk", "choices": choices, **fields})

        if tool:
            start = {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": ARGUMENTS[0]}}
            calls = (start, {"function": {"arguments": ARGUMENTS[1]}})
            first, second = (chunk({"tool_calls": [{"index": 0, **call}]}) for call in calls)
        else:
            first, second = (chunk({"content": text}) for text in TEXT)
        end = chunk({}, "tool_calls" if tool else "stop", usage=self.usage) + "data: [DONE]\n\n"
        return chunk({"role": "assistant", "content": ""}), first, second + end


class Responses:
    error_event = event("error", error={"type": "server_error", "message": "overloaded", "code": "server_error"})

    def item(self, tool, status):
        done = status == "completed"
        if tool:
            fields = {"type": "function_call", "call_id": "call_1", "name": TOOL}
            fields["arguments"] = "".join(ARGUMENTS) if done else ""
        else:
            content = [{"type": "output_text", "text": "".join(TEXT), "annotations": []}] if done else []
            fields = {"type": "message", "role": "assistant", "content": content}
        return {"id": "item_1", "status": status, **fields}

    def response(self, status, output, usage=None):
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m"}
        return {**head, "status": status, "error": None, "output": output, "usage": usage}

    def whole(self, tool):
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": 18}
        return self.response("completed", [self.item(tool, "completed")], usage)

    def stream(self, tool):
        at = {"item_id": "item_1", "output_index": 0}
        opening = event("response.created", response=self.response("in_progress", []))
        opening += event("response.output_item.added", output_index=0, item=self.item(tool, "in_progress"))
        if tool:
            first, second = (event("response.function_call_arguments.delta", delta=part, **at) for part in ARGUMENTS)
            second += event("response.function_call_arguments.done", arguments="".join(ARGUMENTS), **at)
        else:
            at["content_index"] = 0
            part = {"type": "output_text", "text": "", "annotations": []}
            opening += event("response.content_part.added", part=part, **at)
            first, second = (event("response.output_text.delta", delta=text, logprobs=[], **at) for text in TEXT)
        second += event("response.output_item.done", output_index=0, item=self.item(tool, "completed"))
        return opening, first, second + event("response.completed", response=self.whole(tool))


class Messages:
    head: ClassVar = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    error_event = event("error", error={"type": "overloaded_error", "message": "Overloaded"})

    def whole(self, tool):
        call = {"type": "tool_use", "id": "toolu_1", "name": TOOL, "input": json.loads("".join(ARGUMENTS))}
        block = call if tool else {"type": "text", "text": "".join(TEXT)}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        return {**self.head, "content": [block], "stop_reason": "tool_use" if tool else "end_turn", "usage": usage}

    def stream(self, tool):
        if tool:
            block = {"type": "tool_use", "id": "toolu_1", "name": TOOL, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in ARGUMENTS]
        else:
            block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": text} for text in TEXT]
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        opening = event("message_start", message={**self.head, "content": [], "stop_reason": None, "usage": usage})
        opening += event("content_block_start", index=0, content_block=block) + event("ping")
        first, rest = (event("content_block_delta", index=0, delta=delta) for delta in deltas)
        rest += event("content_block_stop", index=0)
        stop = {"stop_reason": "tool_use" if tool else "end_turn"}
        rest += event("message_delta", delta=stop, usage={"output_tokens": OUTPUT_TOKENS})
        return opening, first, rest + event("message_stop")


class Gemini:
    error_event = data({"error": {"code": 503, "message": "overloaded", "status": "UNAVAILABLE"}})
    call: ClassVar = {"functionCall": {"name": TOOL, "args": json.loads("".join(ARGUMENTS))}}

    def answer(self, part, *, last):
        candidate = {"index": 0, "content": {"role": "model", "parts": [part]}}
        if not last:
            return {"candidates": [candidate]}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": 18}
        return {"candidates": [{**candidate, "finishReason": "STOP"}], "usageMetadata": usage}

    def whole(self, tool):
        return self.answer(self.call if tool else {"text": "".join(TEXT)}, last=True)

    def stream(self, tool):
        opening = data(self.answer({"text": ""}, last=False))
        if tool:
            # Gemini sends a call in one event, so half a call is half an event.
            whole = data(self.whole(tool))
            middle = whole.index("Oslo")
            return opening, whole[:middle], whole[middle:]
        first, rest = (data(self.answer({"text": text}, last=text == TEXT[-1])) for text in TEXT)
        return opening, first, rest


def for_path(path):
    endings = {"/chat/completions": Chat, "/responses": Responses, "/messages": Messages, "enerateContent": Gemini}
    return next(wire() for ending, wire in endings.items() if path.split("?")[0].endswith(ending))
