import assert from "node:assert/strict";
import { test } from "node:test";

import * as undaunted from "undaunted";
import { currentKey, currentSignal, Happened, OutcomeUnknown, pending, reconcile, resilient, resolve } from "undaunted";

import { caught, latch, newStore, nextWarning, QUICK, reset, scripted, status } from "./support.mjs";

const ORDER = { order: 42, cents: 1999 };

function write(tool, options) {
  const store = options?.store ?? newStore();
  return Object.assign(resilient(tool, { name: "charge", write: true, store, ...QUICK, ...options }), { store });
}

test("a lost reply is unknown, is not sent again, and waits for a person", async () => {
  const [lost, fallback] = [reset(), scripted("twice")];
  const bank = scripted(lost, "twice");
  const charge = write(bank, { key: "order-{order}", fallbacks: [fallback], labels: ({ order }) => ({ order }) });
  const [error, { store }] = [await caught(charge(ORDER)), charge];
  assert.ok(error instanceof OutcomeUnknown && (await caught(charge(ORDER))) instanceof OutcomeUnknown);
  assert.deepEqual([error.cause, error.key], [lost, "order-42"]);
  assert.doesNotMatch(undaunted.forModel(error), /undaunted resolve/);

  const [listed] = await pending({ store });
  assert.deepEqual([listed.id, listed.arguments, listed.labels], [error.writeId, ORDER, { order: "42" }]);
  await resolve(listed.id, { happened: true, result: { receipt: 7 }, store });
  assert.deepEqual([await charge(ORDER), bank.calls.length, fallback.calls.length], [{ receipt: 7 }, 1, 0]);

  await assert.rejects(resolve(listed.id, { happened: false, store }), undaunted.AlreadySettled);
  await assert.rejects(resolve("nobody", { happened: false, store }), undaunted.NoSuchWrite);
  await undaunted.reopen(listed.id, { store });
  await resolve(listed.id, { happened: false, store });
  assert.equal(await charge(ORDER), "twice");
});

test("verify is asked with the call's arguments and key", async () => {
  const verify = ({ cents }) => new Happened([currentKey(), cents]);
  assert.deepEqual(await write(scripted(reset()), { key: "order", verify })(ORDER), ["42", 1999]);
  assert.equal(await write(scripted(reset(), "resent"), { verify: async () => false })(ORDER), "resent");
  assert.ok((await caught(write(scripted(reset()), { verify: scripted(reset()) })(ORDER))) instanceof OutcomeUnknown);
  await assert.rejects(write(scripted(reset()), { verify: () => [] })(ORDER), /`verify` must return/);
});

test("a key names one write within its scope, whatever signal comes with it", async () => {
  const bank = scripted(1, 2, 3);
  const charge = write(bank, { key: (order) => order.order, scope: "user" });
  const [ann, bo] = ["ann", "bo"].map((user) => ({ ...ORDER, user }));
  const results = await Promise.all([charge(ann), charge(ann, { signal: new AbortController().signal })]);
  assert.deepEqual([...results, await charge(bo)], [1, 1, 2]);
  await assert.rejects(charge({ ...ann, cents: 1 }), undaunted.KeyConflict);
});

test("a key that would make all calls one write is refused, and nothing runs", async () => {
  const bank = scripted("paid");
  for (const key of ["order-{id}", "orderId", () => "", (order) => order, async () => "k"]) {
    await assert.rejects(write(bank, { key })(ORDER), TypeError);
  }
  assert.equal(bank.calls.length, 0);
});

test("a repeat gets a result or an error that JSON cannot hold", async () => {
  for (const result of [undefined, null, new Date(0), 10n, "\ud800", "undefined", { kept: [1] }]) {
    const charge = write(scripted(result, "twice"), {
      key: "order",
      store: ":memory:",
      scope: `s ${String(result)} ${typeof result}`,
    });
    assert.deepEqual([await charge(ORDER), await charge(ORDER)], [result, result]);
  }
  const declined = status(400, { error: { param: "cents" } });
  const charge = write(scripted(declined, "twice"), { key: "order" });
  assert.deepEqual([await caught(charge(ORDER)), await caught(charge(ORDER))], [declined, declined]);
});

