//! What a stream's holder releases, signals and concludes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use undaunted::dialect::Event;
use undaunted::failure::Circumstance;
use undaunted::recovery::Signal::{self, *};
use undaunted::stream::{Ending, HoldBack, Holder, SseHolder};
use undaunted::{Failure, Kind};

use crate::properties::seeded;
use crate::streams::{chunk, data, scripts, sse};
use crate::user_rules::rules;
use crate::verdict;

const HOLDS: [HoldBack; 3] = [HoldBack::Opening, HoldBack::ToolCalls, HoldBack::Everything];

/// What the client is sent, and how the stream ends.
fn relay<'a>(hold: HoldBack, pieces: impl IntoIterator<Item = &'a [u8]>) -> (Vec<u8>, Ending) {
    let (mut holder, mut sent) = (SseHolder::new(hold), Vec::new());
    let fed = pieces.into_iter().try_for_each(|piece| {
        let fed = holder.feed(piece);
        sent.extend(holder.take_released().unwrap_or_default());
        fed
    });
    let ending = fed.map_or_else(Ending::Broken, |()| holder.end(None));
    sent.extend(holder.take_released().unwrap_or_default());
    (sent, ending)
}

fn frames(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {}\n\n", data(event))).collect()
}

fn relayed(events: &[Value]) -> (String, Ending) {
    let (sent, ending) = relay(HoldBack::ToolCalls, [frames(events).as_bytes()]);
    (String::from_utf8(sent).unwrap(), ending)
}

#[track_caller]
fn signals(holder: &mut Holder, event: Value) -> Vec<Signal> {
    holder.push_event(None, &data(&event)).unwrap();
    std::iter::from_fn(|| holder.poll_signal()).collect()
}

fn text(text: &str) -> Value {
    chunk(0, json!({"content": text}), None)
}

fn call(index: u64, arguments: &str, reason: Option<&str>) -> Value {
    chunk(0, json!({"tool_calls": [{"index": index, "function": {"name": "pay", "arguments": arguments}}]}), reason)
}

fn finish(reason: &str) -> Value {
    chunk(0, json!({}), Some(reason))
}

fn reset() -> Option<Failure> {
    Some(Failure::new(Kind::Network))
}

#[test]
fn a_healthy_stream_comes_out_unchanged_under_every_split_and_line_ending() {
    for (script, hold) in scripts().iter().flat_map(|script| HOLDS.map(|hold| (script, hold))) {
        for newline in ["\n", "\r\n", "\r"] {
            let stream = format!("\u{feff}: hello{newline}{newline}{}", sse(script, newline)).into_bytes();
            let expected = (stream.clone(), Ending::Whole(None));
            assert_eq!(relay(hold, stream.chunks(1)), expected);
            for at in (0..stream.len()).step_by(3) {
                assert_eq!(relay(hold, <[_; 2]>::from(stream.split_at(at))), expected, "at {at}");
            }
        }
    }
}

#[test]
fn a_stream_cut_before_its_finish_is_broken_and_shows_no_part_of_a_call() {
    for script in scripts() {
        let until = |wanted| script.iter().position(|(_, event)| *event == wanted);
        let before_calls = sse(&script[..until(Event::ToolCallPart).unwrap()], "\n").len();
        let calls_whole = until(Event::ToolCallsWhole).map_or(usize::MAX, |at| sse(&script[..at], "\n").len());
        let stream = sse(&script[..=until(Event::Finished).unwrap()], "\n");
        for at in 0..stream.trim_end().len() {
            let (sent, ending) = relay(HoldBack::ToolCalls, [&stream.as_bytes()[..at]]);
            assert!(matches!(ending, Ending::Broken(_)), "{}", &stream[..at]);
            assert!(sent.len() <= before_calls || sent.len() > calls_whole, "{}", &stream[..at]);
            assert_eq!(relay(HoldBack::Everything, [&stream.as_bytes()[..at]]).0, b"");
        }
    }
}

