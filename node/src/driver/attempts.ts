/** A call's attempts: starting and abandoning them when the machine says, and telling it how they end. */

import { clearTimeout, setTimeout } from "node:timers";

import { isCancellation } from "../classify/index.js";
import { ErrorResponse, isResponse, readBody } from "../classify/response.js";
import { timerDelay } from "../duration.js";
import { Attempt, lostRace } from "./attempt.js";
import { context } from "./context.js";
import type { Hooks } from "./hooks.js";
import { attemptError, measure } from "./judging.js";
import { type Machine, machines } from "./machine.js";
import type { Plan } from "./plan.js";
import { errorText, resultText, type Write } from "./write.js";

/** Makes one attempt. Two may overlap. */
export type Send = (attempt: Attempt) => unknown;

/** The call that the attempts belong to. */
export interface Owner {
  readonly plan: Plan;
  readonly hooks: Hooks;
  readonly write?: Write | undefined;
  readonly machine: Machine;
  /** Ends the call with the result of its only attempt, if it has nothing else to do. Returns whether it did. */
  conclude(result: unknown): boolean;
  /** Ends the call with something that is no failure of a target's. */
  leave(reason: unknown): void;
}

export class Attempts {
  count = 0;
  running: Attempt[] = [];
  /** By attempt, the results with which the machine may yet finish. */
  readonly results = new Map<number, unknown>();
  /** Each target's last. */
  readonly errors = new Map<number, unknown>();
  latestError: unknown;
  readonly #call: Owner;
  readonly #send: Send;
  /** The writes that go on though nobody waits for them, each with the timer of its grace. */
  #late: Map<Attempt, NodeJS.Timeout> | undefined;
  #isReleased = false;

  constructor(call: Owner, send: Send) {
    this.#call = call;
    this.#send = send;
  }

  start(number: number, target: number, key: string | null): void {
    const attempt = new Attempt(this.#call.machine, number, target, key);
    this.count++;
    this.running.push(attempt);
    void this.#make(attempt);
  }

  abandon(number: number, timedOut: boolean, grace: number | null): void {
    const attempt = this.running.find((each) => each.number === number);
    if (!attempt) return;
    const reason = timedOut ? this.#call.plan.timeoutError(attempt.target) : lostRace();
    if (timedOut) this.#note(attempt, reason);
    this.#stop(attempt, { reason, isReplaced: grace === null }, grace);
  }

  /** The caller is leaving. */
  abandonAll(reason: unknown): void {
    for (const attempt of this.running) {
      this.#stop(attempt, { reason, isReplaced: false }, machines.leaveRunning(attempt.machine.id, attempt.number));
    }
  }

  /** The call is over. Its machine is kept for as long as a late write may need it. */
  release(): void {
    this.#isReleased = true;
    if (!this.#late?.size) this.#call.machine.close();
  }

  async #make(attempt: Attempt): Promise<void> {
    let outcome: unknown;
    let hasFailed = false;
    try {
      outcome = await context.run(attempt, this.#send, attempt);
      if (isResponse(outcome) && outcome.status >= 400) throw new ErrorResponse(outcome);
    } catch (error) {
      [outcome, hasFailed] = [error, true];
      await readBody(error);
    }
    attempt.hasEnded = true;
    try {
      if (attempt.abandoned) this.#endLate(attempt, outcome, hasFailed);
      else this.#end(attempt, outcome, hasFailed);
    } catch (error) {
      this.#call.leave(error);
    }
  }

  #end(attempt: Attempt, outcome: unknown, hasFailed: boolean): void {
    const call = this.#call;
    this.running = this.running.filter((each) => each !== attempt);
    if (hasFailed) {
      if (!call.write && isCancellation(outcome) && attempt.tell("bytes")) throw outcome;
      if (this.#fail(attempt, outcome)) this.#note(attempt, outcome);
    } else {
      measure(attempt, outcome, call.plan, call.hooks);
      if (this.count === 1 && call.conclude(outcome)) return;
      this.results.set(attempt.number, outcome);
      this.#succeed(attempt, outcome);
    }
    call.machine.wake();
  }

  /** A write's end still counts for a repeat. */
  #endLate(attempt: Attempt, outcome: unknown, hasFailed: boolean): void {
    if (!this.#late?.has(attempt)) return;
    try {
      if (hasFailed) this.#fail(attempt, outcome);
      else this.#succeed(attempt, outcome);
    } finally {
      this.#forget(attempt);
    }
  }

  #succeed({ machine, number }: Attempt, result: unknown): void {
    const { write } = this.#call;
    machines.succeed(machine.id, number, write && resultText(write, result));
  }

  #fail({ machine, number }: Attempt, error: unknown): boolean {
    const { plan, hooks, write } = this.#call;
    const account = attemptError(error, plan, hooks, write ? errorText(error) : "");
    // A hook may have aborted the call.
    return machine.isOpen && machines.fail(machine.id, number, account);
  }

  #note({ target }: Attempt, error: unknown): void {
    this.errors.set(target, (this.latestError = error));
  }

  #stop(attempt: Attempt, abandoned: NonNullable<Attempt["abandoned"]>, grace: number | null): void {
    this.running = this.running.filter((each) => each !== attempt);
    attempt.abandoned = abandoned;
    attempt.onAbandon?.();
    if (grace === null) {
      attempt.abort(abandoned.reason);
      return;
    }
    const expire = () => {
      this.#forget(attempt);
      attempt.abort(abandoned.reason);
    };
    (this.#late ??= new Map<Attempt, NodeJS.Timeout>()).set(attempt, setTimeout(expire, timerDelay(grace)).unref());
  }

  #forget(attempt: Attempt): void {
    clearTimeout(this.#late?.get(attempt));
    this.#late?.delete(attempt);
    machines.forget(attempt.machine.id, attempt.number);
    if (this.#isReleased) this.release();
  }
}
