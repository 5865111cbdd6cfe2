/** What `createFetch` takes, and how the engine is told. */

import { toJson } from "../native.js";
import { checkOptions, either, FUNCTION, listOf, OBJECT, type Shapes, TEXT } from "../options.js";
import type { StoreOptions } from "../pending.js";
import { Policy, POLICY_OPTIONS, policyOf, type PolicyOptions } from "../policy.js";
import type { Prices, Report } from "../report.js";
import { snakeCase } from "../spelling.js";

type Provider = "openai" | "anthropic" | "gemini";

interface SigV4 {
  accessKeyIdEnv?: string;
  secretAccessKeyEnv?: string;
  sessionTokenEnv?: string;
  command?: readonly string[];
  region?: string;
}

/** A target, as in `undaunted.toml`. With no `url`, it is another model or key at the client's own. */
export interface FallbackTarget {
  /** The base URL that this provider's own SDK would use. */
  url?: string | undefined;
  model?: string | undefined;
  apiKey?: string | undefined;
  apiKeyEnv?: string | undefined;
  apiKeyCommand?: readonly string[] | undefined;
  /** Signs requests for Bedrock. */
  sigv4?: SigV4 | undefined;
  /** Its own format, for which requests are translated. */
  dialect?: Provider | undefined;
  api?: "chat" | "responses" | undefined;
  cloud?: "azure" | "bedrock" | "vertex" | undefined;
  apiVersion?: string | undefined;
  prices?: Prices | undefined;
  name?: string | undefined;
}

export interface FetchOptions extends PolicyOptions, StoreOptions {
  /** Each is "PROVIDER/MODEL", another model at the client's own URL, or a target. */
  fallbacks?: readonly (string | FallbackTarget)[] | undefined;
  /** A route of `undaunted.toml`, over which the other options lie. */
  route?: string | undefined;
  /** The path of that file. */
  config?: string | undefined;
  /** What the client speaks. By default it is told from each request, and is a model provider's. */
  dialect?: Provider | "http" | undefined;
  /** How much of a stream is held back, so that a break can be retried unseen. */
  hold?: "opening" | "tool-calls" | "everything" | undefined;
  onOverflow?: "fail" | "compact" | undefined;
  onBrokenHistory?: "fail" | "repair" | undefined;
  onCut?: "fail" | "continue" | undefined;
  /** Globs of paths at which any request may be repeated. */
  safe?: readonly string[] | undefined;
  /** A file to which each call's report is appended. */
  reports?: string | undefined;
  onReport?: ((report: Report) => unknown) | undefined;
  /** Sends each attempt. By default, the global `fetch`. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

const TARGET: Shapes<FallbackTarget> = {
  url: TEXT,
  model: TEXT,
  apiKey: TEXT,
  apiKeyEnv: TEXT,
  apiKeyCommand: listOf(TEXT),
  sigv4: OBJECT,
  dialect: TEXT,
  api: TEXT,
  cloud: TEXT,
  apiVersion: TEXT,
  prices: OBJECT,
  name: TEXT,
};

/** Those that the engine takes as they are. */
const ROUTE = {
  route: TEXT,
  config: TEXT,
  dialect: TEXT,
  hold: TEXT,
  onOverflow: TEXT,
  onBrokenHistory: TEXT,
  onCut: TEXT,
  safe: listOf(TEXT),
  reports: TEXT,
};

const OPTIONS: Shapes<FetchOptions> = {
  ...POLICY_OPTIONS,
  ...ROUTE,
  fallbacks: listOf(either(TEXT, OBJECT)),
  store: TEXT,
  onReport: FUNCTION,
  fetch: FUNCTION,
};

/** Checks the options, and gives the JSON from which an engine is made. */
export function engineOptions(options: FetchOptions): string {
  checkOptions("`createFetch`", options, OPTIONS);
  const isForModels = options.dialect !== "http";
  const { engine, isForModels: isModelPreset } = policyOf(options, isForModels ? Policy.model() : Policy.tool());
  // A route has a preset of its own, so the other one has to be spelt out.
  const policy: unknown = JSON.parse(isModelPreset === isForModels ? engine.chosen() : engine.effective());
  const route = Object.entries(options).filter(([name]) => Object.hasOwn(ROUTE, name));
  return toJson({ ...inSnakeCase(Object.fromEntries(route)), policy, fallbacks: options.fallbacks?.map(target) });
}

function target(fallback: string | FallbackTarget): unknown {
  if (typeof fallback === "string") return fallback;
  checkOptions("a fallback", fallback, TARGET);
  const { prices, sigv4 } = fallback;
  return inSnakeCase({ ...fallback, prices: prices && inSnakeCase(prices), sigv4: sigv4 && inSnakeCase(sigv4) });
}

const inSnakeCase = (fields: object) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [snakeCase(name), value as unknown]));
