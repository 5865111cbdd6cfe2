/** A thrown value's classes, causes and properties, read without trusting any of them. */

import { isObject } from "../options.js";

// Stops a chain that leads back to itself.
const MOST_CAUSES = 32;

/** The first of these properties that is set. One that throws counts as unset. */
export function property(owner: unknown, ...names: PropertyKey[]): unknown {
  if (!isObject(owner)) return undefined;
  for (const name of names) {
    try {
      const value: unknown = Reflect.get(owner, name);
      if (value !== undefined && value !== null) return value;
    } catch {
      continue;
    }
  }
  return undefined;
}

/** The error, then what it wraps. The AI SDK has that as `lastError`, Stripe as `detail` and axios as `cause`. */
export function causes(error: unknown): object[] {
  const chain: object[] = [];
  for (let link = error; isObject(link) && chain.length < MOST_CAUSES;) {
    chain.push(link);
    link = property(link, "cause", "lastError", "detail");
  }
  return chain;
}

/** The errors that an `AggregateError` stands for. */
export function members(error: unknown): unknown[] {
  const errors = namesOf(error).includes("AggregateError") && property(error, "errors");
  return Array.isArray(errors) ? errors.slice(0, MOST_CAUSES) : [];
}

/** The error and all that led to it. */
export function antecedents(error: unknown): Set<object> {
  const found = new Set(causes(error));
  for (const link of found) for (const cause of members(link).flatMap(causes)) found.add(cause);
  return found;
}

/** Its `name`, and then those of its classes, most specific first. Libraries are known by these, so none is imported. */
export function namesOf(error: unknown): string[] {
  const names = [property(error, "name")];
  for (let link = error; isObject(link);) {
    link = Object.getPrototypeOf(link);
    names.push((property(link, "constructor") as { name?: unknown } | undefined)?.name);
  }
  return names.filter((name) => typeof name === "string");
}

export function messageOf(error: unknown): string {
  const message = property(error, "message");
  return typeof message === "string" ? message : "";
}
