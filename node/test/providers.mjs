// What providers answer, as far as the tests need.

export const ASK = { model: "m", max_tokens: 16, messages: [{ role: "user", content: "Hello?" }] };

export const chat = (content) => ({
  id: "c",
  object: "chat.completion",
  created: 1,
  model: "m",
  choices: [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }],
  usage: { prompt_tokens: 3, completion_tokens: 2, total_tokens: 5 },
});

export const message = (text) => ({
  id: "m",
  type: "message",
  role: "assistant",
  model: "m",
  content: [{ type: "text", text }],
  stop_reason: "end_turn",
  usage: { input_tokens: 3, output_tokens: 2 },
});

export function chunk(content, finish_reason = null) {
  const choices = [{ index: 0, delta: { content }, finish_reason }];
  return `data: ${JSON.stringify({ id: "c", object: "chat.completion.chunk", created: 1, model: "m", choices })}\n\n`;
}

export const LAST_CHUNKS = `${chunk("", "stop")}data: [DONE]\n\n`;

export const events = (response) => response.writeHead(200, { "content-type": "text/event-stream" });
