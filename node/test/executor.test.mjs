import assert from "node:assert/strict";
import { test } from "node:test";

import { resilient, ResilientToolExecutor, ToolCallError } from "undaunted";

import { caught, never, reset, scripted, status } from "./support.mjs";

const executor = new ResilientToolExecutor({ maxRetries: 1, baseDelay: 1 });

test("attempts and errors are counted over a tool and its fallbacks", async () => {
  const search = scripted(new ToolCallError("search", "index is rebuilding"));
  const { totalLatencyMs, ...result } = await executor.execute(
    ["search", search],
    [["cache", (q) => `old ${q}`]],
    "rust",
  );
  const errors = ["search: index is rebuilding", "search: index is rebuilding"];
  assert.deepEqual(result, { success: true, toolUsed: "cache", result: "old rust", attempts: 3, errors });
  assert.ok(totalLatencyMs >= 1);
});

test("a failure that is not worth retrying moves on, and the last is reported", async () => {
  const tools = [status(401), new ToolCallError("b", "no", false), new TypeError("bug")].map((error, index) => [
    `t${index}`,
    scripted(error),
  ]);
  const { success, toolUsed, attempts, errors } = await executor.execute(tools[0], tools.slice(1));
  assert.deepEqual([success, toolUsed, attempts], [false, null, 3]);
  assert.deepEqual(errors, ["t0: Error: refused", "t1: no", "t2: TypeError: bug"]);
});

test("a timeout is retried, and isRetryable decides the rest", async () => {
  const hasty = new ResilientToolExecutor({
    timeout: 20,
    baseDelay: 1,
    isRetryable: (error) => error instanceof RangeError,
  });
  const { attempts, errors } = await hasty.execute([
    "tool",
    scripted(never, new RangeError("again"), reset(), "unused"),
  ]);
  assert.deepEqual([attempts, errors[0]], [3, "tool: TimeoutError: tool timed out after 20 ms"]);
});

test("it stops at a write in doubt, and at an abort", async () => {
  const [charge, other] = [resilient(scripted(reset()), { write: true, store: ":memory:" }), scripted("twice")];
  assert.deepEqual([(await executor.execute(charge, [other])).success, other.calls], [false, []]);
  assert.equal(await caught(executor.execute(other, [], AbortSignal.abort("stop"))), "stop");
});

test("its options are checked at construction", () => {
  assert.throws(() => new ResilientToolExecutor({ base_delay: 1 }), /did you mean `baseDelay`/);
  assert.throws(() => new ResilientToolExecutor({ maxRetries: -1 }), /maxRetries/);
  assert.deepEqual(
    { ...new ResilientToolExecutor() },
    { maxRetries: 3, baseDelay: 500, maxDelay: 8000, timeout: 10_000, isRetryable: undefined },
  );
});
