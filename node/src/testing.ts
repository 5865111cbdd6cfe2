/** Switches for users' own tests. */

import { native } from "./native.js";
import { replaceStores } from "./stores.js";

let isTesting = false;

export const skipsWaits = () => isTesting;

/** Skips every backoff, hint and pause. Calls still decide and report as if the time had passed. */
export function setTesting(testing = true): void {
  isTesting = testing;
}

/**
 * Runs `test` with fresh gates, and an empty ledger in memory in place of every `store`.
 *
 * So an outage or a write in one test has no effect on the next. Two must not run at once.
 */
export async function isolated<T>(test: () => T): Promise<Awaited<T>> {
  const before = replaceStores(native.Store.empty());
  native.isolateGates(true);
  try {
    return await test();
  } finally {
    replaceStores(before);
    native.isolateGates(before !== undefined);
  }
}
