"""Azure, Bedrock and Vertex, as fallbacks and as the primary of an agent that uses their own clients."""

import json
import os
import re
import sys
from types import SimpleNamespace

import anthropic
import openai
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from google import genai
from google.oauth2.credentials import Credentials as GoogleToken
from sdk_agents import AGENTS, Chat, Gemini, Messages

DOWN = (503, "The service is unavailable.")
AWS = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "session"}
ARN = "arn:aws:bedrock:eu-west-3:1:inference-profile/eu.anthropic.claude-sonnet-4-5-v1:0"
PROJECT = "/v1/projects/p/locations/l"


@pytest.fixture(autouse=True)
def boto3(monkeypatch):
    """Anthropic's SDK signs with botocore, and asks boto3 only for the keys. This has no chain to search."""

    def session(region_name, **_):
        return SimpleNamespace(region_name=region_name, get_credentials=lambda: Credentials(*AWS.values()))

    monkeypatch.setitem(sys.modules, "boto3", SimpleNamespace(Session=session))


def assert_signed(request, target):
    """Signs it again with botocore, as it arrived."""
    scope, names, signature = re.findall(r"=([^,]+)", request.headers["authorization"])
    assert scope.split("/")[2:4] == ["eu-west-3", "bedrock"]
    assert (request.headers["host"], request.headers["x-amz-security-token"]) == (target.origin[7:], "session")
    arrived = AWSRequest(
        "POST", target.origin + request.path, {name: request.headers[name] for name in names.split(";")}, request.raw
    )
    arrived.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS.values()), "bedrock", "eu-west-3")
    assert signature == signer.signature(signer.string_to_sign(arrived, signer.canonical_request(arrived)), arrived)


@pytest.mark.parametrize("own", ["chat", "messages"])
@pytest.mark.parametrize(
    ("api", "root", "keys", "path", "header"),
    [
        ("chat", "", 'cloud = "azure"', "/openai/v1/chat/completions", "api-key: own-key"),
        (
            "chat",
            "",
            'cloud = "azure", api_version = "2024-10-21"',
            "/openai/deployments/m/chat/completions?api-version=2024-10-21",
            "api-key: own-key",
        ),
        ("messages", "", 'cloud = "bedrock"', "/model/m/invoke", "authorization: Bearer own-key"),
        (
            "messages",
            PROJECT,
            'cloud = "vertex", dialect = "anthropic"',
            f"{PROJECT}/publishers/anthropic/models/m:rawPredict",
            "authorization: Bearer own-key",
        ),
        (
            "gemini",
            PROJECT,
            'cloud = "vertex"',
            f"{PROJECT}/publishers/google/models/m:generateContent",
            "authorization: Bearer own-key",
        ),
    ],
    ids=["azure", "azure-dated", "bedrock", "vertex-claude", "vertex-gemini"],
)
def test_a_cloud_stands_in_at_its_own_path_with_its_own_header(own, api, root, keys, path, header, provider, serve):
    primary, cloud = provider(own), provider(api)
    primary.fault = DOWN
    proxy = serve(
        f'url = "{primary.url}"', f'url = "{cloud.origin}{root}", model = "m", api_key_env = "OWN_KEY", {keys}'
    )
    for streams in True, False:
        assert AGENTS[own](f"{proxy}/{AGENTS[own].route}", streams=streams).ask("1 and 2?") == "They are 2 and 4."
    last = cloud.requests[-1]
    assert (last.path, [line for line in str(last.headers).splitlines() if "-key" in line]) == (path, [header])


def test_bedrock_is_signed_for_and_a_throttle_inside_its_stream_is_retried(provider, serve, monkeypatch):
    bedrock = provider("messages")
    bedrock.faults = ["throttled"]
    for name, value in AWS.items():
        monkeypatch.setenv(name, value)
    proxy = serve(f'url = "{bedrock.url}", cloud = "bedrock", model = "{ARN}", sigv4 = {{ region = "eu-west-3" }}')
    assert Chat(f"{proxy}/openai").ask("1?") == "They are 2."
    assert len(bedrock.requests) == 3
    assert "inference-profile%2Feu.anthropic" in bedrock.requests[0].path
    assert_signed(bedrock.requests[-1], bedrock)


