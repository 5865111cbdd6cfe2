// An agent on the Anthropic SDK's tool runner that waits out an outage, and charges once even if a reply is lost.
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { createFetch, Happened, resilient } from "undaunted";

const chargesUrl = new URL("/charges", process.env.PAYMENTS_URL);

const charge = resilient(
  async (payment) => {
    const reply = await fetch(chargesUrl, { method: "POST", body: JSON.stringify(payment) });
    if (!reply.ok) throw new Error("the bank refused", { cause: reply });
    return reply.text();
  },
  {
    name: "charge",
    key: (payment) => `order-${payment.order}`,
    async verify(payment) {
      const earlier = await fetch(`${chargesUrl}?order=${payment.order}`).then((reply) => reply.json());
      return earlier.length > 0 && new Happened(JSON.stringify(earlier[0]));
    },
    onFailure: "message",
  },
);

const inputSchema = { type: "object", properties: { order: { type: "integer" }, cents: { type: "integer" } } };
const answer = await new Anthropic({ fetch: createFetch() }).beta.messages.toolRunner({
  model: "claude-haiku-4-5",
  max_tokens: 1024,
  tools: [betaTool({ name: "charge", description: "Takes a payment", inputSchema, run: (input) => charge(input) })],
  messages: [{ role: "user", content: "Charge $19.99 for order 42." }],
});
console.log(answer.content[0].text);
