/** Checks options as they are given, since JavaScript callers have no compiler to do it. */

import { inspect } from "node:util";

import { nearest, suggestion } from "./spelling.js";

/** What an option must be, in words and as a test. */
export type Shape = readonly [words: string, fits: (value: unknown) => boolean];

export type Shapes<Options> = Readonly<Record<keyof Options, Shape>>;

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (!isObject(value)) return false;
  // Not a comparison with `Object.prototype`, of which a test runner's sandbox has its own.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** For an option that whatever reads it will check. */
export const ANYTHING: Shape = ["anything", () => true];
export const BOOLEAN: Shape = ["true or false", (value) => typeof value === "boolean"];
export const FUNCTION: Shape = ["a function", (value) => typeof value === "function"];
export const OBJECT: Shape = ["an object", isPlainObject];
export const TEXT: Shape = ["a string that is not empty", (value) => typeof value === "string" && value !== ""];

export const either = (...shapes: Shape[]): Shape => [
  shapes.map(([words]) => words).join(", or "),
  (value) => shapes.some(([, fits]) => fits(value)),
];

export const oneOf = (...values: unknown[]): Shape => [
  values.map((value) => JSON.stringify(value)).join(" or "),
  (value) => values.includes(value),
];

export const listOf = ([words, fits]: Shape): Shape => [
  `an array whose items are each ${words}`,
  (value) => Array.isArray(value) && value.every(fits),
];

export const recordOf = ([words, fits]: Shape): Shape => [
  `an object whose values are each ${words}`,
  (value) => isPlainObject(value) && Object.values(value).every(fits),
];

// What other retry libraries call our settings. By spelling alone, most are nearest to the wrong one.
const ELSEWHERE: Record<string, string[]> = {
  initialDelay: ["baseDelay", "delay", "minDelay", "minTimeout", "retryDelay", "startingDelay", "initialDelayMs"],
  maxDelay: ["maxTimeout", "maxBackoff"],
  backoffFactor: ["factor", "exponent", "multiplier", "timeMultiple"],
  maxRetries: ["retries"],
  maxAttempts: ["attempts", "numOfAttempts", "tries"],
  deadline: ["maxRetryTime", "totalTimeout"],
  retryOn: ["shouldRetry", "retryIf", "isRetryable"],
  onRetry: ["onFailedAttempt"],
};

/** Throws for an option that is unknown or misshapen. One that is `undefined` counts as left out. */
export function checkOptions(owner: string, options: unknown, shapes: Readonly<Record<string, Shape>>): void {
  if (!isPlainObject(options)) throw new TypeError(`${owner} takes an object of options, not ${shown(options)}`);
  const known = Object.keys(shapes);
  for (const [name, value] of Object.entries(options)) {
    const shape = Object.hasOwn(shapes, name) ? shapes[name] : undefined;
    if (!shape) {
      const meant = known.find((ours) => ELSEWHERE[ours]?.includes(name)) ?? nearest(name, known);
      throw new TypeError(`${owner} has no option \`${name}\`${suggestion(meant)}`);
    }
    if (value !== undefined) check(name, value, shape);
  }
}

export function check(name: string, value: unknown, [words, fits]: Shape): void {
  if (!fits(value)) throw new TypeError(`\`${name}\` must be ${words}, not ${shown(value)}`);
}

/** A value for an error's message. An object's contents are left out, since they may hold a key. */
export const shown = (value: unknown) => inspect(value, { depth: -1, maxStringLength: 40 });

/** Those of the options that `shapes` names. */
export function pick<Options>(options: object, shapes: Shapes<Options>): Options {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(shapes, name))) as Options;
}
