//! A call driven as a binding would drive it: through JSON, with no runtime.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{Wake, Waker};

use serde_json::{Value, from_value, json};
use undaunted::ledger::Write;
use undaunted::store::Store;
use undaunted_bridge::{Call, CallOptions, Plan, Policy, Signal, Target};

fn plan(options: Value, settings: Value) -> Plan {
    let policy = Policy::preset(false).with(from_value(settings).unwrap()).unwrap();
    let target = Target { name: "a".into(), gate: None, prices: None };
    Plan::new(from_value(options).unwrap(), &policy, vec![target], None).unwrap()
}

fn step(call: &mut Call) -> Value {
    json!(call.poll(Waker::noop().clone()))
}

#[derive(Default)]
struct Wakes(AtomicU32);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn a_taught_error_is_retried_after_a_wait_that_a_test_can_skip() {
    let rules = json!([{"phrase": "warming up", "kind": "overloaded"}]);
    let plan = plan(json!({"name": "ask"}), json!({"rules": rules, "initial_delay": "5s", "jitter": "none"}));
    let mut call = Call::new(&plan, CallOptions::default());
    assert_eq!(step(&mut call), json!({"step": "attempt", "target": 0, "number": 1, "timeout": 60.0, "key": null}));

    let failure = json!({"kind": "other", "action": "stop", "delivery": "unknown"});
    assert!(call.fail(1, from_value(json!({"failure": failure, "body": "It is warming up."})).unwrap()));
    assert_eq!(step(&mut call)["failure"]["kind"], "overloaded");
    assert_eq!(step(&mut call)["step"], "wait");
    assert_eq!(call.skip_wait(false), Ok(true));
    assert_eq!(step(&mut call)["number"], 2);

    call.succeed(2, None);
    assert_eq!(step(&mut call), json!({"step": "finish", "winner": 2}));
    assert!(call.report().waited.as_secs() >= 5);
}

#[test]
fn the_first_content_wakes_the_binding_once_to_abandon_the_loser() {
    let plan = plan(json!({"name": "ask", "streaming": true}), json!({"hedge_after": "1ns"}));
    let (mut call, wakes) = (Call::new(&plan, CallOptions::default()), Arc::new(Wakes::default()));
    assert_eq!([step(&mut call)["number"].clone(), step(&mut call)["number"].clone()], [1, 2]);
    call.poll(wakes.clone().into());

    assert!(call.signal(2, Signal::Content) && call.signal(2, Signal::Content));
    assert_eq!(wakes.0.load(Ordering::Relaxed), 1);
    assert!(!call.signal(1, Signal::Content) && !call.signal(1, Signal::WriteBegan));
    assert_eq!(step(&mut call), json!({"step": "abandon", "number": 1, "timed_out": false, "grace": null}));
}

#[test]
fn a_write_that_ends_after_its_caller_has_left_answers_the_repeat() {
    let (plan, store) = (plan(json!({"name": "pay", "effect": "write"}), json!({})), Store::memory());
    let begin = || {
        let write = Write::new("pay", &json!(1999)).with_key("order-42");
        Call::new(&plan, CallOptions { write: Some((&store, write)), ..CallOptions::default() })
    };
    let mut call = begin();
    assert_eq!(step(&mut call)["key"], "order-42");
    assert_eq!(call.leave_running(1), Some(600.0));
    call.cancel();
    call.succeed(1, Some("paid".into()));

    let mut repeat = begin();
    assert_eq!(step(&mut repeat), json!({"step": "finish", "winner": null}));
    assert_eq!(repeat.replay().and_then(|receipt| receipt.result()), Some("paid"));
}

#[test]
fn a_misspelt_setting_or_option_is_refused_by_name() {
    let refusal = Policy::preset(true).with(from_value(json!({"timeout": "soon"})).unwrap()).unwrap_err();
    assert!(refusal.to_string().starts_with("`timeout`"), "{refusal}");
    let refusal = from_value::<undaunted_bridge::PlanOptions>(json!({"name": "ask", "streamng": true})).unwrap_err();
    assert!(refusal.to_string().contains("streamng"), "{refusal}");
}
