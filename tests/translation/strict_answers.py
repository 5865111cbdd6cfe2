"""One reply in each API's shape: whole, and as events. Its ids are ones that some other provider would refuse."""

import json
from dataclasses import dataclass, field

from strict_rules import CLAUDES_SIGNATURE, GEMINIS_SIGNATURE


@dataclass
class Reply:
    number: int
    text: str
    calls: list = field(default_factory=list)
    thinks: bool = False


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat(reply):
    head = {"id": f"chatcmpl-{reply.number}", "created": 1, "model": "real"}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    reason, calls = "tool_calls" if reply.calls else "stop", []
    deltas = [{"role": "assistant", "content": ""}, *({"content": half} for half in halves(reply.text))]
    for index, arguments in enumerate(map(json.dumps, reply.calls)):
        call = {"id": f"functions.double:{index}", "type": "function"}
        calls.append({**call, "function": {"name": "double", "arguments": arguments}})
        deltas.append({"tool_calls": [{"index": index, **call, "function": {"name": "double", "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": half}}]} for half in halves(arguments)]
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": reason}])
    chunks = [{"choices": it} for it in choices] + [{"choices": [], "usage": usage}]
    message = {"role": "assistant", "content": reply.text, **({"tool_calls": calls} if calls else {})}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*({**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks), "[DONE]"]


def responses(reply):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    items = [{"type": "message", "id": f"msg_real{reply.number}", "role": "assistant", "content": [part]}]
    for index, arguments in enumerate(map(json.dumps, reply.calls)):
        ids = {"id": f"fc_real{reply.number}_{index}", "call_id": f"call_{reply.number}_{index}".ljust(46, "x")}
        items.append({"type": "function_call", **ids, "name": "double", "arguments": arguments})
    items = [{**item, "status": "completed"} for item in items]
    usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = {"id": f"resp_real{reply.number}", "object": "response", "created_at": 1, "model": "real", "usage": usage}
    whole |= {"status": "completed", "output": items, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [("created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(items):
        at, empty = {"item_id": item["id"], "output_index": index}, {"arguments": ""} if index else {"content": []}
        events.append(("output_item.added", {"output_index": index, "item": {**item, **empty}}))
        if index:
            events += [("function_call_arguments.delta", {**at, "delta": half}) for half in halves(item["arguments"])]
        else:
            at["content_index"] = 0
            events.append(("content_part.added", {**at, "part": {**part, "text": ""}}))
            events += [("output_text.delta", {**at, "delta": half, "logprobs": []}) for half in halves(reply.text)]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": whole}))
    return whole, [{"type": f"response.{kind}", "sequence_number": n, **rest} for n, (kind, rest) in enumerate(events)]


def messages(reply):
    blocks = [
        (
            {"type": "text", "text": reply.text},
            {"text": ""},
            [{"type": "text_delta", "text": it} for it in halves(reply.text)],
        )
    ]
    if reply.thinks:
        deltas = [
            {"type": "thinking_delta", "thinking": "Hmm."},
            {"type": "signature_delta", "signature": CLAUDES_SIGNATURE},
        ]
        thinking = {"type": "thinking", "thinking": "Hmm.", "signature": CLAUDES_SIGNATURE}
        blocks.insert(0, (thinking, {"thinking": "", "signature": ""}, deltas))
    for index, arguments in enumerate(reply.calls):
        block = {"type": "tool_use", "id": f"toolu_{reply.number}_{index}", "name": "double", "input": arguments}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(json.dumps(arguments))]
        blocks.append((block, {"input": {}}, deltas))
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{reply.number}", "type": "message", "role": "assistant", "model": "real"}
    events = [
        {"type": "message_start", "message": {**head, "content": [], "usage": {"input_tokens": 11, "output_tokens": 1}}}
    ]
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": ending, "usage": {"output_tokens": 7}}, {"type": "message_stop"}]
    usage = {"input_tokens": 11, "output_tokens": 7}
    return {**head, **ending, "content": [block for block, _, _ in blocks], "usage": usage}, events


def gemini(reply):
    def response(parts, **ending):
        usage = {"promptTokenCount": 11, **({"candidatesTokenCount": 7, "totalTokenCount": 18} if ending else {})}
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **ending}], "usageMetadata": usage}

    thoughts = [{"text": "Hmm.", "thought": True}] * reply.thinks
    calls = [{"functionCall": {"name": "double", "args": arguments}} for arguments in reply.calls]
    calls[:1] = [{**call, "thoughtSignature": GEMINIS_SIGNATURE} for call in calls[:1]]
    chunks = [response([part]) for part in [*thoughts, *({"text": half} for half in halves(reply.text))]]
    whole = response([*thoughts, {"text": reply.text}, *calls], finishReason="STOP")
    return whole, [*chunks, response(calls or [{"text": ""}], finishReason="STOP")]
