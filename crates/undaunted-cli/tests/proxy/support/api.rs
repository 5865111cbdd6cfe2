//! What each generation API puts on the wire.

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
}

pub(crate) const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Messages, Api::Gemini];

fn named(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap())
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
    format!("data: {}\n\n", json!({"id": "c1", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}))
}

fn candidate(part: Value) -> String {
    format!("data: {}\r\n\r\n", json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}))
}

impl Api {
    pub(crate) fn line(self, stream: bool) -> String {
        let path = match self {
            Self::Chat => "/openai/chat/completions",
            Self::Responses => "/openai/responses",
            Self::Messages => "/anthropic/v1/messages",
            Self::Gemini if stream => "/gemini/v1beta/models/m:streamGenerateContent?alt=sse",
            Self::Gemini => "/gemini/v1beta/models/m:generateContent",
        };
        format!("POST {path}")
    }

    /// `more` is further keys, each followed by a comma.
    pub(crate) fn request(self, stream: bool, more: &str) -> String {
        let history = match self {
            Self::Gemini => {
                return format!(r#"{{{more}"contents":[{{"role":"user","parts":[{{"text":"a prompt"}}]}}]}}"#);
            }
            Self::Responses => "input",
            _ => "messages",
        };
        format!(r#"{{{more}"model":"m", "stream":{stream},"{history}":[{{"role":"user","content":"a prompt"}}]}}"#)
    }

    /// A whole answer that used 7 tokens of input and 3 of output, spaced as no serialiser of ours would.
    pub(crate) fn answer(self) -> &'static str {
        match self {
            Self::Chat => {
                r#"{"novel": 1.0, "choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 7, "completion_tokens": 3}}"#
            }
            Self::Responses => {
                r#"{"novel": 1.0, "object": "response", "status": "completed", "error": null,
                "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hello"}]}],
                "usage": {"input_tokens": 7, "output_tokens": 3}}"#
            }
            Self::Messages => {
                r#"{"novel": 1.0, "type": "message", "content": [{"type": "text", "text": "Hello"}],
                "stop_reason": "end_turn", "usage": {"input_tokens": 7, "output_tokens": 3}}"#
            }
            Self::Gemini => {
                r#"{"novel": 1.0, "candidates": [{"content": {"parts": [{"text": "Hello"}]}, "finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3}}"#
            }
        }
    }

    pub(crate) fn opening(self) -> String {
        match self {
            Self::Chat => chunk(json!({"role": "assistant", "content": ""}), None),
            Self::Responses => named(json!({"type": "response.created", "response": {"id": "resp_1", "output": []}})),
            Self::Messages => {
                named(json!({"type": "message_start", "message": {"id": "m1", "usage": {"input_tokens": 7}}}))
            }
            Self::Gemini => candidate(json!({"text": ""})),
        }
    }

    pub(crate) fn text(self, text: &str) -> String {
        match self {
            Self::Chat => chunk(json!({"content": text}), None),
            Self::Responses => named(json!({"type": "response.output_text.delta", "delta": text})),
            Self::Messages => {
                named(json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}))
            }
            Self::Gemini => candidate(json!({"text": text})),
        }
    }

    pub(crate) fn reasoning(self) -> String {
        match self {
            Self::Chat => chunk(json!({"reasoning_content": "hm"}), None),
            Self::Responses => named(json!({"type": "response.reasoning_summary_text.delta", "delta": "hm"})),
            Self::Messages => {
                named(json!({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "hm"}}))
            }
            Self::Gemini => candidate(json!({"text": "hm", "thought": true})),
        }
    }

    pub(crate) fn ping(self) -> String {
        match self {
            Self::Chat | Self::Responses => ": ping\n\n".to_owned(),
            Self::Messages => named(json!({"type": "ping"})),
            Self::Gemini => "\r\n".to_owned(),
        }
    }

    /// The two halves of a call to the tool `pay`.
    pub(crate) fn tool_call(self) -> [String; 2] {
        let (start, rest) = (r#"{"cents": 1"#, "00}");
        match self {
            Self::Chat => [json!({"name": "pay", "arguments": start}), json!({"arguments": rest})]
                .map(|function| chunk(json!({"tool_calls": [{"index": 0, "function": function}]}), None)),
            Self::Responses => {
                let item = |kind| named(json!({"type": kind, "item": {"type": "function_call", "name": "pay"}}));
                let delta = |part| named(json!({"type": "response.function_call_arguments.delta", "delta": part}));
                [item("response.output_item.added") + &delta(start), delta(rest) + &item("response.output_item.done")]
            }
            Self::Messages => {
                let block =
                    json!({"type": "content_block_start", "content_block": {"type": "tool_use", "name": "pay"}});
                let delta = |part| {
                    let delta = json!({"type": "input_json_delta", "partial_json": part});
                    named(json!({"type": "content_block_delta", "delta": delta}))
                };
                [named(block) + &delta(start), delta(rest) + &named(json!({"type": "content_block_stop"}))]
            }
            Self::Gemini => [json!({"name": "pay", "willContinue": true}), json!({"args": {"cents": 100}})]
                .map(|call| candidate(json!({"functionCall": call}))),
        }
    }

    /// The end of a stream that used 7 tokens of input and 3 of output.
    pub(crate) fn closing(self) -> String {
        match self {
            Self::Chat => {
                let usage = json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}});
                format!("{}data: {usage}\n\ndata: [DONE]\n\n", chunk(json!({}), Some("stop")))
            }
            Self::Responses => {
                let usage = json!({"input_tokens": 7, "output_tokens": 3});
                let response = json!({"id": "resp_1", "object": "response", "status": "completed", "usage": usage});
                named(json!({"type": "response.completed", "response": response}))
            }
            Self::Messages => {
                let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}});
                named(end) + &named(json!({"type": "message_stop"}))
            }
            Self::Gemini => {
                let usage = json!({"promptTokenCount": 7, "candidatesTokenCount": 3});
                format!("data: {}\r\n\r\n", json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}))
            }
        }
    }

    pub(crate) fn hello(self) -> String {
        [self.opening(), self.text("Hel"), self.text("lo"), self.closing()].concat()
    }

    /// A passing fault inside a stream, in a form that the SDK does not raise where there is one.
    pub(crate) fn error(self) -> String {
        let message = "their own words";
        match self {
            Self::Chat => format!("data: {}\n\n", json!({"error": {"type": "server_error", "message": message}})),
            Self::Responses => {
                let response = json!({"status": "failed", "error": {"code": "server_error", "message": message}});
                named(json!({"type": "response.failed", "response": response}))
            }
            Self::Messages => {
                named(json!({"type": "error", "error": {"type": "overloaded_error", "message": message}}))
            }
            Self::Gemini => {
                format!("{:#}\n", json!({"error": {"code": 503, "message": message, "status": "UNAVAILABLE"}}))
            }
        }
    }

    /// The message of `events`, which must be exactly one error in the form that the official SDK raises.
    pub(crate) fn raised_by(self, events: &str) -> String {
        let start = if matches!(self, Self::Messages | Self::Responses) { "event: error\ndata: " } else { "data: " };
        let data = events.strip_prefix(start).and_then(|rest| rest.strip_suffix("\n\n"));
        let data = data.unwrap_or_else(|| panic!("{self:?}: not an error event: {events:?}"));
        assert!(self != Self::Gemini || data.starts_with(r#"{"error":"#), "{data}");
        self.message_of(&data.parse().unwrap())
    }

    /// The message of an error, which must have the dialect's shape.
    pub(crate) fn message_of(self, document: &Value) -> String {
        let error = &document["error"];
        let is_shaped = match self {
            Self::Chat | Self::Responses => error["type"].is_string() || error["code"].is_string(),
            Self::Messages => document["type"] == "error" && error["type"].is_string(),
            Self::Gemini => error["code"].is_u64() && error["status"].is_string(),
        };
        assert!(is_shaped, "{self:?}: {document}");
        error["message"].as_str().unwrap().to_owned()
    }
}
