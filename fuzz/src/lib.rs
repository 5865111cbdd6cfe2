//! What the fuzz targets share.

mod mutator;

use serde::de::IgnoredAny;
use undaunted::dialect::Api;
use undaunted::dialect::translate::{Destination, Translation};

pub use mutator::mutate;

/// The APIs that can be translated.
pub const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Messages, Api::Gemini];

/// Fails unless `bytes`, which we wrote, are JSON.
#[track_caller]
pub fn assert_json(bytes: &[u8]) {
    let text = str::from_utf8(bytes).expect("we write UTF-8");
    if let Err(error) = serde_json::from_str::<IgnoredAny>(text.trim_start_matches('\u{feff}')) {
        panic!("{error}: {text}");
    }
}

/// A target that speaks `api`.
pub fn destination(api: Api) -> Destination<'static> {
    Destination { api, model: "model", is_stream: true, refused: &[], is_prefill: false }
}

/// A short request in this API.
pub fn question(api: Api) -> &'static [u8] {
    match api {
        Api::Responses => br#"{"input": "Hi", "reasoning": {"summary": "auto"}}"#,
        Api::Gemini => br#"{"contents": [{"parts": [{"text": "Hi"}]}]}"#,
        Api::Messages => br#"{"messages": [{"role": "user", "content": "Hi"}], "thinking": {"type": "adaptive"}}"#,
        Api::Chat | Api::Completions => br#"{"messages": [{"role": "user", "content": "Hi"}]}"#,
    }
}

/// The translation of that request from one API to another.
pub fn translation(client: Api, target: Api) -> Translation {
    Translation::of(client, question(client), destination(target)).expect("a plain question has a translation").1
}
