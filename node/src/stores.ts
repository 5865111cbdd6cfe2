/** The stores that this thread has open. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";

import { flushLog } from "./log.js";
import { native, type NativeStore } from "./native.js";

const MEMORY = ":memory:";

const opened = new Map<string, NativeStore>();
const joined = new WeakMap<NativeStore, Promise<unknown> | null>();
const latestJobs = new WeakMap<NativeStore, Promise<unknown>>();
let standIn: NativeStore | undefined;

const isUrl = (location: string) => location.includes("://");

/** The store at a path, a URL or ":memory:", or else the user's own. Nothing is created or contacted yet. */
export function openStore(location: string | undefined): NativeStore {
  if (standIn) return standIn;
  const place = location === undefined ? undefined : resolved(location);
  const name = place ?? `default under ${process.env.XDG_STATE_HOME ?? ""} or ${homedir()}`;
  let store = opened.get(name);
  if (!store) {
    store = new native.Store(place);
    if (opened.size === 0) process.on("exit", flush);
    opened.set(name, store);
  }
  return store;
}

/** The store through which gates are shared with other processes, if `location` is such a one. */
export const fleetAt = (location: string | undefined) =>
  location !== undefined && isUrl(location) ? openStore(location) : undefined;

/** What a call must wait for before it uses a fleet's gates, if this thread has not used them yet. */
export function joining(fleet: NativeStore): Promise<unknown> | undefined {
  if (!joined.has(fleet)) {
    const done = fleet.joinFleet().then(() => joined.set(fleet, null));
    joined.set(fleet, done);
  }
  return joined.get(fleet) ?? undefined;
}

/**
 * Does a job once this store's earlier ones are done. Each holds a thread of Node's pool, which has four for all of the
 * process's files and DNS, and a store that does not answer would soon have them all.
 */
export function inTurn<Result>(
  location: string | undefined,
  job: (store: NativeStore) => Promise<Result>,
): Promise<Result> {
  const store = openStore(location);
  const start = () => job(store);
  const done = (latestJobs.get(store) ?? Promise.resolve()).then(start, start);
  latestJobs.set(store, done);
  return done;
}

/** The path that `location` names, if that is a file which does not exist. */
export function missingFile(location: string | undefined): string | undefined {
  if (standIn || location === undefined || location === MEMORY || isUrl(location)) return undefined;
  return existsSync(resolved(location)) ? undefined : resolved(location);
}

/** Has one store stand for every location, or with `undefined` stops that. Returns the one that did so before. */
export function replaceStores(store: NativeStore | undefined): NativeStore | undefined {
  const before = standIn;
  standIn = store;
  return before;
}

function resolved(location: string): string {
  if (location === MEMORY || isUrl(location)) return location;
  return resolve(location.replace(/^~(?=[\\/])/, homedir));
}

/** A late result or a cancellation is recorded in the background, and would be lost at exit. */
function flush(): void {
  for (const store of opened.values()) store.flush();
  flushLog();
}
