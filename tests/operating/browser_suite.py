"""The status page in a real browser. `scripts/test-operating` runs this."""

import os
import re
import shutil

import pytest
from operating_parts import PATIENT, configuration, in_background, shop
from playwright.sync_api import expect, sync_playwright
from sdk_upstream import dropped, error, healthy

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=quiet
        )


@pytest.fixture
def page(browser):
    """Fails its test if a script raises, the security policy is broken, or anything but loopback is asked."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda it: "Failed to load resource" in it.text or faults.append(it.text))
        page.on("request", lambda it: it.url.startswith("http://127.0.0.1:") or faults.append(it.url))
        yield page
    assert not faults


def row(page, name):
    return page.locator(f'.target[data-key="{name}"]')


def headline(page):
    return page.get_by_role("heading", level=1)


def with_one_route(primary, other, **options):
    """The routes that a test does not call have a provider of their own, so that they stay out of its outage."""
    return configuration(other, **options).replace(other.url, primary.url, 1)


def test_an_outage_is_followed_from_its_start_to_the_recovery(serve, page, primary, fallback):
    proxy = serve(with_one_route(primary, fallback, policy=PATIENT))
    page.goto(proxy.url)
    expect(headline(page)).to_have_text("Waiting for the first call")
    expect(page.locator("#detail")).to_contain_text(f"{proxy.url}/openai")
    proxy.chat()
    expect(headline(page)).to_have_text("No target is in trouble")

    primary.otherwise = error(503)
    calls = [in_background(proxy.chat) for _ in range(3)]
    expect(headline(page)).to_have_text("openai / primary is down")
    expect(row(page, "openai/primary")).to_contain_text(re.compile("overloaded.*3 waiting"))
    expect(page).to_have_title(re.compile("is down"))

    primary.otherwise = healthy
    page.get_by_role("button", name="Try now: openai / primary").click()
    assert [call.result(60).status for call in calls] == [200] * 3
    expect(headline(page)).to_have_text("No target is in trouble")
    expect(row(page, "openai/primary").get_by_role("img")).to_have_accessible_name(re.compile("4 answered"))
    expect(row(page, "openai/primary").locator(".bars .bad").first).to_be_visible()
    expect(page.locator("#totals")).to_contain_text(re.compile("Calls recovered[1-3]of 4 calls"))
    recovered = page.locator(".call", has_text="Recovered").first
    recovered.locator("summary").click()
    expect(recovered.locator(".waterfall li").first).to_contain_text("1. primary: overloaded (503)")
    expect(recovered.locator(".waterfall li").last).to_contain_text("primary: answered")


def test_a_write_is_settled_only_after_a_confirmation(serve, page, primary):
    proxy = serve(configuration(primary) + shop(primary))
    primary.script = [dropped]
    proxy.pay("order-1", euros=5)
    page.goto(proxy.url)
    expect(page.locator("#detail")).to_contain_text("1 write needs your decision")
    page.get_by_role("button", name="It happened").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert proxy.pay("order-1", euros=5).status == 409

    page.get_by_role("button", name="It did not happen").click()
    page.get_by_role("button", name="Record that it did not happen").click()
    expect(page.locator("#writes")).to_contain_text("None.")
    assert (proxy.pay("order-1", euros=5).status, len(primary.requests)) == (200, 2)


def test_the_keyboard_alone_signs_in_takes_a_target_out_and_puts_it_back(serve, page, primary, fallback):
    proxy = serve(configuration(primary, fallback, top='[server]\ntoken_env = "TOKEN"'), TOKEN="open-sesame")
    proxy.chat()
    page.goto(proxy.url)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("not this proxy's token")
    page.keyboard.type("open-sesame\n")
    expect(headline(page)).to_have_text("No target is in trouble")

    for key in ["Tab"] * 3:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Take out of service: openai / primary")).to_be_focused()
    for key in ["Enter", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Put back: openai / primary")).to_be_focused()
    assert proxy.served_by() == "fallback"
    page.keyboard.press("Enter")
    expect(headline(page)).to_have_text("No target is in trouble")
    assert proxy.served_by() == "primary"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_hostile_text_stays_text_and_fits_a_phone(serve, page, primary, scheme):
    proxy = serve((configuration(primary) + shop(primary)).replace('"primary"', f'"{MARKUP}"'))
    primary.script = [dropped, error(503)]
    proxy.pay(MARKUP, note=MARKUP + "x" * 300)
    proxy.chat(model=f"{MARKUP}\u202e{'x' * 300}")
    proxy.chat(model="another")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme=scheme)
    page.goto(proxy.url)
    for part in ("#targets", "#calls", "#writes"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    for summary in page.locator("summary").all():
        summary.click()
    assert page.locator("img").count() == 0 and "\u202e" not in page.locator("main").inner_text()
    assert page.locator("html").evaluate("html => html.scrollWidth") <= 360


def test_an_open_call_stays_put_until_newer_ones_are_asked_for(serve, page, primary):
    proxy = serve(configuration(primary))
    primary.otherwise = error(400, "invalid_request_error")
    proxy.chat(model="first")
    page.goto(proxy.url)
    page.locator(".call summary").click()
    proxy.chat(model="second")
    expect(page.get_by_role("button", name="Show newer calls")).to_be_visible()
    assert page.locator(".call").count() == 1
    page.get_by_role("button", name="Show newer calls").click()
    expect(page.locator(".call summary")).to_contain_text(["second", "first"])
    expect(page.locator(".call [open]")).to_contain_text("first")


def test_a_proxy_that_stops_answering_is_not_shown_as_live(serve, page, primary):
    proxy = serve(configuration(primary))
    page.goto(proxy.url)
    expect(page.locator("#connection")).to_have_text("Live")
    proxy.stop()
    expect(page.locator("#connection")).to_contain_text("not answering; this is as of")
