//! Relays one stream of server-sent events: held as it is, translated, and carried on after a cut.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use undaunted::Kind;
use undaunted::dialect::Api;
use undaunted::dialect::translate::{Continuation, Translator};
use undaunted::recovery::Signal;
use undaunted::stream::{Ending, Fields, HoldBack, SseHolder, frames};
use undaunted_fuzz::{APIS, assert_json, mutate, question, translation};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) });

fuzz_target!(|stream: &[u8]| {
    // Reading every input in every way would leave time for too few inputs.
    let choice = stream.len();
    let hold = [HoldBack::Opening, HoldBack::ToolCalls, HoldBack::Everything][choice % 3];
    let step = 1 + choice % 7;
    assert_eq!(frames(stream).collect::<Vec<_>>().concat(), stream);
    check_holding(stream, hold, step);
    for target in APIS {
        check_translation(stream, APIS[choice % APIS.len()], target, step);
        check_continuation(stream, target);
    }
});

/// What the client is sent when the stream arrives `step` bytes at a time, and how it ends.
fn held(stream: &[u8], hold: HoldBack, step: usize) -> (Vec<u8>, Ending) {
    let (mut holder, mut sent, mut is_committed) = (SseHolder::new(hold), Vec::new(), false);
    let mut release = |holder: &mut SseHolder| {
        while let Some(signal) = holder.poll_signal() {
            is_committed |= signal == Signal::Committed;
        }
        sent.extend(holder.take_released().unwrap_or_default());
        assert!(is_committed || sent.is_empty(), "the client saw part of an attempt that may yet be retried");
    };
    let fed = stream.chunks(step).try_for_each(|piece| {
        let fed = holder.feed(piece);
        release(&mut holder);
        fed
    });
    let ending = fed.map_or_else(Ending::Broken, |()| holder.end(None));
    release(&mut holder);
    (sent, ending)
}

fn check_holding(stream: &[u8], hold: HoldBack, step: usize) {
    let (sent, ending) = held(stream, hold, usize::MAX);
    assert!(stream.starts_with(sent.trim_ascii_end()), "the client was sent bytes that are not the target's");
    // The last byte of a CRLF may come after the rest of its frame has gone.
    let (sent_in_pieces, ending_in_pieces) = held(stream, hold, step);
    assert_eq!((sent.trim_ascii_end(), ending), (sent_in_pieces.trim_ascii_end(), ending_in_pieces));
}

/// What the client is sent, which is checked to be JSON, and whether the translator found the stream whole.
fn translated(stream: &[u8], mut translator: Translator, step: usize) -> (Vec<u8>, bool) {
    let is_whole = stream.chunks(step).try_for_each(|piece| translator.feed(piece)).and_then(|()| translator.end());
    let sent = translator.take_events();
    for event in frames(&sent).filter_map(Fields::of).filter(|event| event.data != "[DONE]") {
        assert_json(event.data.as_bytes());
    }
    (sent, is_whole.is_ok())
}

fn check_translation(stream: &[u8], client: Api, target: Api, step: usize) {
    let translation = translation(client, target);
    let (sent, is_whole) = translated(stream, translation.translator(), usize::MAX);
    let (sent_in_pieces, is_whole_in_pieces) = translated(stream, translation.translator(), step);
    // Ids are made up afresh for each answer, so the bytes themselves differ.
    assert_eq!((frames(&sent).count(), is_whole), (frames(&sent_in_pieces).count(), is_whole_in_pieces));

    let (_, ending) = held(&sent, HoldBack::Everything, usize::MAX);
    let looks_cut = matches!(&ending, Ending::Broken(failure) if failure.kind == Kind::Network);
    let is_faithful = if is_whole { !looks_cut } else { !matches!(ending, Ending::Whole(_)) };
    assert!(is_faithful, "{target:?} to {client:?} ends as {ending:?}: {}", String::from_utf8_lossy(&sent));
}

/// Takes the first half of the events for what the client has, and the whole stream for the next attempt.
fn check_continuation(stream: &[u8], api: Api) {
    let half: usize = frames(stream).take(frames(stream).count() / 2).map(<[u8]>::len).sum();
    let Some(continuation) = Continuation::after(api, question(api), &stream[..half]) else { return };
    let is_prefill = half.is_multiple_of(2);
    assert_json(&continuation.request(question(api), is_prefill).expect("the question is JSON"));
    translated(stream, continuation.translator(None, is_prefill), usize::MAX);
}
