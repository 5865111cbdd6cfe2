//! The rules, stepped through time across several processes.

mod derived;
mod explicit;
mod nesting;
mod retention;
mod settling;
mod stored;
mod waiting;

use std::collections::HashSet;

use serde_json::json;

use super::presence::LocalView;
use super::record::Record;
use super::rules::{Claimant, Ruling, claim};
use super::time::{DAY, Millis};
use super::{Attribution, Ending, Receipt, Resolution, Write, endings};

const RUN: Ruling = Ruling::Run { in_doubt: false };

/// The records under one key, and everyone who deals with them.
#[derive(Default)]
struct World {
    records: Vec<Record>,
    now: Millis,
    tokens: u64,
    occupied: HashSet<u64>,
    ended: HashSet<&'static str>,
}

struct Call {
    process: &'static str,
    write: Write,
    caller: u64,
    runner: u64,
    arrived: Millis,
    made: Millis,
    following: Option<String>,
    ruling: Ruling,
}

impl World {
    fn as_seen_by<T>(&mut self, process: &str, rule: impl FnOnce(&mut Vec<Record>, &LocalView) -> T) -> T {
        super::retention::prune(&mut self.records, self.now);
        let is_held = &|token| self.occupied.contains(&token);
        let has_ended = &|process: &str| self.ended.contains(process);
        rule(&mut self.records, &LocalView { now: self.now, process, is_held, has_ended })
    }

    fn call(&mut self, process: &'static str, write: Write) -> Call {
        self.call_made_at(self.now, process, write)
    }

    fn call_made_at(&mut self, made: Millis, process: &'static str, write: Write) -> Call {
        self.tokens += 2;
        let (caller, runner) = (self.tokens - 1, self.tokens);
        self.occupied.extend([caller, runner]);
        let mut call = Call { process, write, caller, runner, arrived: self.now, made, following: None, ruling: RUN };
        self.ask(&mut call);
        call
    }

    fn ask(&mut self, call: &mut Call) -> Ruling {
        let Call { caller, runner, arrived, made, .. } = *call;
        let (new_id, following) = (&runner.to_string(), call.following.as_deref());
        let claimant = Claimant { write: &call.write, caller, runner, arrived, made, following, new_id };
        let (ruling, index) = self.as_seen_by(call.process, |records, view| claim(records, &claimant, view));
        let index = index.filter(|_| !matches!(ruling, Ruling::Conflict | Ruling::Reworded));
        call.following = index.map(|index| self.records[index].id.clone());
        call.ruling = ruling.clone();
        ruling
    }

    fn with_record<T>(&mut self, process: &str, call: &Call, rule: impl FnOnce(&mut Record, &LocalView) -> T) -> T {
        self.as_seen_by(process, |records, view| {
            rule(records.iter_mut().find(|record| Some(&record.id) == call.following.as_ref()).unwrap(), view)
        })
    }

    fn finish(&mut self, call: &Call, ending: Ending) -> bool {
        self.with_record(call.process, call, |record, view| endings::finish(record, call.runner, &ending, view))
    }

    fn resolve(&mut self, call: &Call, resolution: Resolution) -> bool {
        self.with_record("person", call, |record, view| {
            endings::resolve(record, &resolution, &Attribution::new("ann"), view)
        })
    }

    /// Makes a call that runs, and whose caller sees it end.
    fn run(&mut self, write: Write, ending: Ending) -> Call {
        let call = self.call("a", write);
        assert_eq!(call.ruling, RUN);
        self.finish(&call, ending);
        if call.write.key.is_none() {
            endings::deliver(&mut self.records, call.following.as_ref().unwrap());
        }
        call
    }

    fn heartbeat(&mut self, process: &str) {
        self.now += 1000;
        self.as_seen_by(process, |records, view| records.iter_mut().for_each(|record| record.renew(view)));
    }
}

fn derived() -> Write {
    Write::new("charge", &json!({"cents": 5}))
}

fn explicit() -> Write {
    derived().with_key("order-1")
}

fn done(result: &str) -> Ending {
    Ending::Done(Receipt::new(result))
}

fn stored(result: &str) -> Ruling {
    Ruling::Done(Receipt::new(result))
}
