// An agent on the OpenAI SDK that waits out an outage, and charges once even if the payment's reply is lost.
import OpenAI from "openai";
import { createFetch, Happened, resilient } from "undaunted";

const CHARGES = `${process.env.PAYMENTS_URL}/charges`;

async function pay({ order, cents }) {
  const response = await fetch(CHARGES, { method: "POST", body: JSON.stringify({ order, cents }) });
  if (!response.ok) throw new Error("the charge failed", { cause: response });
  return response.json();
}

async function findPayment({ order }) {
  const [found] = await (await fetch(`${CHARGES}?order=${order}`)).json();
  return found ? new Happened(found) : false;
}

const client = new OpenAI({ fetch: createFetch() });
const charge = resilient(pay, { name: "charge", key: "order-{order}", verify: findPayment, onFailure: "message" });

const parameters = { type: "object", properties: { order: { type: "integer" }, cents: { type: "integer" } } };
const tools = [{ type: "function", function: { name: "charge", description: "Charges for an order", parameters } }];
const messages = [{ role: "user", content: "Charge $19.99 for order 42." }];

do {
  const { message } = (await client.chat.completions.create({ model: "gpt-4o-mini", messages, tools })).choices[0];
  messages.push(message);
  for (const call of message.tool_calls ?? []) {
    const result = await charge(JSON.parse(call.function.arguments));
    messages.push({ role: "tool", tool_call_id: call.id, content: JSON.stringify(result) });
  }
} while (messages.at(-1).role === "tool");
console.log(messages.at(-1).content);
