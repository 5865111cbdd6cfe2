import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { generateText, streamText } from "ai";
import OpenAI, { toFile } from "openai";
import { createFetch, isolated, pending, Policy, reportOf, resilient, setTesting } from "undaunted";

import { ASK, chat, chunk, events, LAST_CHUNKS, message } from "./providers.mjs";
import { caught, closedPort, collect, cut, json, latch, newStore, QUICK, serve } from "./support.mjs";

const settings = (baseURL, options) => ({ baseURL, apiKey: "dummy", fetch: createFetch({ ...QUICK, ...options }) });
const openai = (url, options) => new OpenAI(settings(url, options));

/** Each with its own retries left on. */
const SDKS = {
  openai: [chat, async (given) => (await new OpenAI(given).chat.completions.create(ASK)).choices[0].message.content],
  anthropic: [message, async (given) => (await new Anthropic(given).messages.create(ASK)).content[0].text],
  ai: [chat, async (given) => (await generateText({ model: createOpenAI(given).chat("m"), prompt: "?" })).text],
};

for (const [name, [answer, ask]] of Object.entries(SDKS)) {
  test(`${name} gets through an outage`, async (t) => {
    const [{ url, requests }, reports] = [await serve(t, 503, cut, 529, 503, answer("Hi")), []];
    assert.equal(await ask(settings(url, { onReport: (report) => reports.push(report) })), "Hi");
    assert.deepEqual([requests.length, reports.length, reports[0].usage.inputTokens], [5, 1, 3]);
  });

  test(`the retries of ${name} do not multiply ours`, async (t) => {
    const { url, requests } = await serve(t, (response) => json(response, 500, {}, { "retry-after-ms": "20" }));
    await assert.rejects(ask(settings(url, { maxRetries: 1 })));
    assert.equal(requests.length, 2);
  });

  test(`a healthy request of ${name} is what it would have been`, async (t) => {
    const { url, requests } = await serve(t, answer("Hi"));
    await ask({ ...settings(url), fetch: undefined });
    await ask(settings(url));
    assert.deepEqual(requests[1], requests[0]);
  });
}

test("a broken connection that we gave up on is not retried by the SDK", async (t) => {
  const { url, requests } = await serve(t, cut);
  const error = await caught(openai(url, { maxRetries: 1 }).chat.completions.create(ASK));
  assert.deepEqual([error.status, requests.length], [502, 2]);
  assert.equal(reportOf(error).errors[0].cause.code, "UND_ERR_SOCKET");
});

test("a bug in the user's own fetch reaches them as it is", async () => {
  const bug = new RangeError("oops");
  const client = openai(await closedPort(), { fetch: () => Promise.reject(bug) });
  assert.equal((await caught(client.chat.completions.create(ASK, { maxRetries: 0 }))).cause, bug);
});

test("a call around a request in doubt is not retried", async (t) => {
  const { url, requests } = await serve(t, cut);
  const client = openai(url);
  const error = await caught(resilient(() => client.batches.create({}), QUICK)());
  assert.deepEqual([reportOf(error).outcome, requests.length], ["unknown", 1]);
});

test("an endpoint that we do not know is left to the SDK, with its own error", async (t) => {
  const { url, requests } = await serve(t, cut);
  const error = await caught(openai(url).post("/unheard-of", { body: {}, maxRetries: 0 }));
  assert.deepEqual([error instanceof OpenAI.APIConnectionError, requests.length], [true, 1]);
});

test("a fallback at another provider gets a translated request, and only its own key", async (t) => {
  const other = await serve(t, message("from Claude"));
  const fallbacks = [{ url: other.url, dialect: "anthropic", model: "claude", apiKey: "second" }];
  const answer = await openai(await closedPort(), { fallbacks }).chat.completions.create(ASK);
  const [{ url, headers }] = other.requests;
  assert.deepEqual(
    [answer.choices[0].message.content, url, headers["x-api-key"], headers.authorization],
    ["from Claude", "/v1/messages", "second", undefined],
  );
});

