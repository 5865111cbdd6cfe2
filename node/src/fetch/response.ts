/** The engine's reply as a `Response`. */

import type { ReadableStreamBYOBRequest } from "node:stream/web";

import { classify } from "../classify/index.js";
import { accountFor } from "../driver/failing.js";
import type { Exchange, Head } from "./exchange.js";
import type { Inbound } from "./request.js";
import type { Origin } from "./sending.js";

const BODILESS = [101, 204, 205, 304];

/** Of those that the constructor of `Response` takes. */
const HIGHEST_STATUS = 599;

/** A body that is dropped unread would keep its connection, and its place at the gate. */
const dropped = new FinalizationRegistry<Exchange>((exchange) => exchange.cancel());

export async function responseOf(exchange: Exchange, { method, url }: Inbound): Promise<Response> {
  const head = await exchange.read();
  if (head.type !== "head") throw brokenOff(exchange, head.type === "broken" ? head.attempt : null, "fetch failed");
  const { origin, thrown } = exchange.attempts.get(head.attempt ?? 0) ?? {};
  if (thrown && head.isUnanswered && isLeftToClient(head, exchange, thrown.error)) throw thrown.error;

  const { status, headers } = head;
  const body = method === "HEAD" || BODILESS.includes(status) ? null : bodyOf(exchange);
  const response = described(new Response(body, { status: Math.min(status, HIGHEST_STATUS), headers }), {
    status,
    statusText: origin?.status === status ? origin.statusText : "",
    type: origin?.type ?? "basic",
    url: origin?.url ? origin.url : url,
    redirected: origin?.redirected ?? false,
  });
  const report = response.ok ? undefined : exchange.report();
  if (report) accountFor(response, report);
  return response;
}

/** Gives a response, and its clones, what `fetch` can set and the constructor cannot. */
function described(response: Response, origin: Origin): Response {
  const clone = () => described(Response.prototype.clone.call(response), origin);
  for (const [name, value] of Object.entries({ ...origin, clone })) {
    Object.defineProperty(response, name, { value, configurable: true, writable: true });
  }
  return response;
}

/** An SDK retries whatever `fetch` throws, so what we have retried, or must not be, has to reach it as a response. */
function isLeftToClient({ headers }: Head, { attempts }: Exchange, error: unknown): boolean {
  const has = (header: string) => headers.some(([name]) => name === header);
  const isHopeless = attempts.size === 1 && classify(error).action === "stop";
  return !has("x-should-retry") || (isHopeless && !has("x-undaunted-outcome"));
}

function bodyOf(exchange: Exchange): ReadableStream<Uint8Array> {
  let isCancelled = false;
  const pull = async (controller: ReadableByteStreamController) => {
    let reply = await exchange.read();
    while (reply.type === "chunk" && reply.bytes.length === 0) reply = await exchange.read();
    if (isCancelled) return;
    if (reply.type === "chunk") controller.enqueue(new Uint8Array(reply.bytes));
    else if (reply.type === "broken") controller.error(brokenOff(exchange, reply.attempt, "terminated"));
    else {
      controller.close();
      // A reader that has brought its own buffer is still waiting to have it back.
      (controller.byobRequest as ReadableStreamBYOBRequest | null | undefined)?.respond(0);
    }
  };
  const cancel = () => {
    isCancelled = true;
    exchange.cancel();
  };
  // With nothing read ahead, an error cannot overtake the chunks before it.
  const body = new ReadableStream({ type: "bytes", pull, cancel }, { highWaterMark: 0 });
  dropped.register(body, exchange);
  return body;
}

/** The attempt's own error, or else one in the words that `fetch` has for it. */
function brokenOff(exchange: Exchange, attempt: number | null, words: string): unknown {
  const thrown = exchange.attempts.get(attempt ?? 0)?.thrown;
  return thrown ? thrown.error : new TypeError(words, { cause: new Error("undaunted: the response was cut short") });
}