#[test]
fn each_stage_of_an_answer_gives_its_signals() {
    let holder = &mut Holder::new(HoldBack::ToolCalls);
    assert_eq!(signals(holder, text("")), [Bytes]);
    assert_eq!(signals(holder, text("Hel")), [Content, Committed]);
    assert_eq!(signals(holder, json!("")), [Bytes]);
    assert_eq!(signals(holder, finish("stop")), [Content, Answered(None)]);
    let usage = |output| json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": output}});
    assert!(signals(holder, usage(1)).contains(&Usage(undaunted::Usage::new(7, 1))));
    assert!(signals(holder, usage(3)).contains(&Usage(undaunted::Usage::new(7, 3))));
}

#[test]
fn pings_are_progress_only_while_a_block_of_thinking_is_open() {
    let item = |stage: &str| json!({"type": format!("response.output_item.{stage}"), "item": {"type": "reasoning"}});
    let block = json!({"type": "content_block_start", "content_block": {"type": "thinking"}});
    for (open, close) in [(block, json!({"type": "content_block_stop"})), (item("added"), item("done"))] {
        let (holder, ping) = (&mut Holder::new(HoldBack::ToolCalls), || json!({"type": "ping"}));
        let told = [ping(), open, ping(), close, ping()].map(|event| signals(holder, event));
        assert_eq!(told, [[Bytes], [Progress], [Progress], [Bytes], [Bytes]]);
    }
}

#[test]
fn an_unknown_event_before_any_content_is_held() {
    let (created, overload) = (json!({"type": "response.created"}), json!({"error": {"code": 503}}));
    for unknown in [json!({"type": "codex.rate_limits"}), json!({"type": "response.metadata"}), json!("working")] {
        let (sent, ending) = relayed(&[unknown.clone(), created.clone(), unknown.clone(), overload.clone()]);
        assert!(sent.is_empty() && matches!(ending, Ending::Broken(it) if it.kind == Kind::Overloaded), "{unknown}");

        let healthy = [unknown.clone(), text("Hi"), unknown, finish("stop")];
        assert_eq!(relayed(&healthy), (frames(&healthy), Ending::Whole(None)));
    }
}

#[test]
fn a_page_or_a_stream_of_no_known_shape_is_no_answer() {
    for body in ["<html>\n\n<p>Sign in</p>\n</html>", "data: {\"token\": \"a\"}\n\ndata: [DONE]\n\n"] {
        let (sent, ending) = relay(HoldBack::Opening, [body.as_bytes()]);
        assert!(sent.is_empty() && matches!(ending, Ending::Broken(it) if it.kind == Kind::ServerError), "{body}");
    }
}

#[test]
fn an_abort_is_a_failure_whatever_came_before_it() {
    for (before, shown) in [(text(""), false), (call(0, "{\"a", None), false), (text("Hel"), true)] {
        let (sent, ending) = relayed(&[before.clone(), finish("abort"), json!("[DONE]")]);
        assert_eq!(sent, if shown { frames(&[before]) } else { String::new() });
        assert!(matches!(ending, Ending::Broken(failure) if failure.kind == Kind::ServerError));
    }
}

#[test]
fn a_finish_reason_on_the_first_of_two_calls_ends_nothing() {
    let holder = &mut Holder::new(HoldBack::ToolCalls);
    assert_eq!(signals(holder, call(0, "{}", Some("tool_calls"))), [Content]);
    assert_eq!(signals(holder, call(1, "{}", Some("tool_calls"))), [Content]);
    assert_eq!(signals(holder, json!("[DONE]")), [Content, Committed, Answered(None)]);

    let (sent, ending) = relayed(&[call(0, "{}", Some("tool_calls")), call(1, "{", None)]);
    assert!(sent.is_empty() && matches!(ending, Ending::Broken(_)));
}

#[test]
fn a_suspect_answer_is_held_whole_unless_part_of_it_was_shown() {
    let half = call(0, "{\"text\": \"Hel", None);
    for events in [[text(""), finish("stop"), json!("[DONE]")], [half.clone(), finish("tool_calls"), json!("[DONE]")]] {
        let mut holder = SseHolder::new(HoldBack::ToolCalls);
        holder.feed(frames(&events).as_bytes()).unwrap();
        assert!(holder.is_over());
        assert!(matches!(holder.end(None), Ending::Doubtful(failure) if failure.is(Circumstance::Suspect)));
        assert_eq!((holder.take_released(), holder.into_held()), (None, frames(&events).into()));
    }
    let events = [text("Paying."), half, finish("tool_calls")];
    let (sent, ending) = relayed(&events);
    assert!(sent == frames(&events) && matches!(ending, Ending::Whole(Some(it)) if it.is(Circumstance::Suspect)));
}

