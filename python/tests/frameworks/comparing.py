"""For showing that an agent does the same, wrapped or not."""

import json
import re
import uuid
from dataclasses import dataclass, field

from faulty_provider import Raw

# What differs between any two runs: ids, ports and times.
_ACCIDENTS = re.compile(
    r"[0-9a-f]{32}|[0-9a-f-]{36}|127\.0\.0\.1:\d+|datetime\.\w+\([^()]*(\([^()]*\))?\)|created_at=[\d.]+|0x[0-9a-f]+"
)


@dataclass
class Trial:
    """One of the two runs of a scenario. A subclass makes its agents, and notes their providers in `servers`."""

    provider: object
    store: object
    is_wrapped: bool
    servers: list = field(default_factory=list)


async def compare(kind, provider, store, scenario):
    """Runs a scenario plain and wrapped, compares what it returns and sends, and gives the wrapped run's result."""
    seen = []
    for is_wrapped in (False, True):
        trial = kind(provider, store, is_wrapped)
        result = await scenario(trial)
        seen.append(_essence([result, [server.requests for server in trial.servers]]))
    plain, wrapped = seen
    assert wrapped == plain
    return result


def _essence(value):
    """Its `repr` in short lines, so that a difference is easy to find."""
    return _ACCIDENTS.sub("_", repr(value)).split(", ")


def calls(*pairs):
    """A chat reply, not streamed, that calls several tools at once."""

    def reply(_):
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in pairs]
        made = [{"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": it} for it in functions]
        choice = {"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": made}}
        return Raw(
            json.dumps({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]})
        )

    return reply


def told(server):
    """The tools' results in the last chat request."""
    return [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]
