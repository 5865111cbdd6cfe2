/** Reads the arguments of `fetch` into a request that can be sent more than once. */

import { property } from "../classify/lineage.js";
import type { HeaderPairs } from "../classify/response.js";
import { native } from "../native.js";
import { isObject } from "../options.js";

export type Input = string | URL | Request;

export interface Inbound {
  method: string;
  url: string;
  headers: HeaderPairs;
  body: Uint8Array;
  /** What the body was given as, which is how the underlying `fetch` then gets it. */
  form: "text" | "bytes" | "blob";
  /** All else that the caller gave, such as a `dispatcher`. */
  init: RequestInit;
}

/** What a `Request` carries beside its method, headers, body and signal. */
const SETTINGS = [
  "cache",
  "credentials",
  "integrity",
  "keepalive",
  "mode",
  "redirect",
  "referrer",
  "referrerPolicy",
] as const;

const isRequest = (input: Input): input is Request => isObject(input) && "url" in input;

export const signalOf = (input: Input, init: RequestInit | undefined) =>
  (init?.signal === undefined && isRequest(input) ? input.signal : init?.signal) ?? undefined;

/** An upload that comes as a stream can be sent only once, and another scheme than HTTP's has no target. */
export function isRepeatable(input: Input, init: RequestInit | undefined): boolean {
  const body: unknown = init?.body;
  const isStream = isObject(body) && (Symbol.asyncIterator in body || "getReader" in body);
  return (
    !isStream && sizeOfFiles(body) <= native.MAX_BODY && /^https?:/i.test(isRequest(input) ? input.url : String(input))
  );
}

/** They may be on a disk, and too large to be read into memory only to be measured. */
function sizeOfFiles(body: unknown): number {
  const parts = body instanceof FormData ? [...body.values()] : [body];
  return parts.reduce<number>((size, part) => size + (part instanceof Blob ? part.size : 0), 0);
}

export async function readRequest(input: Input, init: RequestInit = {}): Promise<Inbound> {
  // It checks the arguments, and encodes a form, just as `fetch` would.
  const request = new Request(input, { ...init, signal: null });
  const { body: given } = init;
  const isText = typeof given === "string" || given instanceof URLSearchParams;
  const isBytes = ArrayBuffer.isView(given) || given instanceof ArrayBuffer;
  const settings = isRequest(input) ? SETTINGS.map((name) => [name, property(init, name) ?? input[name]] as const) : [];
  return {
    method: request.method,
    url: request.url.replace(/#.*/, ""),
    headers: [...request.headers],
    body: isText ? Buffer.from(given.toString()) : await bytesOf(request, signalOf(input, init)),
    form: isText ? "text" : isBytes ? "bytes" : "blob",
    init: { ...init, ...Object.fromEntries(settings) },
  };
}

/** A `Request` does not show that its body is a stream, which may never end. */
async function bytesOf({ body }: Request, signal: AbortSignal | undefined): Promise<Uint8Array> {
  if (!body) return new Uint8Array();
  const abortable = signal ? body.pipeThrough(new TransformStream(), { signal }) : body;
  return new Uint8Array(await new Response(abortable).arrayBuffer());
}

/** A body in the form that the caller's had. Node's `fetch` cannot follow a 307 with bytes, as it can with the others. */
export function bodyFor({ form }: Inbound, bytes: Uint8Array): string | Uint8Array | Blob | null {
  if (bytes.length === 0) return null;
  if (form === "text") return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
  return form === "blob" ? new Blob([bytes]) : bytes;
}