#[test]
fn calls_are_told_apart_however_a_server_numbers_them() {
    for calls in [
        [call(0, "{}", None), call(0, "{\"a\":", None), call(0, "1}", None)],
        [call(0, "{\"a\":", None), call(1, "", None), call(0, "1}", None)],
    ] {
        assert_eq!(relayed(&[&calls[..], &[finish("tool_calls")]].concat()).1, Ending::Whole(None));
    }
}

#[test]
fn a_lost_connection_spoils_an_answer_only_before_its_finish_reason() {
    let stop = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}});
    let delta = json!({"type": "content_block_delta", "delta": {"text": "Hi"}});
    for events in [[text("Hi"), finish("stop")], [call(0, "{}", None), finish("tool_calls")], [delta, stop]] {
        let after = |count: usize, broke| {
            let mut holder = SseHolder::new(HoldBack::Everything);
            holder.feed(frames(&events[..count]).as_bytes()).unwrap();
            holder.end(broke)
        };
        assert_eq!([after(2, reset()), after(2, None)], [Ending::Whole(None), Ending::Whole(None)]);
        assert_eq!(after(1, reset()), Ending::Broken(reset().unwrap()));
    }
}

#[test]
fn an_error_in_a_stream_meets_the_users_rules() {
    let mut holder = SseHolder::new(HoldBack::ToolCalls).with_rules(rules("{ code = 7, kind = 'auth' }").unwrap());
    assert_eq!(verdict(holder.feed(b"error: {\"code\": 7}\n\n").err()), "auth/stop");
    assert_eq!(holder.error_data(), Some("{\"code\": 7}"));
}

#[test]
fn parsed_chunks_are_held_by_the_same_rules() {
    let run = |needs_finish, chunks: &[Value]| {
        let mut holder = Holder::new(HoldBack::ToolCalls).requiring_finish(needs_finish);
        let push = |chunk: &Value| holder.push_chunk(&serde_json::from_value(chunk.clone()).unwrap()).unwrap();
        let released: Vec<bool> = chunks.iter().map(push).collect();
        (released, holder.end(None))
    };
    let call = |arguments| json!({"tool_calls": [{"index": 0, "arguments": arguments}]});
    let chunks = [json!({}), json!({"content": true}), call("{"), call("}"), json!({"finish_reason": "tool_calls"})];
    assert_eq!(run(true, &chunks), (vec![false, true, false, false, false], Ending::Whole(None)));
    assert!(matches!(run(true, &chunks[..4]).1, Ending::Broken(_)));
    assert_eq!(run(false, &chunks[..4]).1, Ending::Whole(None));
    assert!(matches!(run(false, &chunks[..3]).1, Ending::Broken(_)));
}

#[test]
fn an_answer_is_whole_only_from_its_finish_and_a_poor_one_is_over_only_at_its_close() {
    for (first, stages) in [
        (text("Hi"), [(false, false), (true, false), (true, false)]),
        (text(""), [(false, false), (false, false), (false, true)]),
    ] {
        let mut holder = SseHolder::new(HoldBack::ToolCalls);
        let seen = [first, finish("stop"), json!("[DONE]")].map(|event| {
            holder.feed(frames(&[event]).as_bytes()).unwrap();
            (holder.is_answered(), holder.is_over())
        });
        assert_eq!(seen, stages);
    }
}

#[test]
fn bytes_are_released_only_with_the_signal_that_forbids_a_retry() {
    let (mut holder, opening) = (SseHolder::new(HoldBack::ToolCalls), frames(&[text("")]));
    let mut feed = |bytes: &str| {
        holder.feed(bytes.as_bytes()).unwrap();
        (Vec::from_iter(std::iter::from_fn(|| holder.poll_signal())), holder.held_len())
    };
    assert_eq!(feed(&opening[..9]), (vec![Bytes], 9));
    assert_eq!(feed(&opening[9..]), (vec![Bytes], opening.len()));
    assert_eq!(feed(&frames(&[text("Hi")])), (vec![Content, Committed], 0));
}

