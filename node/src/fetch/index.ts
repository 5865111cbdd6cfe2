/** `createFetch`, which puts the proxy's engine under any client that takes a `fetch`. */

import { native, type NativeEngine } from "../native.js";
import { withOurSettings } from "../report.js";
import { fleetAt, joining, openStore } from "../stores.js";
import { Exchange } from "./exchange.js";
import { engineOptions, type FetchOptions } from "./options.js";
import { bodyFor, type Input, isRepeatable, readRequest, signalOf } from "./request.js";
import { responseOf } from "./response.js";
import type { Transport } from "./sending.js";

/**
 * Makes a `fetch` that does all that a route of the proxy does, in this process. Give it to the OpenAI or Anthropic
 * SDK, or to a provider of the AI SDK. Their own retries need not be turned off.
 */
export function createFetch(options: FetchOptions = {}): typeof fetch {
  const engine = engineFor(options);
  const { fetch: chosen, onReport } = options;
  const fleet = fleetAt(options.store);
  // The global is looked up late, for mocks. If it has become this very function, attempts come back here.
  const original = globalThis.fetch;
  const ownSignals = new WeakSet<AbortSignal>();
  const transport: Transport = (url, init) => {
    if (init.signal) ownSignals.add(init.signal);
    return (chosen ?? globalThis.fetch)(url, init);
  };

  return async (input: Input, given?: RequestInit | null) => {
    const init = given ?? undefined;
    const signal = signalOf(input, init);
    if (signal && ownSignals.has(signal)) return original(input, init);
    const direct = (chosen as typeof fetch | undefined) ?? original;
    if (!isRepeatable(input, init)) return direct(input, init);

    const inbound = await readRequest(input, init);
    const { method, url, headers, body } = inbound;
    if (body.length > native.MAX_BODY) {
      return direct(url, { ...inbound.init, method, headers, body: bodyFor(inbound, body), signal: signal ?? null });
    }
    if (fleet) await joining(fleet);
    signal?.throwIfAborted();
    return responseOf(new Exchange(engine, inbound, transport, signal, onReport), inbound);
  };
}

function engineFor(options: FetchOptions): NativeEngine {
  const json = engineOptions(options);
  try {
    return new native.Engine(json, openStore(options.store), fleetAt(options.store));
  } catch (cause) {
    throw new RangeError(withOurSettings((cause as Error).message), { cause });
  }
}
