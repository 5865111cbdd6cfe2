/** Running the user's `verify` over the writes in doubt, as a nightly job does. */

import type { Happened, Verdict } from "./driver/hooks.js";
import { askVerify } from "./driver/verify.js";
import { type Duration, milliseconds } from "./duration.js";
import { CannotSettle } from "./errors.js";
import { ANYTHING, check, checkOptions, either, FUNCTION, recordOf, TEXT } from "./options.js";
import { pending, type PendingWrite, resolve, type StoreOptions } from "./pending.js";

type Check<Args extends unknown[]> = (...args: Args) => Verdict | PromiseLike<Verdict>;

/** By a write's name, the `verify` that `resilient` would be given for it; or one function for every write. */
export type Checks = Readonly<Record<string, Check<never>>> | Check<[write: PendingWrite]>;

export interface ReconcileOptions extends StoreOptions {
  /** Writes that began more recently are left alone, since their requests may still be on the way. */
  olderThan?: Duration | undefined;
  by?: string | undefined;
}

/** The writes that were settled each way, and those that are `pending` still, for a person. */
export interface Reconciliation {
  happened: PendingWrite[];
  notHappened: PendingWrite[];
  pending: PendingWrite[];
}

/**
 * Asks about each write in doubt, and records what is found.
 *
 * A check that throws, or that needs an argument which the ledger has not kept, cannot tell.
 */
export async function reconcile(checks: Checks, options: ReconcileOptions = {}): Promise<Reconciliation> {
  check("checks", checks, either(FUNCTION, recordOf(FUNCTION)));
  checkOptions("`reconcile`", options, { store: TEXT, olderThan: ANYTHING, by: TEXT });
  const { store, olderThan, by = "reconcile" } = options;
  const latest = olderThan ? Date.now() - milliseconds("olderThan", olderThan) : Infinity;
  const done: Reconciliation = { happened: [], notHappened: [], pending: await pending({ store }) };

  for (const write of done.pending) {
    for (const part of [write, ...write.includes]) {
      const verdict = part.startedAt.getTime() <= latest ? await ask(checks, part) : undefined;
      // A write that was running may have landed since it was checked, so only a yes can be believed.
      if (verdict === undefined || (verdict === false && write.stillRunning)) continue;
      try {
        const finding =
          typeof verdict === "boolean" ? { happened: verdict } : { happened: true, result: verdict.result };
        (verdict ? done.happened : done.notHappened).push(await resolve(part.id, { ...finding, by, store }));
      } catch (error) {
        // A person may have got there first, or it may still be running.
        if (!(error instanceof CannotSettle)) throw error;
      }
      break;
    }
  }
  return done.pending.length > 0 ? { ...done, pending: await pending({ store }) } : done;
}

async function ask(checks: Checks, write: PendingWrite): Promise<Happened | boolean | undefined> {
  const { operation, key } = write;
  if (typeof checks === "function") return askVerify(operation, () => checks(write), key);
  const verify = Object.hasOwn(checks, operation) ? (checks[operation] as Check<unknown[]>) : undefined;
  return verify && askVerify(operation, () => verify(...argumentsFor(verify, write)), key);
}

/** The write's arguments, as they were passed. A check that did without a missing one could find the wrong answer. */
function argumentsFor(verify: Check<unknown[]>, { arguments: kept, withheld }: PendingWrite): unknown[] {
  const refuse = (name: string): never => {
    throw new Error(`the ledger has not kept the argument \`${name}\`, so only \`currentKey()\` can check this write`);
  };
  if (!kept) return verify.length > 0 ? refuse("0") : [];
  const names = [...Object.keys(kept), ...withheld];
  if (names.length > 0 && names.every((name) => /^\d{1,2}$/.test(name))) {
    // One that takes `...args` has a length of 0 too, so only an explicit list can do without the last few.
    const needed = withheld.find((name) => Number(name) < verify.length || verify.length === 0);
    if (needed !== undefined && !/^[^(]*\(\s*\)/.test(String(verify))) refuse(needed);
    return Object.assign([], kept);
  }
  const guards = withheld.map((name) => [name, { enumerable: true, get: () => refuse(name) }] as const);
  return [Object.defineProperties({ ...kept }, Object.fromEntries(guards))];
}
