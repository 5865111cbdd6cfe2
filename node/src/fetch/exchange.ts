/** One call through the engine: carries out its orders, and reads its reply. It decides nothing. */

import { clearTimeout, setTimeout } from "node:timers";

import { onAbort } from "../abort.js";
import type { HeaderPairs } from "../classify/response.js";
import { timerDelay } from "../duration.js";
import { describe } from "../errors.js";
import { flushLog, warn } from "../log.js";
import { native, type NativeEngine, type NativeExchange, toJson } from "../native.js";
import { readReport, type Report } from "../report.js";
import { skipsWaits } from "../testing.js";
import type { Inbound } from "./request.js";
import { Sending, type SendOrder, type Transport } from "./sending.js";

type Order = ({ type: "send" } & SendOrder) | { type: "abort" | "resume"; attempt: number } | { type: "done" };

export interface Head {
  type: "head";
  status: number;
  headers: HeaderPairs;
  attempt: number | null;
  /** No target responded, so this is an error of the engine's own. */
  isUnanswered: boolean;
}

type Reply = Head | { type: "chunk"; bytes: Uint8Array } | { type: "end" } | { type: "broken"; attempt: number | null };

const open = new Map<number, Exchange>();
let latestId = 0;
const bell = new native.Bell((id) => open.get(id)?.wake());

export class Exchange {
  readonly attempts = new Map<number, Sending>();
  readonly #id = (latestId = (latestId + 1) >>> 0);
  readonly #engine: NativeExchange;
  readonly #signal: AbortSignal | undefined;
  #onReport: ((report: Report) => unknown) | undefined;
  #sleepers: (() => void)[] = [];

  constructor(
    engine: NativeEngine,
    inbound: Inbound,
    transport: Transport,
    signal: AbortSignal | undefined,
    onReport: ((report: Report) => unknown) | undefined,
  ) {
    const head = toJson([inbound.method, inbound.url, inbound.headers]);
    this.#engine = engine.start(bell, this.#id, head, inbound.body, skipsWaits());
    this.#signal = signal;
    this.#onReport = onReport;
    open.set(this.#id, this);
    void this.#obey(inbound, transport);
  }

  /** The next part of the response. Only this wait keeps the process alive, as a socket's would. */
  async read(): Promise<Reply> {
    for (;;) {
      this.#signal?.throwIfAborted();
      const message = this.#engine.nextReply();
      if (message) {
        const reply = { ...(JSON.parse(message.fields) as object), bytes: message.bytes } as Reply;
        if (reply.type !== "chunk") this.#tellReport();
        return reply;
      }
      const timer = setTimeout(() => this.wake(), timerDelay(null));
      await this.#sleep();
      clearTimeout(timer);
    }
  }

  cancel(): void {
    this.#engine.cancel();
    this.wake();
  }

  wake(): void {
    for (const resume of this.#sleepers.splice(0)) resume();
  }

  #sleep(): Promise<void> {
    return new Promise((resume) => this.#sleepers.push(resume));
  }

  /** A loop of its own, so that each attempt is sent in the caller's async context. */
  async #obey(inbound: Inbound, transport: Transport): Promise<void> {
    const stopListening = this.#signal && onAbort(this.#signal, () => this.cancel());
    for (;;) {
      const message = this.#engine.nextOrder();
      if (!message) {
        flushLog();
        await this.#sleep();
        continue;
      }
      const order = JSON.parse(message.fields) as Order;
      if (order.type === "done") break;
      if (order.type === "send") {
        const sending = new Sending();
        this.attempts.set(order.attempt, sending);
        void sending.send(this.#engine, transport, inbound, order, message.bytes ?? new Uint8Array());
      } else {
        this.attempts.get(order.attempt)?.[order.type]();
      }
    }
    open.delete(this.#id);
    stopListening?.();
    this.#tellReport();
    this.wake();
  }

  /** The account of the call, once it has ended. */
  report(): Report | undefined {
    const json = this.#engine.report();
    const errors = [...this.attempts.values()].flatMap(({ thrown }) => (thrown ? [thrown.error] : []));
    return json === null ? undefined : readReport(json, errors);
  }

  #tellReport(): void {
    flushLog();
    const onReport = this.#onReport;
    const report = onReport && this.report();
    if (!report) return;
    this.#onReport = undefined;
    // Thrown from here, an SDK would take the hook's error for the network's, and send the request again.
    new Promise((resolve) => resolve(onReport(report))).catch((error: unknown) =>
      warn(`\`onReport\` failed: ${describe(error)}`),
    );
  }
}
