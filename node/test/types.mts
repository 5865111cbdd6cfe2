// `npm run typecheck` holds the package's types to this. Nothing here is run.

import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { generateText, tool } from "ai";
import OpenAI from "openai";
import {
  createFetch,
  GIVE_UP,
  Happened,
  reconcile,
  resilient,
  ResilientToolExecutor,
  resilientTools,
  RETRY,
} from "undaunted";
import { z } from "zod";

type Same<A, B> = [A] extends [B] ? ([B] extends [A] ? true : false) : false;
declare function typeOf<Actual>(value: Actual): { is<Expected>(proof: Same<Actual, Expected>): void };

declare function charge(order: { id: number }, note?: string): Promise<{ receipt: string }>;
declare function words(topic: string): AsyncGenerator<string, number, undefined>;
type Receipt = Awaited<ReturnType<typeof charge>>;

const protectedCharge = resilient(charge, {
  key: (order) => order.id,
  verify: async ({ id }) => (id ? new Happened({ receipt: "r" }) : false),
  fallbacks: [["other", charge], () => ({ receipt: "r" })],
  repair: (_error, order) => [order],
  retryOn: [TypeError, OpenAI.RateLimitError],
  onReport: (report) => report.attempts[0]?.failure?.kind,
});
typeOf(await protectedCharge({ id: 1 })).is<Receipt>(true);
typeOf(resilient((text: string) => text.length)("a")).is<Promise<number>>(true);
typeOf(resilient(words)("a")).is<AsyncGenerator<string, number, undefined>>(true);
typeOf(await resilient(charge, { onFailure: "message" })({ id: 1 })).is<Receipt | string>(true);
typeOf(await resilient(charge, { onFailure: () => null })({ id: 1 })).is<Receipt | null>(true);
typeOf(await resilient(charge, { onFailure: (error) => (error ? RETRY : GIVE_UP) })({ id: 1 })).is<Receipt>(true);
typeOf(await resilient(charge, { onFailure: (error) => console.log(error) })({ id: 1 })).is<Receipt>(true);

// @ts-expect-error -- a misspelt option
resilient(charge, { maxRetrys: 1 });
// @ts-expect-error -- a fallback with another result
resilient(charge, { fallbacks: [() => 5] });
// @ts-expect-error -- a finding with another result
resilient(charge, { verify: () => new Happened(5) });
// @ts-expect-error -- the wrong argument
await protectedCharge("42");

await reconcile({ charge: ({ id }: { id: number }) => id > 0 });
await reconcile((write) => write.stillRunning);

const outcome = await new ResilientToolExecutor().execute(["charge", charge], [], { id: 1 });
if (outcome.success) typeOf(outcome.result).is<Receipt>(true);

const fetch = createFetch({
  maxWait: "1h",
  fallbacks: ["anthropic/claude", { model: "small" }],
  fetch: globalThis.fetch,
});
export const clients = [new OpenAI({ fetch }), new Anthropic({ fetch })];

const tools = {
  charge: tool({ inputSchema: z.object({ id: z.number() }), execute: (order) => charge(order) }),
  ask: tool({ inputSchema: z.object({ question: z.string() }) }),
};
const wrapped = resilientTools(tools, {
  safe: ["ask", "get*"],
  key: { charge: ({ id }) => id.toFixed() },
  scope: (_input, { toolCallId }) => toolCallId,
  fallbacks: { charge: [tools.charge] },
});
typeOf(wrapped).is<typeof tools>(true);
await generateText({ model: createOpenAI({ fetch })("m"), tools: wrapped, prompt: "?" });
// @ts-expect-error -- no such tool
resilientTools(tools, { safe: ["aks"] });
