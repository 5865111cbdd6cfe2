//! The gates that are due an exchange with Redis.

use std::collections::{HashMap, HashSet};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::sync::{lock, wait_while};

#[derive(Default)]
pub(super) struct WorkQueue {
    items: Mutex<Items>,
    added: Condvar,
}

#[derive(Default)]
struct Items {
    now: Work,
    later: HashMap<String, Instant>,
}

#[derive(Default)]
pub(super) struct Work {
    pub(super) names: HashSet<String>,
    /// Announcements may have been missed, so every gate is due.
    pub(super) everything: bool,
    /// The announcements of an operator's orders.
    pub(super) orders: Vec<String>,
}

impl Work {
    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.orders.is_empty() && !self.everything
    }
}

impl WorkQueue {
    pub(super) fn add(&self, name: &str) {
        lock(&self.items).now.names.insert(name.to_owned());
        self.added.notify_one();
    }

    pub(super) fn add_order(&self, order: &str) {
        lock(&self.items).now.orders.push(order.to_owned());
        self.added.notify_one();
    }

    pub(super) fn add_everything(&self) {
        lock(&self.items).now.everything = true;
        self.added.notify_one();
    }

    /// For the thread that takes the work, which therefore need not be woken.
    pub(super) fn add_at(&self, name: &str, at: Instant) {
        lock(&self.items).later.insert(name.to_owned(), at);
    }

    /// Waits for work, up to `patience`. There may be none.
    pub(super) fn take(&self, patience: Duration) -> Work {
        let items = lock(&self.items);
        let soonest = items.later.values().min().map(|at| at.saturating_duration_since(Instant::now()));
        let is_idle = |items: &mut Items| items.now.is_empty();
        let mut items = wait_while(&self.added, items, soonest.unwrap_or(patience).min(patience), is_idle);
        let (mut work, now) = (std::mem::take(&mut items.now), Instant::now());
        work.names.extend(items.later.extract_if(|_, at| *at <= now).map(|(name, _)| name));
        work
    }
}