test("a stream flows as it comes, and is retried only while nothing has been shown", async (t) => {
  const shown = latch();
  const { url, requests } = await serve(
    t,
    (response) => events(response).write(chunk(""), () => cut(response)),
    (response) => events(response).write(chunk("Hel"), () => shown.then(() => cut(response))),
  );
  let text = "";
  await assert.rejects(async () => {
    for await (const { choices } of await openai(url).chat.completions.create({ ...ASK, stream: true })) {
      if ((text += choices[0].delta.content)) shown.open();
    }
  });
  assert.deepEqual([text, requests.length], ["Hel", 2]);
});

test("a long stream reaches the AI SDK whole", async (t) => {
  const words = Array.from({ length: 60 }, (_, index) => `${index} é`.padEnd(5000, "."));
  const { url } = await serve(t, 503, (response) =>
    events(response).end(words.map((word) => chunk(word)).join("") + LAST_CHUNKS),
  );
  const { textStream } = streamText({ model: createOpenAI(settings(url)).chat("m"), prompt: "?" });
  assert.equal((await collect(textStream)).join(""), words.join(""));
});

test("an abort or a break closes the connection", async (t) => {
  const [controller, closed] = [new AbortController(), [latch(), latch()]];
  const { url } = await serve(
    t,
    (response) => (closed[0].open(once(response, "close")), controller.abort()),
    (response) => (closed[1].open(once(response, "close")), events(response).write(chunk("Hel"))),
  );
  const { completions } = openai(url).chat;
  await assert.rejects(completions.create(ASK, { signal: controller.signal }), OpenAI.APIUserAbortError);
  for await (const { choices } of await completions.create({ ...ASK, stream: true })) if (choices[0]) break;
  await Promise.all(closed);
});

test("an upload arrives as it would have, and is not sent twice", async (t) => {
  const { url, requests } = await serve(t, 503);
  await caught(openai(url).files.create({ file: await toFile(Buffer.from("contents"), "a.txt"), purpose: "batch" }));
  assert.equal(requests.length, 1);
  assert.match(requests[0].body, new RegExp(`^--${requests[0].headers["content-type"].split("=")[1]}[^]*contents`));
});

test("it is a fetch like any other", async (t) => {
  const zipped = (response) => response.writeHead(200, "Fine", { "content-encoding": "gzip" }).end(gzipSync("plain"));
  const { url, requests } = await serve(t, zipped, (response) => response.writeHead(204).end());
  const fetch = createFetch({ dialect: "http" });
  const response = await fetch(new URL(`${url}/a?b=1#c`));
  assert.deepEqual([await response.text(), response.url, response.statusText], ["plain", `${url}/a?b=1`, "Fine"]);
  const { status, body } = await fetch(new Request(url, { method: "PUT", body: "é" }));
  assert.deepEqual([status, body, requests[1].body], [204, null, "é"]);
  await fetch(url, { method: "POST", body: new Blob(["streamed"]).stream(), duplex: "half" });
  assert.equal(requests[2].body, "streamed");
  assert.equal(await (await fetch("data:,inline")).text(), "inline");
  assert.equal(await caught(fetch(url, { signal: AbortSignal.abort("stop") })), "stop");
  await assert.rejects(fetch("/relative"), TypeError);
});

test("a keyed write whose reply is lost is in the ledger, and is not sent again", async (t) => {
  const [{ url, requests }, store] = [await serve(t, cut, { paid: true }), newStore()];
  const charge = () =>
    createFetch({ dialect: "http", store })(url, { method: "POST", headers: { "idempotency-key": "k" } });
  for (const response of [await charge(), await charge()])
    assert.equal(response.headers.get("x-undaunted-outcome"), "unknown");
  assert.deepEqual([requests.length, (await pending({ store })).length], [1, 1]);
});

