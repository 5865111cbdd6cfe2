import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { getEventListeners, once } from "node:events";
import { test } from "node:test";

import * as undaunted from "undaunted";
import {
  currentSignal,
  GIVE_UP,
  Policy,
  reportOf,
  resilient,
  RETRY,
  TimeoutError,
  ToolCallError,
  Unavailable,
} from "undaunted";

import { caught, json, latch, never, nextWarning, QUICK, reset, scripted, serve, status } from "./support.mjs";

test("a function keeps its arguments, its `this` and its name", async () => {
  const account = {
    balance: 5,
    add: resilient(function add(amount) {
      return this.balance + amount;
    }),
  };
  assert.deepEqual([await account.add(2), account.add.name, account.add.length], [7, "add", 1]);
});

test("a passing failure is retried, and the hooks are told", async () => {
  const [retries, reports, error] = [[], [], status(503)];
  const hooks = { onRetry: (retry) => retries.push(retry), onReport: (report) => reports.push(report) };
  assert.equal(await resilient(scripted(error, "sunny"), { ...QUICK, ...hooks, name: "weather" })(), "sunny");
  assert.deepEqual(
    retries.map((retry) => [retry.attempt, retry.nextTarget, retry.failure.kind, retry.error]),
    [[1, "weather", "overloaded", error]],
  );
  assert.deepEqual([reports[0].outcome, reports[0].attemptCount], ["success", 2]);
  assert.equal(JSON.parse(JSON.stringify(reports[0])).attempts[1].target_index, 0);
});

test("a bug is thrown as it is, after one attempt", async () => {
  for (const bug of [new TypeError("oops"), Object.freeze(new Error("frozen")), "text", undefined]) {
    let calls = 0;
    const tool = resilient(() => {
      calls++;
      throw bug;
    });
    assert.deepEqual([(await caught(tool())) === bug, calls], [true, 1]);
  }
});

test("if every target fails, the primary's error leads and the report has the others", async () => {
  const [first, second] = [reset(), status(500)];
  const error = await caught(resilient(scripted(first), { maxRetries: 0, fallbacks: [["cache", scripted(second)]] })());
  assert.equal(error, first);
  assert.deepEqual(reportOf(error).errors, [first, second]);
  assert.equal(reportOf(error).limit, "maxRetries");
});

test("an attempt that times out is aborted and retried", async () => {
  let signal;
  const hang = () => ((signal = currentSignal()), never());
  assert.equal(await resilient(scripted(hang, "late"), { timeout: 20 })(), "late");
  assert.ok(signal.reason instanceof TimeoutError);
  assert.ok((await caught(resilient(never, { timeout: 5, maxRetries: 0 })())) instanceof TimeoutError);
});

test("a hedge that wins aborts the attempt beside it", async () => {
  let signal;
  const hang = () => ((signal = currentSignal()), never());
  assert.equal(await resilient(scripted(hang, "second"), { hedgeAfter: 10 })(), "second");
  assert.ok(signal.aborted);
});

test("an abort ends a call at once, wherever it is", async () => {
  const stages = {
    attempt: (abort) => [() => (abort(), never()), {}],
    backoff: (abort) => [
      scripted(status(503)),
      { initialDelay: "20s", jitter: false, onRetry: () => setImmediate(abort) },
    ],
    hook: (abort) => [scripted(status(503)), { onRetry: () => (abort(), never()) }],
    handler: (abort) => [scripted(status(400)), { onFailure: () => (abort(), never()) }],
  };
  for (const [stage, make] of Object.entries(stages)) {
    const controller = new AbortController();
    const [tool, options] = make(() => controller.abort(stage));
    assert.equal(await caught(resilient(tool, options)({ signal: controller.signal })), stage);
  }
});

test("a signal may be given in any of its places, and one that has aborted sends nothing", async () => {
  const [tool, signal] = [scripted("ran"), AbortSignal.abort("stop")];
  const calls = [
    resilient(tool)("a", signal),
    resilient(tool)("a", { abortSignal: signal }),
    resilient(tool, { signal })(),
    resilient(tool, { signal: (job) => job.stop })({ stop: signal }),
  ];
  assert.deepEqual([await Promise.all(calls.map(caught)), tool.calls], [["stop", "stop", "stop", "stop"], []]);
});

