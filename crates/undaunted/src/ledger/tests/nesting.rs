//! Which records are one effect, so that a finding about one settles the other.

use super::*;
use crate::ledger::nesting::Nesting;
use crate::ledger::presence::LEASE;

fn record(id: &str, operation: &str, fingerprint: &str) -> Record {
    let [id, operation, fingerprint] = [id, operation, fingerprint].map(String::from);
    Record { id, operation, fingerprint, started: DAY, changed: DAY, ..Record::default() }
}

fn settles_the_outer(inner: Record) -> bool {
    Nesting::of(&[&record("outer", "charge", "five"), &inner]).whole_call(1) == 0
}

#[test]
fn a_relayed_write_does_not_settle_another_of_the_same_tool_or_arguments() {
    let relayed = |operation, fingerprint| Record { relayed: true, ..record("inner", operation, fingerprint) };
    assert!(settles_the_outer(relayed("charge", "five")));
    assert!(!settles_the_outer(relayed("charge", "six")));
    assert!(!settles_the_outer(relayed("refund", "five")));
}

#[test]
fn a_relayed_write_does_not_settle_one_that_was_not_running_when_it_came() {
    for (started, settles) in [(DAY - 1, false), (DAY + LEASE, true), (DAY + LEASE + 1, false)] {
        assert_eq!(settles_the_outer(Record { relayed: true, started, ..record("inner", "charge", "five") }), settles);
    }
}

#[test]
fn an_inner_write_is_the_same_call_if_it_shares_the_tool_or_the_arguments() {
    for (tool, arguments, settles) in [("charge", "six", true), ("post", "five", true), ("post", "six", false)] {
        let inner = Record { within: Some("outer".to_owned()), ..record("inner", tool, arguments) };
        assert_eq!(settles_the_outer(inner), settles, "{tool} of {arguments}");
    }
}