#[test]
fn an_answer_that_was_ended_for_length_is_whole_at_once_with_a_remark() {
    let holder = &mut Holder::new(HoldBack::ToolCalls);
    signals(holder, text("Hel"));
    let told = signals(holder, finish("length"));
    assert!(matches!(&told[..], [Content, Answered(Some(it))] if it.kind == Kind::OutputTruncated), "{told:?}");
}

#[test]
fn a_finish_after_a_bad_sample_does_not_make_it_an_answer() {
    let bad = call(0, "{}", Some("MALFORMED_FUNCTION_CALL"));
    let (sent, ending) = relayed(&[bad, finish("stop"), json!("[DONE]")]);
    assert!(sent.is_empty() && matches!(&ending, Ending::Doubtful(it) if it.is(Circumstance::BadSample)), "{ending:?}");
}

#[test]
fn half_an_event_at_the_close_spoils_an_answer_only_if_it_could_have_been_part_of_it() {
    let answer = frames(&[text("Hi"), finish("stop")]);
    let first_call = frames(&[call(0, "{}", Some("tool_calls"))]);
    let half = r#"data: {"choices": [{"delta": {"tool_calls"#;
    for (before, rest, is_whole) in [
        (&answer, half, true),
        (&answer, r#"data: {"error": {"code": 503}}"#, false),
        (&first_call, "data: [DO", true),
        (&first_call, half, false),
        (&frames(&[text("Hi")]), "data: [DO", false),
    ] {
        let (sent, ending) = relay(HoldBack::ToolCalls, [before.as_bytes(), rest.as_bytes()]);
        assert_eq!(ending == Ending::Whole(None), is_whole, "{before}{rest}: {ending:?}");
        assert!(!is_whole || sent == before.as_bytes(), "{before}{rest}");
    }
}

#[test]
fn a_last_event_that_lacks_only_its_blank_line_counts() {
    let stream = frames(&[text("Hi"), finish("stop")]);
    assert_eq!(
        relay(HoldBack::ToolCalls, [stream.trim_end().as_bytes()]),
        (stream.clone().into(), Ending::Whole(None))
    );
    let closed = format!("{stream}data: [DONE]");
    assert_eq!(relay(HoldBack::ToolCalls, [closed.as_bytes()]), (closed.into(), Ending::Whole(None)));
}

#[test]
fn the_opening_is_the_first_event_other_than_a_ping_if_that_was_held() {
    let pings = "event: ping\ndata: {}\n\nevent: keepalive\ndata: {}\n\n: wait\n\n";
    for (first, is_held) in [(chunk(0, json!({"role": "assistant"}), None), true), (text("Hi"), false)] {
        let mut holder = SseHolder::new(HoldBack::ToolCalls);
        holder.feed([pings, &frames(&[first.clone(), text("")])].concat().as_bytes()).unwrap();
        assert_eq!(holder.take_opening(), is_held.then(|| data(&first)));
    }
}

#[test]
fn an_event_past_the_limit_fails_the_stream() {
    let mut holder = SseHolder::new(HoldBack::ToolCalls);
    holder.feed(frames(&[text("Hi")]).as_bytes()).unwrap();
    holder.feed(&vec![b':'; 16 << 20]).unwrap();
    assert!(holder.feed(b"::").unwrap_err().reason.contains("16 MiB"));
}

/// Events of one API in any order, with noise between them.
fn any_stream() -> impl Strategy<Value = Vec<u8>> {
    select(scripts().to_vec()).prop_flat_map(|script| {
        let events = script.into_iter().map(|(event, _)| event).chain([json!({"error": {"code": 503}})]);
        let events: Vec<_> = events.map(|event| frames(&[event]).into_bytes()).collect();
        vec(prop_oneof![8 => select(events), 1 => vec(any::<u8>(), 0..20)], 0..12).prop_map(|pieces| pieces.concat())
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn how_a_stream_is_split_changes_nothing(stream in any_stream(), hold in select(&HOLDS), cuts in vec(any::<Index>(), 1..20)) {
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(stream.len() + 1)).chain([0, stream.len()]).collect();
        cuts.sort_unstable();
        let (sent, ending) = relay(hold, cuts.windows(2).map(|pair| &stream[pair[0]..pair[1]]));
        prop_assert!(stream.starts_with(sent.trim_ascii_end()));
        prop_assert_eq!((sent, ending), relay(hold, [&stream[..]]));
    }
}
