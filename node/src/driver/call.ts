/** One call: the loop that carries out its machine's steps. It decides nothing. */

import { clearTimeout, setTimeout } from "node:timers";

import { onAbort } from "../abort.js";
import { ErrorResponse } from "../classify/response.js";
import { timerDelay } from "../duration.js";
import { describe } from "../errors.js";
import { settle } from "../pending.js";
import { readReport, type Report } from "../report.js";
import { joining, openStore } from "../stores.js";
import { skipsWaits } from "../testing.js";
import { Attempts, type Owner, type Send } from "./attempts.js";
import { attemptsAround, type Enclosing } from "./context.js";
import { type Ending, errorOf } from "./failing.js";
import { GIVE_UP, Happened, type Hooks, RETRY } from "./hooks.js";
import { Machine, machines, type Step } from "./machine.js";
import type { Plan } from "./plan.js";
import { askVerify } from "./verify.js";
import { claimOf, resultText, storedResult, type Write } from "./write.js";

type End = { value: unknown } | { error: unknown };

/** Any of them ends the call. */
type Signals = readonly (AbortSignal | undefined)[];

export class Call implements Owner {
  readonly machine = new Machine();
  /** Settles when the call ends. The first attempt of a safe call has usually begun by the time that this is set. */
  readonly result: Promise<unknown>;
  readonly #attempts: Attempts;
  #resolve!: (value: unknown) => void;
  #reject!: (error: unknown) => void;
  readonly #stopListening: (() => void)[] = [];
  #verifying: AbortController | undefined;
  /** What the latest `verify` threw, in words. */
  #verifyError: string | undefined;
  /** The attempts around this write, until they have been told that it is settled. */
  #around: Enclosing[] | undefined;
  #isOver = false;

  constructor(
    readonly plan: Plan,
    readonly hooks: Hooks,
    send: Send,
    signals: Signals,
    readonly write?: Write,
  ) {
    this.#attempts = new Attempts(this, send);
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    void this.#drive(signals);
  }

  /** Whether any attempt has been made. */
  get hasBegun(): boolean {
    return this.#attempts.count > 0;
  }

  conclude(result: unknown): boolean {
    if (this.write || this.hooks.onReport) return false;
    machines.conclude(this.machine.id);
    this.machine.isOpen = false;
    this.#end({ value: result });
    return true;
  }

  leave(reason: unknown): void {
    if (this.#isOver) return;
    // An attempt's listeners run when it is abandoned, and may come back here.
    this.#isOver = true;
    if (this.machine.isOpen) {
      this.#attempts.abandonAll(reason);
      machines.cancel(this.machine.id);
    }
    this.#verifying?.abort(reason);
    this.#end({ error: reason });
  }

  async #drive(signals: Signals): Promise<void> {
    try {
      for (const signal of signals) {
        signal?.throwIfAborted();
        if (signal) this.#stopListening.push(onAbort(signal, () => this.leave(signal.reason)));
      }
      const joined = this.plan.fleet && joining(this.plan.fleet);
      if (joined) await joined;
      if (this.hooks.turn?.after) await this.hooks.turn.after;
      if (this.#goesOn && this.#open()) await this.machine.sleepBriefly();
      while (this.#goesOn) {
        const done = this.#obey(this.machine.poll());
        if (done !== undefined) await Promise.resolve(done);
      }
    } catch (error) {
      this.leave(error);
    }
  }

  /** To be asked after every `await`, during which the caller may have left. */
  get #goesOn(): boolean {
    return !this.#isOver;
  }

