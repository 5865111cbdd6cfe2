/** How the calls of a `resilient` function become writes in the ledger. */

import { byName, digest, warnOfUnreadable } from "./driver/arguments.js";
import { Happened, type Verdict } from "./driver/hooks.js";
import type { Write } from "./driver/write.js";
import { type Duration, milliseconds } from "./duration.js";
import { warn } from "./log.js";
import { namer } from "./naming.js";
import type { Options } from "./resilient-options.js";
import { openStore } from "./stores.js";

/** The source of each function that the ledger knows by the function's own name. */
const sources = new Map<string, string>();

/** Reads how long the ledger is to hold and keep a write. */
export function lifetimes(options: { unknownHold?: Duration | undefined; keepFor?: Duration | undefined }) {
  const read = (name: "unknownHold" | "keepFor") =>
    options[name] === undefined ? undefined : milliseconds(name, options[name]);
  return { unknownHoldMs: read("unknownHold"), keepForMs: read("keepFor") };
}

/** Gives the write that a call with these arguments makes. */
export function writing(operation: string, primary: () => unknown, options: Options): (args: unknown[]) => Write {
  const { store, encode, decode, verify, labels = {} } = options;
  const [keyOf, scopeOf] = [namer("key", options.key), namer("scope", options.scope)];
  const common = { operation, store, encode, decode, ...lifetimes(options) };
  const home = options.name === undefined ? homeOf(primary) : "";
  openStore(store);

  return (args) => {
    const named = byName(args);
    const key = keyOf(args, named);
    if (key === "")
      throw new TypeError(`the key of \`${operation}\` is empty, which would make all such calls one write`);
    if (key === undefined) warnOfUnreadable(operation, named);
    return {
      ...common,
      arguments: named,
      key,
      // As the Python package joins them, so that one name, scope and key are one write in both.
      scope: `${home} ${scopeOf(args, named) ?? ""}`,
      verify: verify && (async () => withResult(await verify(...args))),
      labels: typeof labels === "function" ? labels(...args) : labels,
    };
  };
}

/** A function that returns nothing has all of its result in a plain yes. */
const withResult = (verdict: Verdict) => (verdict === true ? new Happened(undefined) : verdict);

/** Keeps two functions that were given no `name` from answering for each other, as far as that can be done. */
function homeOf(primary: () => unknown): string {
  const source = digest(String(primary));
  if (!primary.name) {
    warn("a write has no `name`, so the ledger knows it by its source, and an edit will let it run again");
    return source;
  }
  const earlier = sources.get(primary.name);
  sources.set(primary.name, source);
  // All bound functions have the same source.
  if (earlier && (earlier !== source || primary.name.startsWith("bound "))) {
    warn(`two writes are called \`${primary.name}\`, so the ledger takes them for one. Give each a \`name\``);
  }
  return "";
}
