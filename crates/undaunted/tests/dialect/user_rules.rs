use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use undaunted::dialect::{Generation, Rules, classify_json_rpc};
use undaunted::{Delivery, Failure};

use crate::{headers, now, saying, verdict};

pub(crate) fn rules(table: &str) -> Result<Rules, String> {
    #[derive(Deserialize)]
    struct Config {
        rules: Rules,
    }
    toml::from_str::<Config>(&format!("rules = [{table}]")).map(|it| it.rules).map_err(|error| error.to_string())
}

fn ruled(table: &str, status: u16, body: &Value) -> Option<Failure> {
    let (headers, body) = (headers(&[]), body.to_string().into_bytes());
    let failure = Generation::default().read(status, &headers, &body, now()).failure?;
    Some(rules(table).unwrap().apply(failure, &headers, &body))
}

#[test]
fn a_rule_matches_by_status_code_or_phrase() {
    let body = json!({"error": {"code": 7001, "type": "Engine.Cold"}, "hint": "Der Motor ÜBERLEGT noch"});
    for condition in ["status = 418", "code = 7001", "code = '7001'", "code = 'engine_cold'", "phrase = 'überlegt'"] {
        let failure = ruled(&format!("{{ {condition}, kind = 'overloaded' }}"), 418, &body).unwrap();
        assert_eq!((failure.to_string().as_str(), failure.guessed), ("overloaded (your rule 1)", false), "{condition}");
    }
}

#[test]
fn a_phrase_matches_however_either_side_is_spaced() {
    for (phrase, message) in
        [("is\u{a0}cold", "It is cold."), ("is  cold", "It is\ncold."), ("is cold", "It is\u{a0}cold.")]
    {
        let table = format!("{{ phrase = '{phrase}', kind = 'overloaded' }}");
        assert_eq!(verdict(ruled(&table, 400, &saying(message))), "overloaded/retry", "{phrase:?} in {message:?}");
    }
}

#[test]
fn the_first_rule_of_which_all_matches_decides() {
    let table = "{ status = 403, phrase = 'cold', kind = 'auth' }, { phrase = 'c.ld', kind = 'auth' }, \
                 { phrase = 'cold', kind = 'overloaded', action = 'switch' }, { status = 400, kind = 'timeout' }";
    assert_eq!(verdict(ruled(table, 400, &saying("It is cold."))), "overloaded/switch");
    assert_eq!(verdict(ruled(table, 429, &saying("It is hot."))), "rate_limited/retry");
}

#[test]
fn a_failure_that_becomes_worth_retrying_gains_the_wait_in_its_message() {
    let failure = ruled("{ phrase = 'cold', kind = 'overloaded' }", 400, &saying("Tools are cold; try again in 3s."));
    assert_eq!(failure.unwrap().wait_hint, Some(Duration::from_secs(3)));
}

#[test]
fn a_rule_reads_a_finish_reason_but_never_what_the_model_wrote() {
    let answer = |reason| json!({"choices": [{"message": {"content": "It is cold."}, "finish_reason": reason}]});
    let table = "{ phrase = 'cold', kind = 'auth' }, { code = 'hiccup', kind = 'server_error' }";
    assert_eq!(verdict(ruled(table, 200, &answer("length"))), "output_truncated/stop");
    let failure = ruled(table, 200, &answer("hiccup"));
    assert_eq!(failure.as_ref().unwrap().circumstance, None);
    assert_eq!(verdict(failure), "server_error/retry");
}

#[test]
fn a_rule_reads_a_tools_error() {
    let rules = rules("{ phrase = 'reindexing', kind = 'overloaded' }, { code = 42, kind = 'rate_limited' }").unwrap();
    let of = |message: Value| {
        let message = message.to_string().into_bytes();
        verdict(Some(rules.apply(classify_json_rpc(&message).unwrap(), &headers(&[]), &message)))
    };
    assert_eq!(of(json!({"result": {"isError": true, "content": [{"text": "Reindexing"}]}})), "overloaded/retry");
    assert_eq!(of(json!({"error": {"code": 42}})), "rate_limited/retry");
}

#[test]
fn no_rule_changes_what_is_known_of_delivery() {
    let table = "{ phrase = 'oops', kind = 'rate_limited' }";
    assert_eq!(ruled(table, 500, &saying("Oops")).unwrap().delivery, Delivery::Unknown);
    assert_eq!(ruled(table, 400, &saying("Oops")).unwrap().delivery, Delivery::Refused);
}

#[test]
fn a_bad_rule_is_refused_with_its_cause() {
    for (rule, cause) in [
        ("{ kind = 'auth' }", "rule 2 matches nothing"),
        ("{ status = 42, kind = 'auth' }", "rule 2 needs a `status` from 400"),
        ("{ status = 200, kind = 'auth' }", "needs a `code` or a `phrase` too"),
        ("{ phrase = ' ', kind = 'auth' }", "empty `phrase`"),
        ("{ code = '', kind = 'auth' }", "empty `code`"),
        ("{ code = 1.5, kind = 'auth' }", "a string or a whole number"),
        ("{ status = 400 }", "missing field `kind`"),
        ("{ status = 400, kind = 'busy' }", "`overloaded`"),
        ("{ text = 'a', kind = 'auth' }", "`phrase`"),
    ] {
        let error = rules(&format!("{{ status = 400, kind = 'auth' }}, {rule}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
