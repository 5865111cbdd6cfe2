/** A caller's `AbortSignal`: finding it among a call's arguments, and listening to it. */

import { property } from "./classify/lineage.js";
import { isObject, isPlainObject } from "./options.js";

const FIELDS = ["signal", "abortSignal"] as const;

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls `listener` at the abort, until the returned function is called. Node warns if a signal gets many of its own. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const ours = listeners.get(signal) ?? new Set();
  if (ours.size === 0) signal.addEventListener("abort", tellListeners);
  listeners.set(signal, ours.add(listener));
  return () => {
    if (ours.delete(listener) && ours.size === 0) signal.removeEventListener("abort", tellListeners);
  };
}

function tellListeners(this: AbortSignal): void {
  for (const listener of listeners.get(this) ?? []) listener();
}

/** The signal that is the last argument, or is its `signal` or `abortSignal`. */
export function signalIn(args: readonly unknown[]): AbortSignal | undefined {
  const last = args.at(-1);
  if (!isObject(last)) return undefined;
  if (last instanceof AbortSignal) return last;
  const field = fieldOf(last);
  return field && (last[field] as AbortSignal);
}

/** The arguments, with `signal` in place of the one that `signalIn` finds. */
export function withSignal(args: readonly unknown[], signal: AbortSignal): unknown[] {
  const last = args.at(-1) as Record<string, unknown>;
  const field = fieldOf(last);
  return args.with(-1, field ? { ...last, [field]: signal } : signal);
}

function fieldOf(options: Record<string, unknown>) {
  return isPlainObject(options) ? FIELDS.find((field) => property(options, field) instanceof AbortSignal) : undefined;
}
