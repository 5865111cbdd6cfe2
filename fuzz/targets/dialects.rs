//! Reads one document as a provider's error, as its answer, or as a client's request.
//!
//! The input's first byte chooses which, and in what APIs. The rest is a body, which may follow header lines and a
//! blank line.

#![no_main]

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, HeaderValue};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;
use undaunted::dialect::json::Object;
use undaunted::dialect::translate::{self, Faults, Stored, Translation};
use undaunted::dialect::{self, Api, Budget, Generation};
use undaunted::{Delivery, Kind};
use undaunted_fuzz::{APIS, assert_json, destination, mutate, translation};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) });

fuzz_target!(|input: &[u8]| {
    let Some((&choice, input)) = input.split_first() else { return };
    let [api, other, reading] = [0, 2, 4].map(|shift| usize::from(choice >> shift & 3));
    let (headers, body) = split_headers(input);
    match reading {
        0 => read_as_error([400, 404, 429, 500][other], &headers, body),
        1 => read_as_answer(APIS[api], APIS[other], &headers, body),
        _ => read_as_request(APIS[api], APIS[other], body),
    }
});

fn object(body: &[u8]) -> Option<Value> {
    serde_json::from_slice(body).ok().filter(Value::is_object)
}

fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_900_000_000)
}

fn split_headers(input: &[u8]) -> (HeaderMap, &[u8]) {
    let Some(end) = input.windows(2).position(|pair| pair == b"\n\n") else { return (HeaderMap::new(), input) };
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(value[1..].trim_ascii()).ok())
    };
    (input[..end].split(|byte| *byte == b'\n').filter_map(header).collect(), &input[end + 2..])
}

fn read_as_error(status: u16, headers: &HeaderMap, body: &[u8]) {
    let failure = dialect::classify(status, headers, body, now()).expect("an error status is a failure");
    // Otherwise the wording of an error could have a write sent again.
    assert!(
        status < 500 || headers.contains_key("grpc-status") || failure.delivery == Delivery::Unknown,
        "{failure:?}"
    );
    for api in APIS {
        assert_json(&translate::error_body(api.dialect(), status, failure.kind, body));
    }
    dialect::rate_limits(headers, now());
    dialect::classify_json_rpc(body);
}

fn read_as_answer(api: Api, client: Api, headers: &HeaderMap, body: &[u8]) {
    let read = |api, body: &[u8]| Generation::default().with_api(api).read(200, headers, body, now()).failure;
    let is_success = read(api, body).is_none();
    if is_success && object(body).is_some() && !headers.contains_key("grpc-status") {
        let cut = &body[..body.trim_ascii_end().len() - 1];
        assert!(read(api, cut).is_some(), "an answer that was cut passed as whole");
    }
    let mut translator = translation(client, api).translator();
    if let Ok(whole) = translator.read_whole(body).and_then(|()| translator.whole()) {
        assert_json(&whole);
        assert_ne!(read(client, &whole).map(|failure| failure.kind), Some(Kind::Network), "we wrote half an answer");
    }
}

fn read_as_request(api: Api, target: Api, body: &[u8]) {
    if let Ok(request) = Object::parse(body) {
        api.is_write(&request);
        api.is_bound_to_provider(&request);
    }
    let mut faults = Faults::UNPAIRED;
    (faults.empty, faults.reasoning) = (true, true);
    let half = Budget::Tokens(dialect::estimate_request_tokens(body) / 2);
    let stored = Stored::new(body, body.to_vec()).map(std::sync::Arc::new);
    let rewritten = [
        Translation::of(api, body, destination(target)).ok().map(|(request, _)| request),
        api.dialect().compact(body, half),
        translate::repair(api, body, faults, "No tool output found for function call a."),
        translate::without_fallback_marks(api, body),
        Stored::expand(body, |_| stored.clone()),
    ];
    rewritten.iter().flatten().for_each(|request| assert_json(request));
    if let Some(parsed) = object(body) {
        members_are_those_that_serde_finds(body, &parsed);
        spacing_does_not_change_a_translation(&parsed, api, target);
    }
}

fn members_are_those_that_serde_finds(body: &[u8], parsed: &Value) {
    let object = Object::parse(body).expect("it is an object");
    for (key, value) in parsed.as_object().into_iter().flatten() {
        let found = object.get(key).map_or(Value::Null, |text| serde_json::from_slice(text).unwrap());
        assert_eq!(found, *value, "under {key}");
    }
}

/// The cursor that walks a request finds values by their brackets and quotes, and must step over the rest.
fn spacing_does_not_change_a_translation(request: &Value, api: Api, target: Api) {
    let [dense, spaced] = [format!("{request}"), format!("{request:#}")].map(|request| {
        let (translated, _) = Translation::of(api, request.as_bytes(), destination(target)).ok()?;
        object(&translated)
    });
    assert_eq!(dense, spaced, "from {api:?} to {target:?}");
}
