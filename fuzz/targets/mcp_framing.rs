//! Cuts what an MCP peer sends into frames, reads them as messages, and edits those as the wrapper does.

#![no_main]

// The command does not export these modules, so they are compiled in from their source.
#[allow(dead_code, unused_imports)]
#[path = "../../crates/undaunted-cli/src/mcp"]
mod mcp {
    pub(crate) mod wire;
}
#[path = "../../crates/undaunted-cli/src/place.rs"]
mod place;

use futures_util::FutureExt;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use undaunted_fuzz::{assert_json, mutate};

use crate::mcp::wire::{Frame, Frames, Id, LIMIT, Message, Packet};

const SMALL_LIMIT: usize = 16;

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) });

fuzz_target!(|input: &[u8]| {
    let (frames, outlines) = (read(input, LIMIT, 0), read(input, SMALL_LIMIT, input.len() / 2));
    let lines = input.split_inclusive(|byte| *byte == b'\n').count();
    assert_eq!((frames.len(), outlines.len()), (lines, lines), "a line was lost, or split in two");
    for (frame, outline) in frames.into_iter().zip(outlines) {
        let Frame::Line(line) = frame else { panic!("{frame:?} is within the limit") };
        match (outline, Message::parse(line.clone())) {
            (Frame::Line(same), _) => assert_eq!(same, line),
            (Frame::TooLarge(outline), Ok(message)) => check_outline(&outline.expect("it is a message"), &message),
            (Frame::TooLarge(_), Err(_)) => {}
        }
        Packet::parse(line).map(Packet::into_messages).unwrap_or_default().into_iter().for_each(check_edits);
    }
});

/// The frames of `input`, when it arrives in two pieces.
fn read(input: &[u8], limit: usize, split: usize) -> Vec<Frame> {
    let (first, second) = input.split_at(split);
    let mut frames = Frames::new(first.chain(second), limit);
    std::iter::from_fn(|| frames.next().now_or_never().unwrap().unwrap()).collect()
}

/// Whoever waits for a message that is too large must be the one who is told so.
fn check_outline(outline: &Message, message: &Message) {
    assert_eq!((outline.role(), outline.method()), (message.role(), message.method()));
    if message.id().is_none_or(|id| !id.as_json().starts_with(['{', '['])) {
        assert_eq!(outline.id(), message.id());
    }
}

/// Splices into the text must come to the same as edits of a tree, and leave the message able to find its parts.
fn check_edits(message: Message) {
    let tree = serde_json::from_str::<Value>(message.as_str());
    let (id, was_error, had_content) = (Id::new(r#""ours""#), message.is_error(), message.has(&["content"]));
    let edited = message.with_id(&id).with_item(&["content"], &json!("note")).with(&["_meta", "progressToken"], "12");
    assert_eq!((edited.id(), edited.is_error(), edited.has(&["content"])), (Some(id), was_error, had_content));

    if let Ok(mut tree) = tree {
        tree["id"] = json!("ours");
        let body = if !edited.is_response() {
            "params"
        } else if tree["error"].is_null() {
            "result"
        } else {
            "error"
        };
        if let Some(Value::Array(content)) = tree.pointer_mut(&format!("/{body}/content")) {
            content.push(json!("note"));
        }
        if let Some(token) = tree.pointer_mut(&format!("/{body}/_meta/progressToken")) {
            *token = json!(12);
        }
        assert_eq!(serde_json::from_str::<Value>(edited.as_str()).unwrap(), tree);
    }

    let line = edited.with_member("_meta", "ours", json!(1)).into_line();
    assert_eq!(line.find(['\n', '\r']), Some(line.len() - 1), "a message is one line");
    assert_json(line.as_bytes());
}
