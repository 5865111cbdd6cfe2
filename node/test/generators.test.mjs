import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { resilient, TimeoutError } from "undaunted";

import { caught, collect, never, QUICK, reset } from "./support.mjs";

/** Each attempt follows the next script, whose errors are thrown and whose promises are waited for. */
function streaming(...scripts) {
  async function* stream() {
    try {
      for (const step of scripts[stream.opened++]) {
        if (step instanceof Error) throw step;
        yield step;
      }
    } finally {
      stream.closed++;
    }
  }
  return Object.assign(stream, { opened: 0, closed: 0 });
}

test("a generator is retried until its first item, and never after", async () => {
  const [source, seen] = [streaming([reset()], ["a", reset()], ["b"]), []];
  const read = async () => {
    for await (const item of resilient(source, QUICK)()) seen.push(item);
  };
  assert.deepEqual([(await caught(read())).code, seen, source.opened], ["ECONNRESET", ["a"], 2]);
});

test("it starts when it is first read, gets what is sent, and gives what it returns", async () => {
  let hasStarted = false;
  const items = resilient(async function* () {
    hasStarted = true;
    return yield "question";
  })();
  assert.equal(hasStarted, false);
  assert.deepEqual(await items.next(), { value: "question", done: false });
  assert.deepEqual(await items.next("answer"), { value: "answer", done: true });
});

test("a consumer's break closes it, and frees its place at the gate", async () => {
  const source = streaming(["a", "b"], ["c"]);
  const stream = resilient(source, { maxInFlight: 1 });
  for await (const item of stream()) if (item === "a") break;
  assert.equal(source.closed, 1);
  assert.deepEqual(await collect(stream()), ["c"]);
});

test("the source's silence is timed, but not the consumer's", async () => {
  const items = resilient(streaming(["a", "b", never()]), { idleTimeout: 300 })();
  await items.next();
  await sleep(400);
  assert.equal((await items.next()).value, "b");
  assert.ok((await caught(items.next())) instanceof TimeoutError);
});

test("a plain fallback's result is the one item", async () => {
  const stream = resilient(streaming([reset()]), { maxRetries: 0, fallbacks: [async () => "cached"] });
  assert.deepEqual(await collect(stream()), ["cached"]);
});

test("a plain function that returns a generator gives one", async () => {
  const source = streaming([reset()], ["a", "b"]);
  assert.deepEqual(await collect(resilient(() => source(), QUICK)()), ["a", "b"]);
});

test("a generator cannot be a write", () => {
  assert.throws(() => resilient(streaming(), { write: true }), /cannot be a write/);
});

test("an error in its clean-up reaches the consumer that stopped it", async () => {
  const failure = new Error("could not close");
  const items = resilient(async function* () {
    try {
      yield "first";
    } finally {
      await Promise.reject(failure);
    }
  })();
  await items.next();
  assert.equal(await caught(items.return()), failure);
});
