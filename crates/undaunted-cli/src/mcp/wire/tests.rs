use futures_util::FutureExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::*;

const SMALL_LIMIT: usize = 96;

fn message(text: &str) -> Message {
    Message::parse(text.into()).unwrap()
}

/// The frames of `bytes`, when they arrive `step` at a time.
fn frames(bytes: &[u8], step: usize) -> Vec<Frame> {
    let nothing: Box<dyn AsyncRead + Unpin> = Box::new(&[][..]);
    let reader = bytes.chunks(step).fold(nothing, |before, chunk| Box::new(before.chain(chunk)));
    let mut frames = Frames::new(reader, SMALL_LIMIT);
    std::iter::from_fn(|| frames.next().now_or_never().unwrap().unwrap()).collect()
}

#[test]
fn changing_the_id_leaves_every_other_byte() {
    let text = |id| format!(r#"{{ "x":1e999, "id" : {id},"result":{{"n":1.10,"s":"\ud800","id":7}},"jsonrpc":"2.0"}}"#);
    let changed = message(&text("7")).with_id(&Id::new(r#""long id""#));
    assert_eq!(changed.as_str(), text(r#""long id""#));
    assert_eq!(changed.raw(&["n"]), Some("1.10"));
}

#[test]
fn an_error_without_an_id_can_be_given_one() {
    for text in [r#"{"jsonrpc":"2.0","error":{"code":1}}"#, r#"{"jsonrpc":"2.0","id":null,"error":{"code":1}}"#] {
        let changed = message(text).with_id(&5.into());
        assert_eq!((changed.id(), changed.error_code()), (Some(5.into()), Some(1)));
    }
}

#[test]
fn an_item_is_added_to_an_empty_array_and_to_a_full_one() {
    let result = message(r#"{"jsonrpc":"2.0","result":{"content":[ ],"z":true},"id":1}"#);
    let result = result.with_item(&["content"], &json!(1)).with_item(&["content"], &json!("two"));
    assert_eq!(result.get(&["content"]), Some(json!([1, "two"])));
    assert_eq!((result.get(&["z"]), result.id()), (Some(true), Some(1.into())));
}

#[test]
fn a_log_line_in_json_is_no_message() {
    for junk in [r#"{"id":1,"result":"ok"}"#, r#"{"method":"GET"}"#, r#"{"jsonrpc":"2.0"}"#, "[1]", "[]", "7"] {
        assert!(Packet::parse(junk.into()).is_err(), "{junk}");
    }
}

#[test]
fn an_indented_message_with_a_byte_order_mark_becomes_one_clean_line() {
    let line = message("\u{feff}{\r\n\"jsonrpc\":\"2.0\",\n\"method\":\"m\"}").into_line();
    assert_eq!(line, "{  \"jsonrpc\":\"2.0\", \"method\":\"m\"}\n");
}

#[test]
fn an_id_is_the_same_however_it_is_escaped() {
    assert_eq!(Id::new(r#""\u00e9""#), Id::new(r#""é""#));
    assert_ne!(Id::new(r#""1""#), Id::new("1"));
}

#[test]
fn a_line_at_the_limit_passes_and_one_byte_more_does_not() {
    for ending in ["\n", "\r\n", ""] {
        let read = |length| frames(format!("{}{ending}", "x".repeat(length)).as_bytes(), 7);
        assert!(matches!(&read(SMALL_LIMIT)[..], [Frame::Line(line)] if line.len() == SMALL_LIMIT));
        assert!(matches!(read(SMALL_LIMIT + 1)[..], [Frame::TooLarge(None)]));
    }
}

/// Mostly pieces of JSON-RPC, since bytes drawn evenly would never get past the parser's first step.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &[&str] = &[
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        ",",
        ":",
        "\n",
        "\r\n",
        "null",
        "\u{feff}",
        "é",
        "\"id\":1",
        "\"id\":\"é\",",
        "{\"jsonrpc\":\"2.0\",",
        "\"method\":\"m\"",
        "\"result\":{\"content\":[]}",
        "\"error\":{}",
        "\"params\":",
        "}\n",
        "{\"jsonrpc\":\"2.0\",\"result\":{\"content\":[]}",
        "{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"m\"}",
    ];
    let piece = prop_oneof![
        8 => prop::sample::select(PIECES).prop_map(|piece| piece.as_bytes().to_vec()),
        1 => vec(any::<u8>(), 0..40),
    ];
    vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn arbitrary_bytes_never_spoil_the_next_message(noise in noise(), step in 1usize..200) {
        let good = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
        let bytes = [&noise[..], b"\n", good.as_bytes(), b"\n"].concat();
        let read = frames(&bytes, step);
        prop_assert_eq!(read.len(), bytes.iter().filter(|byte| **byte == b'\n').count());
        prop_assert!(matches!(read.last(), Some(Frame::Line(line)) if line == good));
        prop_assert_eq!(format!("{read:?}"), format!("{:?}", frames(&bytes, bytes.len())));
    }

    #[test]
    fn whatever_is_read_as_a_message_is_sent_on_as_one_line_of_json(noise in noise()) {
        for frame in frames(&noise, 64) {
            let Frame::Line(line) = frame else { continue };
            for message in Packet::parse(line).map(Packet::into_messages).unwrap_or_default() {
                let line = message.with_item(&["content"], &json!("note")).with_id(&77.into()).into_line();
                prop_assert_eq!(line.find(['\n', '\r']), Some(line.len() - 1));
                prop_assert_eq!(&serde_json::from_str::<Value>(&line).unwrap()["id"], &json!(77));
            }
        }
    }

    #[test]
    fn a_message_past_the_limit_still_yields_its_id(filling in noise(), id in noise(), step in 1usize..200) {
        let (filling, id) = (text(filling), json!(text(id)));
        let result = json!({"id": 0, "list": [filling, {"id": 0}], "pad": "x".repeat(SMALL_LIMIT)});
        let line = format!("{}\nnext\n", json!({"result": result, "jsonrpc": "2.0", "id": id}));
        let read = frames(line.as_bytes(), step);
        let [Frame::TooLarge(Some(outline)), Frame::Line(next)] = &read[..] else { panic!("{read:?}") };
        prop_assert_eq!((outline.id(), &next[..]), (Some(Id::new(&id.to_string())), "next"));
    }
}