test("arguments that JSON cannot hold still tell writes apart", async () => {
  const cycle = { name: "loop" };
  cycle.self = cycle;
  class Cart {
    constructor(items) {
      this.items = items;
    }
  }
  const values = [1n, 2n, new Date(1), new Date(2), new Set([1]), new Set([2]), new Map([[1, 2]]), cycle, "\udc00"];
  values.push(Buffer.from("a"), Buffer.from("b"), new Cart([1]), new Cart([2]), new URLSearchParams("a=1"), NaN, null);
  const bank = scripted(reset());
  const charge = write(bank, { store: ":memory:", gate: false });
  for (const value of [...values, ...values]) await assert.rejects(charge("to", value), OutcomeUnknown);
  assert.equal(bank.calls.length, values.length);
});

test("an error of the tool's own keeps its class, and leaves the write in doubt", async () => {
  const charge = write(scripted(new RangeError("oops")));
  const error = await caught(charge(ORDER));
  assert.ok(error instanceof RangeError && undaunted.isInDoubt(error));
  assert.equal((await pending({ store: charge.store })).length, 1);
});

test("a write is sent again if it vouches for itself, or its receiver drops repeats", async () => {
  assert.equal(await write(scripted(new undaunted.NotApplied("busy", { cause: status(503) }), "paid"))(), "paid");
  const keys = [];
  const bank = () => (keys.push(currentKey()) < 2 ? Promise.reject(reset()) : "paid");
  assert.equal(await write(bank, { deduplicated: true })(), "paid");
  assert.ok(keys[0] && keys[0] === keys[1]);
});

test("a write whose caller has left goes on, and a repeat gets its result", async () => {
  const [started, answered, controller] = [latch(), latch(), new AbortController()];
  const bank = scripted(() => (started.open(currentSignal()), answered), "twice");
  const charge = write(bank);
  const first = caught(charge(ORDER, controller.signal));
  const signal = await started;
  controller.abort("gone");
  assert.deepEqual([await first, signal.aborted], ["gone", false]);
  const repeat = charge(ORDER);
  answered.open("paid");
  assert.equal(await repeat, "paid");
});

test("a call around a write in doubt is not retried, whatever its rules say", async () => {
  const bank = scripted(reset());
  const charge = write(bank, { unknownHold: 0 });
  const checkout = () => charge(ORDER).catch((cause) => Promise.reject(new Error("checkout failed", { cause })));
  const error = await caught(resilient(checkout, { ...QUICK, retryOn: () => true, fallbacks: [checkout] })());
  assert.deepEqual([undaunted.reportOf(error).outcome, bank.calls.length], ["unknown", 1]);
  assert.match(undaunted.forModel(error), /outcome unknown/);
});

test("nor is one that times out while its write is running", async () => {
  const answered = latch();
  const charge = write(() => answered);
  const checkout = scripted(() => charge(ORDER));
  const error = await caught(resilient(checkout, { timeout: 30 })());
  assert.deepEqual([undaunted.reportOf(error).outcome, checkout.calls.length], ["unknown", 1]);
  answered.open();
});

test("an attempt that has been replaced cannot go on to make a write", async () => {
  const [bank, resumed, stale] = [scripted("paid"), latch(), latch()];
  const charge = write(bank, { store: ":memory:" });
  const slow = () => resumed.then(() => stale.open(caught(charge(ORDER)))).then(() => stale);
  assert.equal(
    await resilient(
      scripted(slow, () => charge(ORDER)),
      { timeout: "1s" },
    )(),
    "paid",
  );
  resumed.open();
  assert.deepEqual([(await stale).name, bank.calls.length], ["TimeoutError", 1]);
});

test("a write inside a write is one entry in doubt", async () => {
  const inner = write(scripted(reset()));
  await caught(write(() => inner(ORDER), { name: "checkout", store: inner.store })());
  const listed = await pending({ store: inner.store });
  assert.deepEqual(
    listed.map(({ operation, includes }) => [operation, includes[0].operation]),
    [["checkout", "charge"]],
  );
});

test("onFailure can settle a write as having happened", async () => {
  const charge = write(scripted(reset(), "twice"), { key: "order", onFailure: () => new Happened("seen") });
  assert.deepEqual(
    [await charge(ORDER), await pending({ store: charge.store }), await charge(ORDER)],
    ["seen", [], "seen"],
  );
});

