"""Rewriting a request takes its room from `max_held_mib`."""

import pytest
from sdk_agents import Chat


@pytest.mark.parametrize(("mebibytes", "is_translated"), [(3, False), (8, True)])
def test_a_translation_needs_room_for_four_times_the_request(mebibytes, is_translated, provider, serve, reports):
    claude, plain = provider("messages"), provider("chat")
    proxy = serve(claude.target(), f'url = "{plain.url}"', top=f"[server]\nmax_held_mib = {mebibytes}")
    assert Chat(f"{proxy}/openai").ask("word " * 250_000) == "Hello."
    assert (len(claude.requests), len(plain.requests)) == ((1, 0) if is_translated else (0, 1))
    assert ("max_held_mib" in str(reports(1))) != is_translated