  /** Returns whether the first attempt is running already. */
  #open(): boolean {
    const { machine, plan, write } = this;
    const repairs = this.hooks.repair !== undefined;
    if (write) {
      const around = attemptsAround();
      const claim = claimOf(write, around.flatMap(({ writeId }) => writeId ?? []).at(-1));
      this.#around = [];
      for (const attempt of around) {
        attempt.beginWrite();
        this.#around.push(attempt);
      }
      machines.openWrite(machine.id, plan.native, repairs, openStore(write.store), claim, write.verify !== undefined);
      machine.isOpen = true;
      return false;
    }
    const target = machines.open(machine.id, plan.native, repairs);
    machine.isOpen = true;
    if (target !== null) this.#attempts.start(1, target, null);
    this.hooks.turn?.pass();
    return this.#attempts.running.length > 0;
  }

  #obey(step: Step): unknown {
    // The user's logger has run since the poll.
    if (this.#isOver) return undefined;
    if (step.step !== "wait" || step.seconds < Infinity) this.hooks.turn?.pass();
    switch (step.step) {
      case "attempt":
        this.#attempts.start(step.number, step.target, step.key);
        // Sync code that overran its timeout has its answer ready, and a poll now would throw that away.
        return this.#goesOn ? this.machine.sleepBriefly() : undefined;
      case "abandon":
        return this.#attempts.abandon(step.number, step.timedOut, step.grace);
      case "wait":
        return this.#wait(step.seconds);
      case "retrying": {
        const { attempt, target, nextTarget, failure, wait } = step;
        const [operation, error] = [this.plan.name, this.#attempts.latestError];
        return this.hooks.onRetry?.({ operation, attempt, target, nextTarget, failure, waitMs: wait * 1000, error });
      }
      case "repair":
        return this.#repair();
      case "verify":
        return this.write && this.#verify(this.write, step.key ?? undefined, step.seconds);
      case "finish":
        return this.#finish(step.winner);
    }
  }

  #wait(seconds: number): Promise<void> | undefined {
    if (skipsWaits() && machines.skipWait(this.machine.id)) return undefined;
    const { running } = this.#attempts;
    // An attempt with no timer is left to keep the process alive or not, as it would without us.
    const isNeeded = running.length === 0 || (seconds < Infinity && !running.some(({ isPaused }) => isPaused));
    return this.machine.sleep(seconds, isNeeded);
  }

  async #repair(): Promise<void> {
    const isChanged = await this.hooks.repair?.(this.#attempts.latestError);
    if (this.#goesOn) machines.repaired(this.machine.id, isChanged === true);
  }

  async #verify(write: Write, key: string | undefined, seconds: number | null): Promise<void> {
    this.#verifyError = undefined;
    const check = (this.#verifying = new AbortController());
    const timer = setTimeout(() => check.abort(this.plan.timeoutError(0)), timerDelay(seconds));
    try {
      const givenUp = new Promise<undefined>((resolve) => onAbort(check.signal, () => resolve(undefined)));
      const verdict = await Promise.race([
        write.verify &&
          askVerify(write.operation, write.verify, key, check.signal, (error) => (this.#verifyError = describe(error))),
        givenUp,
      ]);
      if (this.#isOver) return;
      if (verdict instanceof Happened) machines.verdict(this.machine.id, true, resultText(write, verdict.result));
      else machines.verdict(this.machine.id, verdict);
    } finally {
      this.#verifying = undefined;
      clearTimeout(timer);
    }
  }

  async #finish(winner: number | null): Promise<void> {
    const { results } = this.#attempts;
    const end = winner !== null && results.has(winner) ? { value: results.get(winner) } : await this.#withoutWinner();
    if (end && this.#goesOn && this.hooks.onReport) await this.hooks.onReport(this.#report());
    if (end && this.#goesOn) this.#end(end);
  }

  /** Gives nothing if the call is to start again. */
  async #withoutWinner(): Promise<End | undefined> {
    const { machine, write } = this;
    const ending = JSON.parse(machines.ending(machine.id)) as Ending;
    const { replay, refusal } = ending;
    const replayed = write && typeof replay?.text === "string" && !replay.is_error && storedResult(write, replay.text);
    if (replayed) return replayed;

    const error = errorOf(machine, ending, this.#report(), this.#attempts.errors, this.#verifyError);
    const answer: unknown = await this.hooks.onFailure?.(error);
    if (this.#isOver || (answer === RETRY && machines.tryAgain(machine.id))) return undefined;
    if (answer instanceof Happened) {
      const id = refusal?.fields.write?.id;
      const result: unknown = answer.result;
      if (write && id)
        await settle(write.store, { id, happened: true, result: resultText(write, result), by: "on_failure" });
      return { value: result };
    }
    if (answer !== undefined && answer !== GIVE_UP && answer !== RETRY) return { value: answer };
    return error instanceof ErrorResponse ? { value: error.response } : { error: this.hooks.present?.(error) ?? error };
  }

  #report(): Report {
    const errors = [...this.#attempts.errors].sort(([first], [second]) => first - second).map(([, error]) => error);
    return readReport(machines.report(this.machine.id), errors);
  }

  #end(end: End): void {
    this.#isOver = true;
    if (this.#around?.length && !(this.machine.isOpen && this.#report().outcome === "unknown")) {
      for (const attempt of this.#around) attempt.settleWrite();
    }
    for (const stop of this.#stopListening) stop();
    this.hooks.turn?.pass();
    this.#attempts.release();
    this.machine.wake();
    if ("error" in end) this.#reject(end.error);
    else this.#resolve(end.value);
  }
}
