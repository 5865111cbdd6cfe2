//! The relay under every split and every cut of its input.

#[path = "../../../tests/proxy/support/api.rs"]
#[expect(dead_code, reason = "shared with the tests that use sockets")]
mod api;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::{Break, Relay};
use crate::config::Hold;
use crate::proxy::limits::Budget;
use api::{APIS, Api};

const HOLDS: [Hold; 3] = [Hold::Opening, Hold::ToolCalls, Hold::Everything];

/// What the client is sent, and how the stream ends.
fn relay<'a>(hold: Hold, chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<u8>, Result<bool, Break>) {
    let budget = Budget::new(1 << 20);
    let (mut relay, mut sent) = (Relay::new(hold, budget.share()), Vec::new());
    let fed = chunks.into_iter().try_for_each(|chunk| {
        let fed = relay.feed(chunk);
        sent.extend(relay.take_released().unwrap_or_default());
        fed
    });
    let ended = fed.and_then(|()| relay.end()).map(|failure| failure.is_none());
    sent.extend(relay.take_released().unwrap_or_default());
    drop(relay);
    assert_eq!(budget.available(), 1 << 20);
    (sent, ended)
}

fn text_then_tool_call(api: Api) -> [String; 2] {
    [[api.opening(), api.ping(), api.text("héllo")].concat(), api.tool_call().concat() + &api.closing()]
}

#[test]
fn a_healthy_stream_comes_out_unchanged_under_every_split_and_line_ending() {
    for (api, hold) in APIS.into_iter().flat_map(|api| HOLDS.map(|hold| (api, hold))) {
        for ending in ["\n", "\r\n", "\r"] {
            let stream = text_then_tool_call(api).concat().replace("\r\n", "\n").replace('\n', ending);
            let expected = (stream.clone().into_bytes(), Ok(true));
            assert_eq!(relay(hold, stream.as_bytes().chunks(1)), expected);
            for at in 0..stream.len() {
                assert_eq!(relay(hold, <[_; 2]>::from(stream.as_bytes().split_at(at))), expected, "{api:?} at {at}");
            }
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_either_whole_or_a_failure_that_shows_no_tool_call() {
    for api in APIS {
        let [text, rest] = text_then_tool_call(api);
        let stream = text.clone() + &rest;
        let whole_call = stream.len() - api.closing().len();
        for at in 0..stream.len() {
            let (sent, ended) = relay(Hold::ToolCalls, [&stream.as_bytes()[..at]]);
            assert!(stream.as_bytes().starts_with(sent.trim_ascii_end()));
            match ended {
                Ok(_) => assert!(
                    sent.trim_ascii_end().len() > whole_call
                        && sent.trim_ascii_end().ends_with(b"}") | sent.trim_ascii_end().ends_with(b"[DONE]"),
                    "{api:?} at {at}"
                ),
                Err(_) => {
                    assert!(sent.is_empty() || sent.trim_ascii_end() == text.trim_end().as_bytes(), "{api:?} at {at}")
                }
            }
            let (sent, ended) = relay(Hold::Everything, [&stream.as_bytes()[..at]]);
            assert_eq!(sent.is_empty(), ended.is_err(), "{api:?} at {at}");
        }
    }
}

/// Events of one API in any order, with noise between them.
fn any_stream() -> impl Strategy<Value = Vec<u8>> {
    select(&APIS).prop_flat_map(|api| {
        let [start, end] = api.tool_call();
        let events =
            vec![api.opening(), api.ping(), api.text("é"), api.reasoning(), start, end, api.closing(), api.error()];
        let piece = prop_oneof![8 => select(events).prop_map(String::into_bytes), 1 => vec(any::<u8>(), 0..20)];
        vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Config::default() })]

    #[test]
    fn how_a_stream_is_split_changes_nothing(stream in any_stream(), hold in select(&HOLDS), cuts in vec(any::<Index>(), 1..20)) {
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(stream.len() + 1)).chain([0, stream.len()]).collect();
        cuts.sort_unstable();
        let (sent, ended) = relay(hold, cuts.windows(2).map(|pair| &stream[pair[0]..pair[1]]));
        let (sent_whole, ended_whole) = relay(hold, [&stream[..]]);
        prop_assert!(stream.starts_with(sent.trim_ascii_end()));
        prop_assert_eq!((sent, ended.map_err(|_| ())), (sent_whole, ended_whole.map_err(|_| ())));
    }
}
