/** Reads the arguments of `fetch` into a request that can be sent more than once. */

import type { HeaderPairs } from "../classify/response.js";
import { isObject } from "../options.js";

export type Input = string | URL | Request;

export interface Inbound {
  method: string;
  url: string;
  headers: HeaderPairs;
  body: Uint8Array;
  /** Whether the body was given as a string, which is how the underlying `fetch` then gets it. */
  isText: boolean;
  /** All else that the caller gave, such as a `dispatcher`. */
  init: RequestInit;
}

const isRequest = (input: Input): input is Request => isObject(input) && "url" in input;

export const signalOf = (input: Input, init: RequestInit | undefined) =>
  (init?.signal === undefined && isRequest(input) ? input.signal : init?.signal) ?? undefined;

/** An upload that comes as a stream can be sent only once, and another scheme than HTTP's has no target. */
export function isRepeatable(input: Input, init: RequestInit | undefined): boolean {
  const body: unknown = init?.body;
  const isStream = isObject(body) && (Symbol.asyncIterator in body || "getReader" in body);
  return !isStream && /^https?:/i.test(isRequest(input) ? input.url : String(input));
}

export async function readRequest(input: Input, init: RequestInit = {}): Promise<Inbound> {
  // It checks the arguments, and encodes a form, just as `fetch` would.
  const request = new Request(input, { ...init, signal: null });
  const { body, method, redirect } = request;
  const isText = typeof init.body === "string";
  const bytes = isText ? Buffer.from(init.body as string) : new Uint8Array(body ? await request.arrayBuffer() : []);
  const url = request.url.replace(/#.*/, "");
  return { method, url, headers: [...request.headers], body: bytes, isText, init: { redirect, ...init } };
}