test("each attempt goes through the user's own fetch, in the caller's context", async () => {
  const [user, seen] = [new AsyncLocalStorage(), []];
  const fetch = async (_url, init) =>
    Response.json(chat("Hi"), { status: seen.push([user.getStore(), JSON.parse(init.body).model]) < 2 ? 503 : 200 });
  const client = openai(await closedPort(), { fetch, policy: Policy.tool() });
  await user.run("ann", () => client.chat.completions.create(ASK).asResponse());
  assert.deepEqual(seen, Array(2).fill(["ann", "m"]));
});

test("it can replace the global fetch", async (t) => {
  const { url, requests } = await serve(t, 503, { ok: true });
  t.mock.method(globalThis, "fetch", createFetch(QUICK));
  assert.deepEqual([await (await fetch(url)).json(), requests.length], [{ ok: true }, 2]);
});

test("a mistaken option is an error at construction", () => {
  for (const [options, problem] of [
    [{ fallback: [] }, /did you mean `fallbacks`/],
    [{ fallbacks: [{ model: "m", api_key: "k" }] }, /did you mean `apiKey`/],
    [{ fallbacks: [{ model: "m", apiKeyEnv: "UNDAUNTED_NO_SUCH_KEY" }] }, /UNDAUNTED_NO_SUCH_KEY/],
    [{ onCut: "go on" }, /onCut/],
    [{ route: "nowhere" }, /no route `nowhere`/],
    [{ maxWait: "a while" }, /`maxWait`/],
  ]) {
    assert.throws(() => createFetch(options), problem);
  }
});

test("a body of any kind follows a redirect", async (t) => {
  const { url } = await serve(t, (response, seen) =>
    seen.url === "/" ? response.writeHead(307, { location: "/moved" }).end() : response.end(seen.body),
  );
  const [fetch, form] = [createFetch({ dialect: "http" }), new FormData()];
  form.set("field", "sent");
  for (const body of ["sent", new URLSearchParams("sent"), new Blob(["sent"]), form]) {
    assert.match(await (await fetch(url, { method: "POST", body })).text(), /sent/);
    assert.match(await (await fetch(new Request(url, { method: "POST", body }))).text(), /sent/);
  }
});

test("a response is what Node's would be, even one that the constructor refuses", async (t) => {
  const raw = "HTTP/1.1 999 Отказ\r\ncontent-length: 2\r\nconnection: close\r\n\r\nno";
  const { url, requests } = await serve(t, (response) => response.socket.end(raw));
  const look = async (fetch) => {
    const response = await fetch(new Request(url, { cache: "no-store", referrer: `${url}/from` }), null);
    const [copy, reader] = [response.clone(), response.body.getReader({ mode: "byob" })];
    const reads = [await reader.read(new Uint8Array(8)), await reader.read(new Uint8Array(8))];
    return [copy.status, copy.statusText, copy.type, copy.url, await copy.text(), reads, requests.at(-1)];
  };
  assert.deepEqual(await look(createFetch({ dialect: "http", maxRetries: 0 })), await look(fetch));
});

test("an abort ends the reading of a Request's body", async () => {
  const [controller, url] = [new AbortController(), await closedPort()];
  const body = new ReadableStream({ pull: () => controller.abort("stop") }, { highWaterMark: 0 });
  const request = new Request(url, { method: "POST", body, duplex: "half", signal: controller.signal });
  assert.equal(await caught(createFetch()(request)), "stop");
});

test("a user's test can skip its waits", async (t) => {
  const { url } = await serve(t, (response) => json(response, 429, {}, { "retry-after": "240" }), chat("Hi"));
  const reports = [];
  setTesting(true);
  t.after(() => setTesting(false));
  await isolated(() => openai(url, { onReport: (report) => reports.push(report) }).chat.completions.create(ASK));
  assert.ok(reports[0].latencyMs >= 240_000);
});
