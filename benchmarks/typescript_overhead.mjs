// What a successful call costs under `resilient`, as a multiple of what it costs under cockatiel's retry, breaker and
// timeout.
//
// Usage: node benchmarks/typescript_overhead.mjs, after `npm ci && npm run build` in node/.
// Exits with 1 if a target is missed.

import { createRequire } from "node:module";
import { setImmediate as nextTurn } from "node:timers/promises";

const require = createRequire(new URL("../node/", import.meta.url));
const cockatiel = require("cockatiel");
const { resilient } = require("undaunted");

const ROUNDS = 21;
const CALLS = 2000;
const TIMEOUT = 10_000;
const TARGET = 2;

// The cooperative timeout is the cheaper of cockatiel's two.
const policy = cockatiel.wrap(
  cockatiel.retry(cockatiel.handleAll, { maxAttempts: 3, backoff: new cockatiel.ExponentialBackoff() }),
  cockatiel.circuitBreaker(cockatiel.handleAll, { halfOpenAfter: 2000, breaker: new cockatiel.ConsecutiveBreaker(10) }),
  cockatiel.timeout(TIMEOUT, { strategy: cockatiel.TimeoutStrategy.Cooperative, abortOnReturn: false }),
);

const WORK = {
  "returns at once": async (number) => number,
  "waits for the event loop": (number) => nextTurn(number),
};

/** In microseconds. */
async function costOf(call) {
  const started = performance.now();
  for (let number = 0; number < CALLS; number++) await call(number);
  // Whatever was put off until the loop's next turn is part of the cost.
  await nextTurn();
  return ((performance.now() - started) * 1000) / CALLS;
}

const median = (costs) => costs.toSorted((first, second) => first - second)[costs.length >> 1];

const row = (label, ...cells) => console.log(label.padEnd(26) + cells.map((cell) => `${cell}`.padStart(12)).join(""));

console.log(`Node ${process.version}; median of ${ROUNDS} rounds of ${CALLS} calls`);
row("A function that", "undaunted", "cockatiel", "ratio", "target");
for (const [label, work] of Object.entries(WORK)) {
  const calls = [resilient(work, { timeout: TIMEOUT }), (number) => policy.execute(() => work(number))];
  const costs = [[], []];
  // In turns, so that a busy moment slows both.
  for (let round = 0; round < 2 * ROUNDS; round++) costs[round % 2].push(await costOf(calls[round % 2]));
  const [ours, theirs] = costs.map(median);
  row(label, `${ours.toFixed(2)} µs`, `${theirs.toFixed(2)} µs`, (ours / theirs).toFixed(2), TARGET);
  if (ours / theirs > TARGET) process.exitCode = 1;
}
