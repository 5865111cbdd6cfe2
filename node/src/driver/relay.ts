/** Carries the items of a call's attempts to its consumer, one at a time and only as they are asked for. */

import { isCancellation } from "../classify/index.js";
import { type Attempt, lostRace } from "./attempt.js";
import type { Call } from "./call.js";

interface Offer {
  item: unknown;
  /** The consumer is back for another item, and may have sent a value. */
  resume: (sent?: unknown) => void;
}

const stopped = () => new DOMException("the consumer has stopped reading", "AbortError");

/** A consumer that drops a generator without closing it would keep the call's place at its gate. */
const dropped = new FinalizationRegistry<Call>((call) => call.leave(stopped()));

export const isAsyncGeneratorFunction = (value: object) =>
  Reflect.get(value, Symbol.toStringTag) === "AsyncGeneratorFunction";

export class Relay {
  #offer: Offer | undefined;
  #notify: (() => void) | undefined;
  /** What the latest attempt to give all its items ended with. */
  #own: { value: unknown } | undefined;
  #pumping: Promise<unknown> | undefined;

  /**
   * Items that are `drafts` each replace the last, which is the result. So a retry may follow them, and a write is read
   * to its end even if nobody is listening. Otherwise the first item commits the call.
   */
  constructor(readonly drafts: boolean) {}

  /** Whether an attempt has had items to give. */
  get isOpen(): boolean {
    return this.#pumping !== undefined;
  }

  /** Makes an attempt of reading `items`. */
  pump(items: AsyncIterable<unknown>, attempt: Attempt, onItem?: (item: unknown) => void): Promise<unknown> {
    return (this.#pumping = this.#pump(items[Symbol.asyncIterator](), attempt, onItem));
  }

  /** The items of `call`. A result that no attempt gave as items, such as a replay, is one more. */
  items(call: Call): AsyncGenerator<unknown, unknown> {
    const state = { isOver: false };
    const end = () => {
      state.isOver = true;
      this.#notify?.();
    };
    call.result.then(end, end);
    const items = this.#items(call, state);
    dropped.register(items, call);
    return items;
  }

  async *#items(call: Call, state: { isOver: boolean }): AsyncGenerator<unknown, unknown> {
    try {
      while (!state.isOver) {
        const offer = this.#offer;
        this.#offer = undefined;
        if (offer) offer.resume(yield offer.item);
        else await new Promise<void>((notify) => (this.#notify = notify));
      }
    } finally {
      if (!state.isOver) {
        call.leave(stopped());
        if (!call.write) await this.#closed();
      }
    }
    const value = await call.result;
    if (this.#own && Object.is(this.#own.value, value)) return this.drafts ? undefined : value;
    yield value;
    return undefined;
  }

  /** The generator's own `finally` has run by the time that its consumer's `break` is done, and may have thrown. */
  async #closed(): Promise<void> {
    try {
      await this.#pumping;
    } catch (error) {
      if (!this.drafts && !isCancellation(error)) throw error;
    }
  }

  async #pump(items: AsyncIterator<unknown, unknown, unknown>, attempt: Attempt, onItem?: (item: unknown) => void) {
    let last: unknown;
    let step = await items.next();
    try {
      for (; !step.done; step = await items.next(await this.#hand(last, attempt, onItem))) last = step.value;
    } finally {
      if (!step.done) await items.return?.();
    }
    const value = this.drafts ? last : step.value;
    if (!attempt.abandoned) this.#own = { value };
    return value;
  }

  /** Waits for the consumer to take an item and come back, and throws if the attempt is to stop instead. */
  async #hand(item: unknown, attempt: Attempt, onItem?: (item: unknown) => void): Promise<unknown> {
    const isWanted = !attempt.abandoned && attempt.tell("content") && (this.drafts || attempt.tell("committed"));
    let sent: unknown;
    if (isWanted) {
      onItem?.(item);
      attempt.setPaused(true);
      sent = await new Promise((resume) => {
        const offer = (this.#offer = { item, resume });
        attempt.onAbandon = () => {
          if (this.#offer === offer) this.#offer = undefined;
          resume(undefined);
        };
        this.#notify?.();
      });
      attempt.setPaused(false);
    }
    if (!attempt.isWrite && (!isWanted || attempt.abandoned)) throw attempt.abandoned?.reason ?? lostRace();
    return sent;
  }
}
