use serde_json::{Value, json};
use undaunted::dialect::Api;
use undaunted::dialect::translate::{Destination, Translation, Translator, Untranslatable};
use undaunted::stream::{Fields, frames};

pub(crate) const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Messages, Api::Gemini];

pub(crate) fn to(api: Api, model: &str) -> Destination<'_> {
    Destination { api, model, is_stream: false, refused: &[], is_prefill: false }
}

pub(crate) fn bytes(json: &Value) -> Vec<u8> {
    serde_json::to_vec_pretty(json).unwrap()
}

pub(crate) fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(bytes)))
}

pub(crate) fn translate(
    from: Api,
    request: &Value,
    to: Destination<'_>,
) -> Result<(Value, Translation), Untranslatable> {
    Translation::of(from, &bytes(request), to).map(|(body, translation)| (parse(&body), translation))
}

pub(crate) fn sent(from: Api, request: &Value, api: Api) -> Value {
    translate(from, request, to(api, "m")).unwrap().0
}

/// A short question in this API's words.
pub(crate) fn question(api: Api) -> Value {
    let request = json!({"messages": [{"role": "user", "content": "Hi"}]});
    let mut request = sent(Api::Chat, &request, api);
    if api == Api::Chat {
        request["stream_options"] = json!({"include_usage": true});
    }
    request
}

pub(crate) fn translator(client: Api, target: Api) -> Translator {
    translate(client, &question(client), to(target, "m")).unwrap().1.translator()
}

pub(crate) fn stream(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    events.into_iter().flat_map(|event| format!("data: {event}\n\n").into_bytes()).collect()
}

pub(crate) fn events(stream: &[u8]) -> Vec<Value> {
    let data = frames(stream).filter_map(Fields::of).filter(|fields| fields.data != "[DONE]");
    data.map(|fields| parse(fields.data.as_bytes())).collect()
}

pub(crate) fn chunk(delta: Value, finish: Option<&str>) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
}

/// What a Chat Completions client would make of a whole stream in this API.
pub(crate) fn as_chat(api: Api, stream: &[u8]) -> Value {
    let mut translator = translator(Api::Chat, api);
    translator.feed(stream).and_then(|()| translator.end()).unwrap();
    parse(&translator.whole().unwrap())
}
