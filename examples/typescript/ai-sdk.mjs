// An agent on the Vercel AI SDK that waits out an outage, and charges once even if the payment's reply is lost.
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { createFetch, Happened, resilientTools } from "undaunted";
import { z } from "zod";

const bank = async (path, init) => {
  const response = await fetch(process.env.PAYMENTS_URL + path, init);
  if (!response.ok) throw new Error(`${path} failed`, { cause: response });
  return response.json();
};

const charge = tool({
  description: "Charges for an order",
  inputSchema: z.object({ order: z.number(), cents: z.number() }),
  execute: async (payment) => bank("/charges", { method: "POST", body: JSON.stringify(payment) }),
});

async function wasCharged({ order }) {
  const charges = await bank(`/charges?order=${order}`);
  return charges.length > 0 && new Happened(charges[0]);
}

const { text } = await generateText({
  model: createOpenAI({ fetch: createFetch() })("gpt-4o-mini"),
  tools: resilientTools(
    { charge },
    { key: { charge: ({ order }) => order }, scope: "shop", verify: { charge: wasCharged } },
  ),
  stopWhen: stepCountIs(5),
  prompt: "Charge $19.99 for order 42.",
});
console.log(text);
