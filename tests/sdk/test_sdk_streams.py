"""What each official SDK makes of a stream that went wrong behind the proxy."""

import threading

import pytest
import sdk_upstream as does

HELLO = "Hello, wörld"
CUTS = pytest.mark.parametrize("cut", [does.ends_after_first_piece, does.breaks_after_first_piece])
EARLY_KEEP_ALIVES = '[policy]\nmax_retries = 1\ninitial_delay = "50ms"\n[server]\n'
EARLY_KEEP_ALIVES += 'keep_alive_after = "1ms"\nkeep_alive_every = "5ms"'


def test_text_flows_before_the_stream_has_ended(serve, primary, sdk):
    first_piece_seen = threading.Event()
    primary.script = [does.pauses_after_first_piece(first_piece_seen)]
    client = serve(primary.url)(sdk)
    client.on_piece = lambda _: first_piece_seen.set()
    assert client.ask(stream=True) == HELLO
    assert len(primary.requests) == 1


def test_an_error_after_the_opening_is_retried_unseen(serve, primary, sdk):
    primary.script = [does.error_after_opening]
    client = serve(primary.url)(sdk)
    assert client.ask(stream=True) == "".join(client.pieces) == HELLO
    assert len(primary.requests) == 2


@CUTS
def test_a_cut_inside_tool_arguments_is_retried_unseen(serve, primary, sdk, cut):
    primary.script = [cut]
    client = serve(primary.url)(sdk)
    assert client.ask(stream=True, tool=True) == {"city": "Oslo"}
    assert "".join(client.pieces) == '{"city": "Oslo"}'
    assert len(primary.requests) == 2


@CUTS
def test_a_cut_after_delivered_text_makes_the_sdk_raise(serve, primary, sdk, cut):
    primary.script = [cut]
    client = serve(primary.url)(sdk)
    with pytest.raises(sdk.error):
        client.ask(stream=True)
    assert client.pieces == ["Hel"]
    assert len(primary.requests) == 1


def test_holding_everything_hides_a_cut_after_text(serve, primary, sdk):
    primary.script = [does.ends_after_first_piece]
    client = serve(primary.url, route='hold = "everything"')(sdk)
    assert client.ask(stream=True) == "".join(client.pieces) == HELLO


def test_silence_after_text_makes_the_sdk_raise_at_the_idle_timeout(serve, primary, sdk):
    test_over = threading.Event()
    primary.script = [does.pauses_after_first_piece(test_over)]
    client = serve(primary.url, flags=["--idle-timeout", "50ms"])(sdk)
    with pytest.raises(sdk.error):
        client.ask(stream=True)
    test_over.set()
    assert client.pieces == ["Hel"]


@pytest.mark.parametrize("tool", [False, True], ids=["text", "tool"])
def test_keep_alives_during_a_retry_leave_the_answer_intact(serve, primary, sdk, tool):
    head_seen = threading.Event()
    primary.script = [does.once(head_seen, does.error_after_opening)]
    client = serve(primary.url, top=EARLY_KEEP_ALIVES)(sdk, on_response=lambda _: head_seen.set())
    assert client.ask(stream=True, tool=tool) == ({"city": "Oslo"} if tool else HELLO)
    assert len(primary.requests) == 2


def test_a_final_failure_after_keep_alives_makes_the_sdk_raise(serve, primary, sdk):
    head_seen = threading.Event()
    primary.otherwise = does.once(head_seen, does.error(503))
    client = serve(primary.url, top=EARLY_KEEP_ALIVES)(sdk, on_response=lambda _: head_seen.set())
    with pytest.raises(sdk.error, match="the provider's own words"):
        client.ask(stream=True)
    assert len(primary.requests) == 2