test("many calls share one listener on a signal, and leave none", async () => {
  const [{ signal }, done] = [new AbortController(), latch()];
  const calls = Array.from(
    { length: 50 },
    resilient(() => done, { signal }),
  );
  assert.equal(getEventListeners(signal, "abort").length, 1);
  done.open();
  await Promise.all(calls);
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("a timeout closes the connection of a fetch that was given a signal", async (t) => {
  const closed = latch();
  const { url } = await serve(t, (response) => closed.open(once(response, "close")), { ok: true });
  const response = await resilient(fetch, { timeout: "1s" })(url, { signal: new AbortController().signal });
  assert.deepEqual(await response.json(), { ok: true });
  await closed;
});

test("an error response is retried, and the last is handed over unread", async (t) => {
  const { url, requests } = await serve(t, 503, (response) => json(response, 404, { missing: true }));
  const response = await resilient(fetch, QUICK)(url);
  assert.deepEqual([response.status, await response.json(), requests.length], [404, { missing: true }, 2]);
});

test("the function's own abort is no failure, whatever the rules say", async () => {
  const tool = scripted(new DOMException("stop", "AbortError"));
  const error = await caught(resilient(tool, { retryOn: () => true, onFailure: "message" })());
  assert.deepEqual([error.name, tool.calls.length], ["AbortError", 1]);
});

test("retryOn, classify and rules each make an unknown error worth retrying", async () => {
  class Busy extends Error {}
  for (const rule of [
    { retryOn: Busy },
    { retryOn: [RangeError, Busy] },
    { retryOn: (error) => error.message === "warming up" },
    { classify: () => ({ kind: "overloaded", waitHintMs: 1 }) },
    { rules: [{ phrase: "warming up", kind: "overloaded" }] },
  ]) {
    assert.equal(await resilient(scripted(new Busy("warming up"), "ready"), { ...QUICK, ...rule })(), "ready");
  }
});

test("a fault in a hook is thrown, and frees the call's place at the gate", async () => {
  const tool = resilient(scripted(reset(), "fine"), { maxInFlight: 1, classify: () => ({ kind: "busy" }) });
  assert.match((await caught(tool())).message, /`kind` must be/);
  assert.equal(await tool(), "fine");
});

test("repair gives the next attempt new arguments", async () => {
  const tool = scripted(status(400, { error: { code: "context_length_exceeded" } }), (text) => text);
  assert.equal(await resilient(tool, { repair: async (_, text) => [text.slice(0, 2)] })("long"), "lo");
});

test("onFailure may give a value, start again or give up", async () => {
  const failing = (onFailure, ...steps) => resilient(scripted(reset(), ...steps), { maxRetries: 0, onFailure })();
  assert.equal(await failing(() => null), null);
  assert.equal(await failing(async () => RETRY, "again"), "again");
  assert.equal((await caught(failing(() => GIVE_UP))).code, "ECONNRESET");
  assert.match(await failing("message"), /^Error: `tool` failed after 1 attempt.*unavailable for now/);
});

test("functions that name one gate share what they learn", async () => {
  const options = { gate: "search", maxRetries: 0, failureThreshold: 1, cooldown: "1m", whenOpen: "fail" };
  await undaunted.isolated(async () => {
    await caught(resilient(scripted(status(503)), options)());
    assert.ok((await caught(resilient(scripted("up"), options)())) instanceof Unavailable);
  });
  assert.equal(await resilient(scripted("up"), options)(), "up");
});

test("a call that has waited at a gate runs in its own async context", async () => {
  const user = new AsyncLocalStorage();
  const whose = resilient(() => new Promise((resolve) => setImmediate(resolve, user.getStore())), { maxInFlight: 1 });
  assert.deepEqual(await Promise.all(["ann", "bo", "cy"].map((name) => user.run(name, whose))), ["ann", "bo", "cy"]);
});

test("usage and prices give the report a cost", async () => {
  let report;
  const usage = ({ read, written }) => ({ inputTokens: read, outputTokens: written });
  const options = { usage, prices: { input: 3, output: 15 }, onReport: (each) => (report = each) };
  await resilient(() => ({ read: 2000, written: 100 }), options)();
  assert.deepEqual([report.usage.inputTokens, report.cost.toFixed(4)], [2000, "0.0075"]);

  const warning = nextWarning();
  assert.equal(await resilient(() => "no counts", options)(), "no counts");
  assert.match(await warning, /`usage` failed/);
});

test("setTesting skips waits, and the report counts them", async (t) => {
  undaunted.setTesting();
  t.after(() => undaunted.setTesting(false));
  const tool = resilient(scripted(status(503)), { initialDelay: "10m", maxDelay: "1h", maxWait: null, jitter: false });
  assert.ok(reportOf(await undaunted.isolated(() => caught(tool()))).waitedMs >= 70 * 60_000);
});

test("a mistaken option is an error at construction, which names it", () => {
  for (const [options, message] of [
    [{ maxRetrys: 1 }, /no option `maxRetrys`; did you mean `maxRetries`/],
    [{ max_retries: 1 }, /did you mean `maxRetries`/],
    [{ retries: 1 }, /did you mean `maxRetries`/],
    [{ constructor: 1 }, /no option `constructor`/],
    [{ maxRetries: -1 }, /`maxRetries`/],
    [{ maxRetries: NaN }, /`maxRetries` must be a finite number/],
    [{ maxRetries: 1, maxAttempts: 5 }, /maxAttempts/],
    [{ timeout: "soon" }, /`timeout`/],
    [{ timeout: -1 }, /`timeout` must be 0 or more/],
    [{ jitter: "lots" }, /`jitter`/],
    [{ on: { rate_limited: { initalDelay: 1 } } }, /did you mean `initialDelay`/],
    [{ fallbacks: () => 1 }, /`fallbacks` must be an array/],
    [{ policy: { maxRetries: 1 } }, /must be a Policy/],
    [{ key: "order", write: false }, /only for writes/],
    [{ write: true, keepFor: "long" }, /`keepFor`/],
    [{ usage: () => {}, prices: { input: 1, ouput: 2 } }, /did you mean `output`/],
    [{ store: "" }, /`store` must be/],
  ]) {
    assert.throws(() => resilient(never, options), message);
  }
  assert.throws(() => resilient({ maxRetries: 1 }), /must be a function/);
});

test("a policy gives its settings back in milliseconds", (t) => {
  const policy = Policy.model({ maxWait: "1h" }).replace({ timeout: null, on: { timeout: { initialDelay: 250 } } });
  assert.deepEqual(policy.settings, { maxWait: 3_600_000, timeout: null, on: { timeout: { initialDelay: 250 } } });
  assert.deepEqual([policy.effective.hedgeAfter, policy.delay(2)], ["auto", 2000]);

  process.env.CRAWL_RETRY_INITIAL_DELAY = "40";
  t.after(() => delete process.env.CRAWL_RETRY_INITIAL_DELAY);
  assert.equal(Policy.fromEnv("CRAWL").delay(0), 40);
});

test("a Request can be sent again, and its signal ends a wait", async (t) => {
  const [{ url, requests }, controller] = [await serve(t, 503, { ok: true }, 503), new AbortController()];
  const request = () => new Request(url, { method: "POST", body: "query", signal: controller.signal });
  assert.equal((await resilient(fetch, QUICK)(request())).status, 200);
  const waiting = resilient(fetch, { initialDelay: "5s", jitter: false, onRetry: () => controller.abort("stop") });
  assert.equal(await caught(waiting(request())), "stop");
  assert.deepEqual(
    requests.map(({ body }) => body),
    ["query", "query", "query"],
  );
});

test("an argument that throws at an unknown property is passed on", async () => {
  const strict = new Proxy({}, { get: (_, name) => assert.fail(`no setting ${String(name)}`) });
  assert.ok(await resilient((settings) => settings === strict)(strict));
});

test("a misspelt option of ToolCallError is not taken for leave to retry", () => {
  assert.throws(() => new ToolCallError("pay", "declined", { retriable: false }), /did you mean `retryable`/);
});
