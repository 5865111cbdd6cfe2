/** One attempt of a request: sent with the user's `fetch`, and told to the engine as it comes back. */

import { classify } from "../classify/index.js";
import type { HeaderPairs } from "../classify/response.js";
import { failureForEngine } from "../failure.js";
import { type NativeExchange, toJson } from "../native.js";
import { bodyFor, type Inbound } from "./request.js";

export type Transport = (url: string, init: RequestInit) => Promise<Response>;

export interface SendOrder {
  attempt: number;
  method: string;
  url: string;
  headers: HeaderPairs;
  /** It goes to the client's own origin, with the client's own key. */
  isHome: boolean;
}

/** What a response said of itself. */
export type Origin = Pick<Response, "url" | "type" | "redirected" | "status" | "statusText">;

export class Sending {
  origin: Origin | undefined;
  /** What `fetch` threw, or the reading of its body. */
  thrown: { error: unknown } | undefined;
  readonly #controller = new AbortController();
  #resume: (() => void) | undefined;

  async send(engine: NativeExchange, transport: Transport, inbound: Inbound, order: SendOrder, bytes: Uint8Array) {
    const { attempt, method, url, isHome } = order;
    const { signal } = this.#controller;
    try {
      const body = bodyFor(inbound, bytes);
      const init = { ...inbound.init, method, headers: new Headers(order.headers), body, signal };
      // A redirect could take a fallback's key to a host that nobody chose.
      const response = await transport(url, isHome ? init : { ...init, redirect: "manual" });
      const { status, statusText, type, redirected } = response;
      this.origin = { url: response.url, type, redirected, status, statusText };
      engine.head(attempt, status, toJson([...response.headers]));
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        if (!signal.aborted && !engine.chunk(attempt, chunk)) await new Promise<void>((go) => (this.#resume = go));
        // A mock's body may not listen to the signal.
        if (signal.aborted) return;
      }
      engine.end(attempt);
    } catch (error) {
      if (signal.aborted) return;
      this.thrown = { error };
      engine.fail(attempt, toJson(failureForEngine(classify(error))));
    }
  }

  resume(): void {
    this.#resume?.();
  }

  abort(): void {
    this.#controller.abort();
    this.resume();
  }
}
