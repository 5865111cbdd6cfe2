/** The SDK begins a step's tools in the model's order. A write has to be recorded first, and must not be overtaken. */

import type { Turn } from "../driver/hooks.js";

/** By a step's history, which all its calls are given: the turn of the latest, until that has passed. */
const latest = new WeakMap<object, Promise<void>>();

export function takeTurn(history: object): Turn {
  const after = latest.get(history);
  let end: () => void;
  const turn = new Promise<void>((resolve) => (end = resolve));
  latest.set(history, turn);
  return {
    after,
    pass() {
      if (latest.get(history) === turn) latest.delete(history);
      end();
    },
  };
}
