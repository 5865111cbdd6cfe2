/** Lengths of time, as users give them and as Node's timers take them. */

import { native } from "./native.js";
import { shown } from "./options.js";

/** Milliseconds, or text with a unit such as "1.5s". */
export type Duration = number | string;

/** A century: as good as for ever, and within what the engine's clocks accept. */
export const FOR_EVER = 100 * 365 * 86_400_000;

/** A timer that is set for longer fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Reads the duration that was given for `name`. */
export function milliseconds(name: string, duration: unknown): number {
  if (typeof duration === "string") {
    try {
      return Math.min((native.seconds(duration) ?? Infinity) * 1000, FOR_EVER);
    } catch (cause) {
      throw new RangeError(`\`${name}\`: ${(cause as Error).message}`, { cause });
    }
  }
  if (typeof duration !== "number") {
    throw new TypeError(`\`${name}\` must be milliseconds, or text such as "1.5s", not ${shown(duration)}`);
  }
  if (!(duration >= 0)) throw new RangeError(`\`${name}\` must be 0 or more, not ${duration}`);
  return Math.min(duration, FOR_EVER);
}

/** The delay for a timer that is to fire after the engine's `seconds`, or as late as a timer can. */
export const timerDelay = (seconds: number | null) => Math.min(Math.ceil((seconds ?? Infinity) * 1000), LONGEST_TIMER);
