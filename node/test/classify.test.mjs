import assert from "node:assert/strict";
import { get } from "node:http";
import { test } from "node:test";

import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { generateText } from "ai";
import OpenAI from "openai";
import { classify, reportOf, resilient } from "undaunted";

import { ASK } from "./providers.mjs";
import { caught, closedPort, collect, cut, json, serve } from "./support.mjs";

const settings = (baseURL) => ({ baseURL, apiKey: "dummy", maxRetries: 0 });

const CLIENTS = {
  openai: (url, timeout) => new OpenAI(settings(url)).chat.completions.create(ASK, timeout && { timeout }),
  anthropic: (url, timeout) => new Anthropic(settings(url)).messages.create(ASK, timeout && { timeout }),
  ai: (url, timeout) =>
    generateText({ model: createOpenAI(settings(url)).chat("m"), prompt: "?", maxRetries: 0, timeout }),
  fetch: async (url, timeout) => {
    const response = await fetch(url, { signal: timeout && AbortSignal.timeout(timeout) });
    if (!response.ok) throw new Error("it failed", { cause: response });
    return response.json();
  },
};

/** As a call reads it, which waits for the body of any response. */
async function failureOf(request) {
  return reportOf(await caught(resilient(request, { maxRetries: 0 })())).attempts[0].failure;
}

const refusal = (code, error, headers) => (response) => json(response, code, { error }, headers);

const FAULTS = [
  [cut, { kind: "network", action: "retry", delivery: "unknown" }],
  [
    (response) => response.writeHead(200, { "content-type": "application/json" }).write("{", () => cut(response)),
    { kind: "network" },
  ],
  [refusal(429, { message: "Slow down." }, { "retry-after": "7" }), { kind: "rate_limited", waitHintMs: 7000 }],
  [refusal(429, { message: "No.", code: "insufficient_quota" }), { kind: "quota_exhausted", action: "switch" }],
  [refusal(400, { message: "prompt is too long: 9 tokens > 8 maximum" }), { kind: "context_too_long" }],
  [refusal(401, { message: "Bad key." }), { kind: "auth", action: "stop" }],
  [(response) => response.writeHead(502).end("<html>Bad Gateway</html>"), { status: 502, action: "retry" }],
];

const includes = (actual, expected) => assert.deepEqual(actual, { ...actual, ...expected });

for (const [name, ask] of Object.entries(CLIENTS)) {
  test(`the errors of ${name} are understood`, async (t) => {
    for (const [reply, expected] of FAULTS) {
      const { url } = await serve(t, reply);
      includes(await failureOf(() => ask(url)), expected);
    }
    const [silent, closed] = [await serve(t, () => {}), await closedPort()];
    includes(await failureOf(() => ask(silent.url, 20)), { kind: "timeout", delivery: "unknown" });
    includes(await failureOf(() => ask(closed)), {
      kind: "network",
      delivery: "not_sent",
      circumstance: "unreachable",
    });
  });
}

test("an SDK's failure to read a 200 is retried", async (t) => {
  const { url } = await serve(t, (response) =>
    response.writeHead(200, { "content-type": "application/json" }).end("<p>"),
  );
  for (const name of ["openai", "anthropic", "ai"])
    includes(await failureOf(() => CLIENTS[name](url)), { action: "retry" });
  includes(await failureOf(() => JSON.parse("<p>")), { kind: "other" });
});

test("an error inside a stream is understood", async (t) => {
  const event = 'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}\n\n';
  const { url } = await serve(t, (response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).end(event),
  );
  for (const api of [new OpenAI(settings(url)).chat.completions, new Anthropic(settings(url)).messages]) {
    includes(classify(await caught(api.create({ ...ASK, stream: true }).then(collect))), { kind: "overloaded" });
  }
});

test("so are those of node:http, and a request that fetch will not make is a bug", async (t) => {
  const request = (url) => new Promise((resolve, reject) => get(url, resolve).on("error", reject));
  includes(classify(await caught(request((await serve(t, cut)).url))), { kind: "network", delivery: "unknown" });
  includes(classify(await caught(request(await closedPort()))), { delivery: "not_sent" });
  for (const url of ["not a url", "nothing://here"]) includes(classify(await caught(fetch(url))), { kind: "other" });
});

test("a status in an error's words counts only if it will pass, and proves nothing about delivery", () => {
  includes(classify(new Error("HTTP error! status: 429")), { kind: "rate_limited", delivery: "unknown" });
  includes(classify(new Error("Request failed with status code 503")), { action: "retry" });
  for (const message of ["HTTP 400", "order 503 is closed"]) includes(classify(new Error(message)), { kind: "other" });
});

test("several errors are worth retrying only if each is", () => {
  const refused = Object.assign(new Error(), { code: "ECONNREFUSED" });
  includes(classify(new AggregateError([refused, refused])), { action: "retry", delivery: "unknown" });
  includes(classify(new AggregateError([refused, new TypeError()])), { kind: "other" });
});

test("anything at all can be classified", () => {
  const [loop, group] = [new Error(), new AggregateError([])];
  loop.cause = loop;
  group.errors.push(...Array(30).fill(group));
  const touchy = new Proxy({}, { get: () => assert.fail("no") });
  for (const value of [loop, group, touchy, null, 5, Symbol(), Object.create(null)])
    assert.equal(classify(value).kind, "other");
});