test("reconcile settles what it can, and never guesses at an argument that was withheld", async () => {
  const store = newStore();
  const [charge, refund] = ["charge", "refund"].map((name) => write(scripted(reset()), { name, store }));
  for (const call of [() => charge({ order: 1 }), () => charge({ order: 2 }), () => refund(3, 500)])
    await caught(call());
  await caught(charge({ order: 4, token: "secret" }));
  await caught(refund(5, new Date()));
  const checks = {
    charge: ({ order, token }) => (token === undefined && order === 1 ? new Happened("found") : false),
    refund: async (order, cents) => order === 3 && cents === 500,
  };
  assert.equal((await reconcile(checks, { store, olderThan: "1h" })).pending.length, 5);
  const done = await reconcile(checks, { store });
  assert.deepEqual([done.happened.length, done.notHappened.length, done.pending.length], [2, 1, 2]);
  assert.equal((await reconcile(({ operation }) => operation === "charge", { store })).pending.length, 0);
});

test("reconcile does not clear a write that lands while it is being checked", async () => {
  const landed = latch();
  const charge = write(() => landed.then(() => Promise.reject(reset())), { key: "order", timeout: 20 });
  const { store } = charge;
  await caught(charge(ORDER));
  const stale = async () => {
    landed.open();
    while ((await pending({ store }))[0].stillRunning);
    return false;
  };
  const done = await reconcile(stale, { store });
  assert.deepEqual([done.notHappened.length, done.pending.length], [0, 1]);
});

test("two writes with no name do not answer for each other", async () => {
  const [options, warning] = [{ key: "order", store: newStore() }, nextWarning()];
  const [charge, refund] = [resilient(async () => "charged", options), resilient(async () => "refunded", options)];
  assert.deepEqual([await charge(ORDER), await refund(ORDER)], ["charged", "refunded"]);
  assert.match(await warning, /no `name`/);
});

test("a sync write that overruns its timeout still gives its result", async () => {
  const slow = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
  assert.equal(await write(slow, { timeout: 5 })(), "timed-out");
});

test("a write that cannot be recorded is not sent", async () => {
  const bank = scripted("paid");
  await assert.rejects(write(bank, { store: `${process.execPath}/ledger.db` })(), undaunted.WriteRefused);
  assert.equal(bank.calls.length, 0);
});

test("arguments with no public fields still tell writes apart", async () => {
  class Money {
    #cents;
    constructor(cents) {
      this.#cents = cents;
    }
    get cents() {
      return this.#cents;
    }
  }
  const values = (n) => [
    new Money(n),
    new RegExp(`${n}`),
    new Error(`${n}`),
    new Request(`http://127.0.0.1/${n}`),
    { file: new Blob(["x".repeat(n)]) },
    { toolCallId: "call", output: n },
  ];
  const bank = scripted(reset());
  const charge = write(bank, { name: "private", store: ":memory:", gate: false });
  for (const value of [1, 2, 1, 2].flatMap(values)) await assert.rejects(charge("to", value), OutcomeUnknown);
  assert.equal(bank.calls.length, 2 * values(1).length);
});

test("what an SDK passes after a tool's input is no part of a write", async () => {
  const bank = scripted(reset());
  const charge = write(bank);
  for (const context of [{ toolCallId: "1", messages: [] }, { toolCallId: "2", writer() {} }, { toolUse: { id: 3 } }])
    await assert.rejects(charge(ORDER, context), OutcomeUnknown);
  assert.equal(bank.calls.length, 1);
});

test("an argument that cannot be read draws a warning, unless the write has a key", async () => {
  const warning = nextWarning();
  await write(scripted("sent"), { name: "keyed", key: () => "k" })({ file: new Blob(["a"]) });
  await write(scripted("sent"), { name: "upload" })({ file: new Blob(["a"]) });
  assert.match(await warning, /`file` of `upload` cannot be read/);
});

test("what verify threw is told to the operator, and not to the model", async () => {
  const error = await caught(write(scripted(reset()), { verify: () => Happened("paid") })(ORDER));
  assert.match(error.message, /`verify` could not tell, because it threw TypeError: .*'new'/);
  assert.doesNotMatch(undaunted.forModel(error), /TypeError/);
});
