/** The writes in doubt, and settling one. */

import { AlreadySettled, CannotSettle, NoSuchWrite } from "./errors.js";
import { warn } from "./log.js";
import { toJson } from "./native.js";
import { ANYTHING, BOOLEAN, check, checkOptions, TEXT } from "./options.js";
import { inTurn, missingFile } from "./stores.js";

/** A write that may or may not have taken effect. */
export interface PendingWrite {
  id: string;
  operation: string;
  key: string;
  /** An excerpt of its arguments, to read. */
  summary: string;
  labels: Record<string, string>;
  startedAt: Date;
  stillRunning: boolean;
  /** Those that the ledger can give back exactly: a lone object's fields, or else "0", "1" and so on. */
  arguments: Record<string, unknown> | undefined;
  /** The names of its other arguments. */
  withheld: string[];
  /** The writes made inside it that are in doubt too, which are settled with it. */
  includes: PendingWrite[];
}

export interface StoreOptions {
  /** A SQLite path, a `redis://` URL or ":memory:". By default, a file in the user's state directory. */
  store?: string | undefined;
}

export interface ReopenOptions extends StoreOptions {
  /** For the history. */
  note?: string | undefined;
  /** For the history. By default, this process's user. */
  by?: string | undefined;
}

export interface ResolveOptions extends ReopenOptions {
  happened: boolean;
  /** What a repeat is to get. It is stored as JSON. */
  result?: unknown;
}

interface Settlement extends Omit<ReopenOptions, "store"> {
  id: string;
  happened: boolean | null;
  result?: string | undefined;
}

interface Fields extends Pick<PendingWrite, "id" | "operation" | "key" | "summary" | "labels"> {
  started_at_ms: number;
  still_running: boolean;
  arguments: { values: Record<string, unknown>; withheld: string[] } | null;
  includes: Fields[];
}

const REOPEN = { store: TEXT, note: TEXT, by: TEXT };

const ERRORS: Record<string, new (message: string) => Error> = {
  no_such_write: NoSuchWrite,
  already_settled: AlreadySettled,
  unusable: Error,
};

/** The writes whose outcome is unknown, oldest first. */
export async function pending(options: StoreOptions = {}): Promise<PendingWrite[]> {
  checkOptions("`pending`", options, { store: TEXT });
  const path = missingFile(options.store);
  if (path === undefined)
    return (valueIn(await inTurn(options.store, (opened) => opened.pending())) as Fields[]).map(read);
  // A mistyped path must not pass for a ledger with nothing in it.
  warn(`there is no ledger at ${path}: nothing has been written to it, or it is mistyped`);
  return [];
}

/**
 * Records whether a write in doubt happened. If it did, a repeat gets `result`; if not, a repeat runs.
 *
 * Throws `AlreadySettled`, `NoSuchWrite`, or `CannotSettle` for a write that is still running and so may happen yet.
 */
export async function resolve(id: string, options: ResolveOptions): Promise<PendingWrite> {
  checkOptions("`resolve`", options, { ...REOPEN, happened: BOOLEAN, result: ANYTHING });
  const { store, result, ...finding } = options;
  check("happened", finding.happened, BOOLEAN);
  if (result !== undefined && !finding.happened) throw new TypeError("a write that did not happen has no `result`");
  return settle(store, { id, ...finding, result: JSON.stringify(result) });
}

/** Withdraws a mistaken settlement, so that the write is in doubt again. Throws `CannotSettle` if it cannot be. */
export async function reopen(id: string, options: ReopenOptions = {}): Promise<PendingWrite> {
  checkOptions("`reopen`", options, REOPEN);
  const { store, ...attribution } = options;
  return settle(store, { id, happened: null, ...attribution });
}

export async function settle(store: string | undefined, settlement: Settlement): Promise<PendingWrite> {
  check("id", settlement.id, TEXT);
  const path = missingFile(store);
  if (path !== undefined) throw new NoSuchWrite(`there is no ledger at ${path}`);
  return read(valueIn(await inTurn(store, (opened) => opened.settle(toJson(settlement)))) as Fields);
}

function valueIn(json: string): unknown {
  const answer = JSON.parse(json) as { value: unknown } | { reason: string; message: string };
  if ("reason" in answer) throw new (ERRORS[answer.reason] ?? CannotSettle)(answer.message);
  return answer.value;
}

function read({ id, operation, key, summary, labels, ...rest }: Fields): PendingWrite {
  return {
    id,
    operation,
    key,
    summary,
    labels,
    startedAt: new Date(rest.started_at_ms),
    stillRunning: rest.still_running,
    arguments: rest.arguments?.values,
    withheld: rest.arguments?.withheld ?? [],
    includes: rest.includes.map(read),
  };
}
