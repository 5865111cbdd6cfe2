"""Everything public is a promise, so public-api.txt lists it. A line may be added to that, but never removed."""

import inspect
import pkgutil
from inspect import Parameter
from pathlib import Path

import undaunted
import undaunted.adk
import undaunted.langchain
import undaunted.openai_agents
import undaunted.pydantic_ai
from langchain_core.language_models import FakeListChatModel
from undaunted._agent.keywords import ModelOptions, ToolOptions
from undaunted._policy import KindSettings, Settings
from undaunted._resilient import Options

LISTED = set(Path(__file__).with_name("public-api.txt").read_text().splitlines())

# The classes that set attributes as they are constructed, with the arguments that they need.
EXAMPLES = {
    "ModelFallbackMiddleware": [FakeListChatModel(responses=[])],
    "ModelRetryMiddleware": [],
    "Policy": [],
    "ResilienceMiddleware": [],
    "ResilientToolExecutor": [],
    "ToolCallError": ["tool", "message"],
    "ToolRetryMiddleware": [],
}
MARKS = {Parameter.POSITIONAL_ONLY: "positional ", Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def public(names):
    return [name for name in names if not name.startswith("_")]


def function_lines(name, function):
    """Each keyword has a line of its own, so that a new one changes no other."""
    ordered = []
    for parameter in inspect.signature(function).parameters.values():
        default = "=<function>" if inspect.isfunction(parameter.default) else f"={parameter.default!r}"
        text = parameter.name + ("" if parameter.default is parameter.empty else default)
        if parameter.kind is parameter.KEYWORD_ONLY:
            yield from (f"{name}(*, {keyword})" for keyword in public([text]))
        else:
            ordered.append(MARKS.get(parameter.kind, "") + text)
    yield f"{name}({', '.join(ordered)}){' is async' * inspect.iscoroutinefunction(function)}"


def class_lines(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("undaunted")]
    bases = [base.__name__ for base in kind.__mro__[1:] if base not in ours or base.__name__ in undaunted.__all__]
    yield f"{name} extends {bases[0]}"
    members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    if kind.__name__ in EXAMPLES:
        members |= vars(kind(*EXAMPLES[kind.__name__])).keys()
    for member in [*public(members), *members & {"__init__"}]:
        value = getattr(kind, member, None)
        if not inspect.isroutine(value):
            yield f"{name}.{member}"
        elif value.__module__.startswith("undaunted"):
            yield from function_lines(f"{name}.{member}", value)


def lines():
    for module in (undaunted, undaunted.adk, undaunted.langchain, undaunted.openai_agents, undaunted.pydantic_ai):
        inner = public(each.name for each in pkgutil.iter_modules(module.__path__))
        yield from (f"{module.__name__}.{name}" for name in inner)
        for name in module.__all__:
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                yield from class_lines(name, value)
            else:
                yield from function_lines(name, value) if inspect.isfunction(value) else [name]
    yield from (f"**settings: {name}" for name in Settings.__annotations__)
    yield from (f"**settings: on: {name}" for name in KindSettings.__annotations__)
    yield from (f"**options: {name}" for name in Options.__annotations__.keys() - Settings.__annotations__)
    for owner, options in {"a model": ModelOptions, "tools": ToolOptions}.items():
        yield from (
            f"**options of {owner}: {name}" for name in options.__annotations__.keys() - Settings.__annotations__
        )


def test_nothing_public_is_lost_or_changed():
    lost = sorted(LISTED - set(lines()))
    assert not lost, "This breaks programs that use:\n" + "\n".join(lost)


def test_nothing_becomes_public_unnoticed():
    new = sorted(set(lines()) - LISTED)
    assert not new, "If these are meant to be public, add them to public-api.txt:\n" + "\n".join(new)
