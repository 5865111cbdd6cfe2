/** Loads this platform's addon, and declares what `native/src` exports. Structured values cross as JSON. */

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

import { addonName } from "./platform.js";

export interface NativePolicy {
  replace(settings: string): NativePolicy;
  chosen(): string;
  effective(): string;
  delay(retry: number): number;
}

export interface NativeStore {
  pending(): Promise<string>;
  settle(settlement: string): Promise<string>;
  joinFleet(): Promise<string>;
  flush(): void;
}

export type NativeGate = object;
export type NativePlan = object;

export interface Machines {
  open(id: number, plan: NativePlan, repairs: boolean): number | null;
  openWrite(id: number, plan: NativePlan, repairs: boolean, store: NativeStore, write: string, verifies: boolean): void;
  close(id: number): void;
  conclude(id: number): void;
  poll(id: number): string | number;
  skipWait(id: number): boolean;
  signal(id: number, attempt: number, signal: string): boolean;
  headers(id: number, attempt: number, headers: string): void;
  usage(id: number, attempt: number, usage: string): void;
  succeed(id: number, attempt: number, result?: string): void;
  fail(id: number, attempt: number, error: string): boolean;
  leaveRunning(id: number, attempt: number): number | null;
  forget(id: number, attempt: number): void;
  cancel(id: number): void;
  repaired(id: number, changed: boolean): void;
  verdict(id: number, happened?: boolean, result?: string): void;
  tryAgain(id: number): boolean;
  report(id: number): string;
  ending(id: number): string;
  forModel(id: number, cause?: string): string;
}

/** An order or a part of a reply: JSON whose `type` says what it is, and any bytes. */
export interface Message {
  fields: string;
  bytes?: Uint8Array;
}

export interface NativeExchange {
  nextOrder(): Message | null;
  nextReply(): Message | null;
  head(attempt: number, status: number, headers: string): void;
  chunk(attempt: number, chunk: Uint8Array): boolean;
  end(attempt: number): void;
  fail(attempt: number, failure: string): void;
  cancel(): void;
  report(): string | null;
}

export interface NativeEngine {
  start(bell: object, id: number, head: string, body: Uint8Array, skipsWaits: boolean): NativeExchange;
}

interface Addon {
  MAX_BODY: number;
  VERSION: string;
  Bell: new (wake: (id: number) => void) => object;
  Engine: new (options: string, store: NativeStore, fleet?: NativeStore) => NativeEngine;
  Gate: new (name?: string) => NativeGate;
  Machines: new (wake: (id: number) => void) => Machines;
  Plan: new (
    options: string,
    policy: NativePolicy,
    targets: string,
    gates: (NativeGate | null)[],
    fleet?: NativeStore,
  ) => NativePlan;
  Policy: new (forModels: boolean) => NativePolicy;
  Store: { new (location?: string): NativeStore; empty(): NativeStore };
  classifyError(body: string): string;
  classifyResponse(status: number, headers: string, body: string, fromModel: boolean): string | null;
  isolateGates(isIsolated: boolean): void;
  noAnswer(): string;
  printable(text: string): string;
  runCommand(words: string[]): number;
  seconds(text: string): number | null;
  settingsFromEnv(prefix: string): string;
  takeLog(): [level: string, line: string][];
  usualAction(kind: string): string;
}

function load(): Addon {
  const path = join(__dirname, "..", "addons", addonName());
  if (!existsSync(path)) {
    throw new Error(
      `undaunted has no addon for this platform (${path}). Build one with \`npm run build\` in a ` +
        "clone's node folder. If you use a bundler, mark undaunted as external",
    );
  }
  return createRequire(__filename)(path) as Addon;
}

export const native = load();

/** JSON that the engine can read, which rules out a lone surrogate. One is spelt out instead. */
export function toJson(value: unknown): string {
  return JSON.stringify(value).replace(/\\(?:\\|(ud[89a-f]))/g, (escape, lone?: string) =>
    lone ? `\\${escape}` : escape,
  );
}
