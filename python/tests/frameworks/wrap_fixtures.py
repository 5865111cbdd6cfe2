"""What the tests of `wrap` share."""

import pytest
from recording_provider import RecordingProvider
from wrap_clients import Anthropic, Azure, Google, OpenAi

QUICK = {"initial_delay": "1ms", "cooldown": "1ms"}
PATIENCE = 30


def on(*kinds):
    """Runs a test with each of these SDKs, sync and async."""
    cases = [(kind, is_async) for kind in kinds for is_async in (False, True)]
    names = [f"{kind.__name__}-{'async' if is_async else 'sync'}" for kind, is_async in cases]
    return pytest.mark.parametrize("sdk", cases, ids=names, indirect=True)


every_sdk = on(OpenAi, Azure, Anthropic, Google)


@pytest.fixture
def sdk(request):
    """The clients that it makes are closed after the test."""
    kind, is_async = getattr(request, "param", (OpenAi, False))
    sdk, made = kind(is_async), []
    make = sdk.client
    sdk.client = lambda *arguments, **named: made.append(make(*arguments, **named)) or made[-1]
    yield sdk
    for client in made:
        sdk.close(client)
    sdk.finish()


@pytest.fixture
def target():
    """Starts providers, each with the replies that it is given."""
    started = []
    yield lambda *replies: started.append(RecordingProvider(*replies)) or started[-1]
    for each in started:
        each.close()
