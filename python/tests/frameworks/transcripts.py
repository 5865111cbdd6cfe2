"""Makes what two runs of an agent did comparable."""

import dataclasses
import json
import re

_GENERATED = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}")


def transcript(value, *, without=()):
    """`value` as plain data, with each generated id replaced by its number in order of appearance."""

    def plain(item):
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return item.model_dump(exclude_none=True) if hasattr(item, "model_dump") else repr(item)

    def pruned(fields):
        return {name: item for name, item in fields.items() if name not in without}

    text, numbers = json.dumps(json.loads(json.dumps(value, default=plain), object_hook=pruned)), {}
    return json.loads(_GENERATED.sub(lambda found: f"#{numbers.setdefault(found[0], len(numbers))}", text))
