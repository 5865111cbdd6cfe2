"""What `wrap` takes, and how it refuses the rest."""

import json

import openai
import pytest
import undaunted
from faulty_provider import Answer, Error
from wrap_clients import KEY, Anthropic, Google, OpenAi
from wrap_fixtures import QUICK, on


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_route_gives_its_targets_policy_and_reports_and_needs_no_other_routes_keys(sdk, target, folder):
    unused, primary, fallback = target(Error(500)), target(Error(503)), target(Answer("Hello"))
    (folder / "undaunted.toml").write_text(f"""
        server.reports = "reports.jsonl"
        policy.initial_delay = "1ms"
        [routes.main]
        dialect = "openai"
        policy.max_retries = 0
        targets = [{{ url = "{primary.url}/api" }}, {{ url = "{fallback.url}", dialect = "anthropic", model = "c" }}]
        [routes.other]
        dialect = "openai"
        targets = [{{ url = "{unused.url}", api_key_env = "A_KEY_THAT_IS_NOT_SET" }}]
    """)
    assert sdk.ask(undaunted.wrap(sdk.client(unused.url), route="main")) == "Hello"
    assert [[seen.path for seen in it.seen] for it in (unused, primary, fallback)] == [
        [],
        ["/api/chat/completions"],
        ["/v1/messages"],
    ]
    assert json.loads((folder / "reports.jsonl").read_text())["operation"] == "main"
    with pytest.raises(ValueError, match="A_KEY_THAT_IS_NOT_SET is not set"):
        undaunted.wrap(sdk.client(unused.url), route="other")


def test_settings_lie_over_a_policy_over_the_file_which_is_read_only_when_named(sdk, target, folder):
    (folder / "undaunted.toml").write_text("policy = { max_retries = 1, initial_delay = '1ms' }")

    def attempts(*policy, **options):
        provider = target(*[Error(503)] * 4, Answer("Hello"))
        try:
            sdk.ask(undaunted.wrap(sdk.client(provider.url), *policy, **options))
        except openai.InternalServerError:
            return len(provider.seen)

    assert attempts(config="undaunted.toml") == 2
    assert attempts(undaunted.Policy(max_retries=2), config=folder / "undaunted.toml") == 3
    assert attempts(undaunted.Policy(max_retries=2), config="undaunted.toml", max_attempts=1) == 1
    assert attempts(**QUICK) is None


@on(OpenAi, Google)
def test_wrapping_again_replaces_the_protection(sdk, target):
    provider = target(Error(503))
    once = undaunted.wrap(sdk.client(provider.url), max_retries=3, **QUICK)
    with pytest.raises(sdk.status_error):
        sdk.ask(undaunted.wrap(once, max_retries=1, **QUICK))
    assert len(provider.seen) == 2


@pytest.mark.parametrize("sdk", [(Google, True)], indirect=True)
def test_googles_aio_can_be_wrapped_by_itself(sdk, target):
    provider = target(Error(503), Answer("Hello"))
    models = undaunted.wrap(sdk.client(provider.url).aio, **QUICK).models
    assert sdk.run(models.generate_content(model="m", contents="Hello?")).text == "Hello"


def test_a_targets_prices_give_a_cost(sdk, target):
    provider = target(Error(503), Answer("Hello"))
    fallback = {"model": "spare", "prices": undaunted.Prices(1e6, 2e6)}
    sdk.ask(undaunted.wrap(sdk.client(provider.url), fallbacks=[fallback], max_retries=0))
    assert undaunted.last_report().cost == 10 + 2 * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_retry": 1}, "did you mean `max_retries`"),
        ({"fallback": []}, "did you mean `fallbacks`"),
        ({"policy": {"max_retries": 1}}, "must be a Policy"),
        ({"hold": "tool_calls"}, "hold: unknown value `tool_calls`; did you mean `tool-calls`"),
        ({"on_cut": True}, "on_cut: "),
        ({"fallbacks": "anthropic/claude"}, "must be a list"),
        ({"fallbacks": ["anthropic/claude"]}, r"fallbacks\[0\]: set ANTHROPIC_API_KEY"),
        ({"fallbacks": ["meta/llama"]}, "a table with only `model`"),
        ({"fallbacks": [""]}, r"fallbacks\[0\].model: it must be one line"),
        ({"fallbacks": [{"modle": "m"}]}, "did you mean `model`"),
        ({"fallbacks": [{"url": "localhost"}]}, r"^fallbacks\[0\].url: the URL must begin"),
        ({"fallbacks": [{"model": "m", "dialect": "gemini"}]}, "it needs a `url`"),
        ({"fallbacks": [{"model": "m", "api_key": f"{KEY}\né"}]}, "printable ASCII"),
        ({"fallbacks": [object()]}, "a fallback is text"),
        ({"route": "opnai"}, "no undaunted.toml in the working directory; did you mean `openai`"),
        ({"route": "anthropic"}, "is for anthropic clients"),
        ({"config": "missing.toml"}, "cannot read missing.toml"),
        ({"safe": ["["]}, "safe: "),
        ({"store": "ledger.db"}, "must be a redis:// URL"),
        ({"on_report": 1}, "must be a function"),
    ],
)
def test_a_bad_option_is_refused_at_once(sdk, target, folder, options, message):
    with pytest.raises((TypeError, ValueError), match=message) as raised:
        undaunted.wrap(sdk.client(target().url), **options)
    assert KEY not in str(raised.value)


def test_an_async_hook_and_a_subclass_that_cannot_be_copied_are_refused(sdk, target):
    url = target().url

    class Ours(openai.OpenAI):
        def __init__(self):
            super().__init__(base_url=url, api_key="dummy", http_client=sdk.http(openai))

    async def hear(_): ...

    with Ours() as client:
        with pytest.raises(TypeError, match="`on_report` must be a plain function"):
            undaunted.wrap(client, on_report=hear)
        with pytest.raises(TypeError, match="fails for this Ours"):
            undaunted.wrap(client)


def test_only_a_client_is_taken(sdk, target):
    for wrong in ("openai", None, openai.OpenAI, sdk.client(target().url).chat):
        with pytest.raises(TypeError, match="takes a client"):
            undaunted.wrap(wrong)


@on(Anthropic)
def test_a_version_that_lacks_a_private_name_is_refused_by_that_name(sdk, target, monkeypatch):
    client = sdk.client(target().url)
    with monkeypatch.context() as patch:
        patch.delattr(client, "_client")
        with pytest.raises(TypeError, match=r"Anthropic\._client, which the installed version does not have"):
            undaunted.wrap(client)