def test_a_token_command_runs_once_and_again_when_its_token_is_refused(provider, serve):
    vertex = provider("gemini")
    command = json.dumps(
        [sys.executable, "-S", "-c", "f = open('runs', 'a'); f.write('x'); print(f'token-{f.tell()}')"]
    )
    agent = Gemini(
        serve(f'url = "{vertex.url}{PROJECT}", cloud = "vertex", dialect = "gemini", api_key_command = {command}')
        + "/gemini"
    )
    agent.ask("1?")
    vertex.faults = [(401, "Request had invalid authentication credentials.")]
    with pytest.raises(genai.errors.ClientError):
        agent.ask("Hi")
    agent.ask("Hi")
    assert [request.headers["authorization"][-1] for request in vertex.requests] == ["1", "1", "1", "2"]


def azure():
    return Chat(None, client=openai.AzureOpenAI(api_key="azure-key", api_version="2024-10-21", max_retries=0))


def bedrock():
    keys = dict(zip(["aws_access_key", "aws_secret_key", "aws_session_token"], AWS.values(), strict=True))
    keys = {} if "AWS_BEARER_TOKEN_BEDROCK" in os.environ else keys
    agent = Messages(None, client=anthropic.AnthropicBedrock(aws_region="eu-west-3", max_retries=0, **keys))
    agent.model = ARN
    return agent


def claude_on_vertex():
    return Messages(
        None, client=anthropic.AnthropicVertex(project_id="p", region="l", access_token="token", max_retries=0)
    )


def gemini_on_vertex():
    return Gemini(None, client=genai.Client(vertexai=True, project="p", location="l", credentials=GoogleToken("token")))


@pytest.mark.parametrize(
    ("make_agent", "api", "variable", "root", "credentials"),
    [
        (azure, "chat", "AZURE_OPENAI_ENDPOINT", "", {}),
        (bedrock, "messages", "ANTHROPIC_BEDROCK_BASE_URL", "", AWS),
        (bedrock, "messages", "ANTHROPIC_BEDROCK_BASE_URL", "", {"AWS_BEARER_TOKEN_BEDROCK": "token"}),
        (claude_on_vertex, "messages", "ANTHROPIC_VERTEX_BASE_URL", "/v1", {}),
        (gemini_on_vertex, "gemini", "GOOGLE_VERTEX_BASE_URL", "", {}),
    ],
    ids=["azure", "bedrock-signed", "bedrock-key", "vertex-claude", "vertex-gemini"],
)
@pytest.mark.parametrize("is_translated", [False, True], ids=["same-api", "translated"])
def test_an_agent_on_a_cloud_is_protected_under_run(
    make_agent, api, variable, root, credentials, is_translated, provider, configure, run
):
    cloud, unused, fallback = provider(api), provider(api), provider("responses" if is_translated else api)
    configure(f'url = "{unused.url}"', fallback.target() if is_translated else f'url = "{fallback.url}", model = "m"')
    run(**{variable: cloud.origin + root}, **credentials)
    assert os.environ[variable] != cloud.origin + root
    cloud.faults, cloud.fault = [None, None, None], DOWN
    agent = make_agent()
    assert [agent.ask("1?"), agent.ask("2?")] == ["They are 2.", "They are 4."]
    agent.streams = False
    assert agent.ask("3?") == "They are 6."
    assert (len(fallback.requests), fallback.refusals, unused.requests) == (3, [], [])
    assert not any(re.search("token|azure-key|AKID", str(request.headers)) for request in fallback.requests)
    if credentials is AWS:
        assert_signed(cloud.requests[0], cloud)


def test_a_cut_bedrock_stream_raises_in_its_own_client(provider, configure, run):
    cloud = provider("messages")
    cloud.fault = "cut in the text"
    configure(f'url = "{cloud.url}"')
    run(ANTHROPIC_BEDROCK_BASE_URL=cloud.url, **AWS)
    with pytest.raises(anthropic.APIStatusError, match="Exception"):
        bedrock().ask("1?")


def test_bedrock_calls_that_cannot_be_signed_again_are_left_alone(provider, configure, run):
    configure(f'url = "{provider("chat").url}"')
    url = "https://bedrock-runtime.eu-west-3.amazonaws.com"
    process = run(ANTHROPIC_BEDROCK_BASE_URL=url)
    assert os.environ["ANTHROPIC_BEDROCK_BASE_URL"] == url
    assert "export AWS_ACCESS_KEY_ID" in process.communicate("\n")[1]
