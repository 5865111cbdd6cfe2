"""Finds every method of the official SDKs that makes a request, and arguments with which it will make one.

Nothing here lists an endpoint, so one that a new release adds is tested as soon as that release is installed.
"""

import functools
import inspect

import anthropic
import openai
from google import genai
from google.genai import types

SENDS = {"_get", "_get_api_list", "_post", "_put", "_patch", "_delete"}
TEXT = [{"role": "user", "content": "Hi"}]
# By a parameter's name or type. Any other gets a string.
ARGUMENTS = {"messages": TEXT, "max_tokens": 9, "stream": False, "requests": [], "events": []}


def openai_client(url):
    return openai.OpenAI(base_url=url, api_key="dummy", admin_api_key="dummy")


def anthropic_client(url):
    return anthropic.Anthropic(base_url=url, api_key="dummy")


def google_client(url, **options):
    """Google's SDK retries only when it is told to."""
    retries = types.HttpRetryOptions(attempts=2, initial_delay=0.001, jitter=0.001)
    http = types.HttpOptions(base_url=url, retry_options=retries)
    return genai.Client(api_key="dummy", http_options=http, **options)


def stainless_methods(resource, path=()):
    """The dotted path and the keyword arguments of each method below an OpenAI or Anthropic client."""
    for name, member in inspect.getmembers_static(type(resource)):
        if name.startswith(("_", "with_")):
            continue
        if isinstance(member, functools.cached_property) and hasattr(child := getattr(resource, name), "_post"):
            yield from stainless_methods(child, (*path, name))
        elif inspect.isfunction(member) and SENDS & set(inspect.unwrap(member).__code__.co_names):
            yield (*path, name), required_arguments(member)


def required_arguments(method):
    parameters = dict(list(inspect.signature(method).parameters.items())[1:])
    names = [name for name, it in parameters.items() if it.default is it.empty and it.kind is not it.VAR_KEYWORD]
    # A method with overloads gives everything a default, and keeps the sets of arguments that it accepts in a closure.
    if hasattr(method, "__wrapped__"):
        names += inspect.getclosurevars(method).nonlocals.get("variants", [[]])[0]
    return {name: argument(name, str(parameters[name].annotation)) for name in names}


def argument(name, annotation):
    if "FileTypes" in annotation:
        file = ("a.txt", b"some bytes")
        return file if annotation.startswith(("FileTypes", "Union[FileTypes")) else [file]
    return ARGUMENTS.get(name, "x")


IMAGE = {"image_bytes": b"some bytes", "mime_type": "image/png"}
GOOGLE_NAMES = {"batches": "batches/x", "caches": "cachedContents/x", "files": "files/x", "tunings": "tunedModels/x"}
GOOGLE_ARGUMENTS = {
    "src": [{"contents": [{"parts": [{"text": "Hi"}]}]}],
    "operation": types.GenerateVideosOperation(name="operations/x"),
    "image": IMAGE,
    "reference_images": [],
    "source": {"prompt": "x"},
    "subscribed_events": [],
}
# Methods whose signature does not say what they need.
GOOGLE_CALLS = {
    ("interactions", "create"): {"model": "x", "input": "Hi"},
    ("models", "generate_videos"): {"model": "x", "source": {"prompt": "x"}},
}


def google_methods(client):
    """The same for Google's client, whose resources are one level deep."""
    for resource, member in inspect.getmembers_static(type(client)):
        if not isinstance(member, property) or resource.startswith("_") or resource in ("aio", "chats", "vertexai"):
            continue
        kind = type(getattr(client, resource))
        for name, _ in inspect.getmembers(kind, inspect.isfunction):
            if name.startswith("_") or name == "do_request":
                continue
            # A wrapper that takes anything stands over the generated method, which has the signature.
            generated = [getattr(base, name) for base in kind.__mro__ if name in vars(base)][-1]
            values = {**GOOGLE_ARGUMENTS, "name": GOOGLE_NAMES.get(resource, "x")}
            guessed = {name: values.get(name, "x") for name in required_arguments(generated)}
            yield (resource, name), GOOGLE_CALLS.get((resource, name), guessed)


# Each SDK's route, its client, and how to find its methods.
SDKS = {
    "openai": ("openai", openai_client, stainless_methods),
    "anthropic": ("anthropic", anthropic_client, stainless_methods),
    "gemini": ("gemini", google_client, google_methods),
    "vertex": ("gemini", functools.partial(google_client, vertexai=True), google_methods),
}


def call(client, path, arguments):
    """Calls a method, and reads to its end whatever it streams."""
    result = functools.reduce(getattr, path, client)(**arguments)
    if inspect.isgenerator(result) or isinstance(result, (openai.Stream, anthropic.Stream)):
        list(result)
