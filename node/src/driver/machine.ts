/** One call's state machine, which makes every decision, and the sleep between its steps. */

import { clearTimeout, setImmediate, setTimeout } from "node:timers";

import { timerDelay } from "../duration.js";
import type { Failure } from "../failure.js";
import { flushLog } from "../log.js";
import { native } from "../native.js";
import { fromEngine } from "../report.js";

/** The next thing to do, as the bridge's `Step`. Times are seconds from now. */
export type Step =
  | { step: "attempt"; target: number; number: number; key: string | null }
  | { step: "abandon"; number: number; timedOut: boolean; grace: number | null }
  | { step: "wait"; seconds: number }
  | { step: "retrying"; attempt: number; target: string; nextTarget: string; failure: Failure; wait: number }
  | { step: "repair" }
  | { step: "verify"; key: string | null; seconds: number | null }
  | { step: "finish"; winner: number | null };

const sleeping = new Map<number, Machine>();
let latestId = 0;

/** Those that sleep until the event loop's next turn. */
const fresh = new Set<Machine>();
let isTurnAwaited = false;

export const machines = new native.Machines((id) => sleeping.get(id)?.wake());

export class Machine {
  readonly id = (latestId = (latestId + 1) >>> 0);
  /** Whether `machines` has it. */
  isOpen = false;
  #timer: NodeJS.Timeout | undefined;
  #resume: (() => void) | undefined;

  poll(): Step {
    const step = machines.poll(this.id);
    if (typeof step === "number") return { step: "wait", seconds: step };
    flushLog();
    return fromEngine(step) as Step;
  }

  /** Sleeps until it is woken, or for `seconds`. */
  sleep(seconds: number, keepsProcessAlive: boolean): Promise<void> {
    sleeping.set(this.id, this);
    this.#timer = setTimeout(wake, timerDelay(seconds), this);
    if (!keepsProcessAlive) this.#timer.unref();
    return new Promise((resume) => (this.#resume = resume));
  }

  /** Sleeps until it is woken, or the event loop turns. An attempt that ends before then never costs a timer. */
  sleepBriefly(): Promise<void> {
    if (!isTurnAwaited) setImmediate(wakeFresh);
    isTurnAwaited = true;
    fresh.add(this);
    return new Promise((resume) => (this.#resume = resume));
  }

  wake(): void {
    if (this.#timer) {
      clearTimeout(this.#timer);
      sleeping.delete(this.id);
    } else {
      fresh.delete(this);
    }
    const resume = this.#resume;
    this.#timer = this.#resume = undefined;
    resume?.();
  }

  close(): void {
    if (this.isOpen) machines.close(this.id);
    this.isOpen = false;
  }
}

function wake(machine: Machine): void {
  machine.wake();
}

function wakeFresh(): void {
  isTurnAwaited = false;
  fresh.forEach(wake);
}
