//! What a call's attempts, its keep-alives and its ending all need.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use undaunted::Report;

use super::revisions::Revisions;
use super::spans::Spans;
use crate::config::{Cut, Overflow};
use crate::proxy::keys::Fingerprint;
use crate::proxy::observer::Wait;
use crate::proxy::reply::Provenance;
use crate::proxy::request::{Inbound, Meaning, Payload};
use crate::proxy::responder::Responder;
use crate::proxy::route::Route;
use crate::proxy::shared::Shared;
use crate::status_page::Progress;
use crate::sync::lock;

pub(in crate::proxy) struct Call {
    pub(super) shared: Arc<Shared>,
    pub(super) route: Arc<Route>,
    pub(in crate::proxy) inbound: Inbound,
    pub(in crate::proxy) meaning: Meaning,
    pub(super) responder: Responder,
    pub(super) spans: Option<Spans>,
    pub(super) progress: Progress,
    pub(super) revisions: Mutex<Revisions>,
    /// The observer has been told of a wait, and not yet of its end.
    is_waiting: AtomicBool,
}

impl Call {
    pub(in crate::proxy) fn new(
        shared: Arc<Shared>,
        route: Arc<Route>,
        inbound: Inbound,
        meaning: Meaning,
        payload: Payload,
    ) -> Self {
        let revisions = Mutex::new(Revisions::new(payload));
        let (responder, spans) = (Responder::default(), Spans::begin(&inbound.headers));
        Self {
            shared,
            route,
            inbound,
            meaning,
            responder,
            spans,
            progress: Progress::default(),
            revisions,
            is_waiting: false.into(),
        }
    }

    pub(super) fn now(&self) -> Instant {
        self.inbound.host.as_ref().map_or_else(Instant::now, |host| host.clock().time())
    }

    /// The body for the target at `index`.
    pub(super) fn payload(&self, index: usize) -> Payload {
        lock(&self.revisions).payload(index).clone()
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        self.inbound.fingerprint(&self.route.config.name, &lock(&self.revisions).original.bytes)
    }

    /// Whether a stream of this call's that is cut may be carried on.
    pub(super) fn continues(&self) -> bool {
        self.route.config.on_cut == Cut::Continue && self.meaning.is_stream
    }

    pub(super) fn is_compacted(&self, index: usize) -> bool {
        self.route.config.on_overflow == Overflow::Compact
            && lock(&self.revisions).get(index).is_some_and(|revision| revision.is_compacted)
    }

    pub(super) fn provenance(&self, attempts: u32, index: usize) -> Provenance {
        let is_compacted = self.is_compacted(index);
        Provenance { attempts, target: Some(self.route.upstreams[index].label.clone()), is_compacted }
    }

    pub(super) fn note_wait(&self, wait: impl FnOnce() -> Wait) {
        self.shared.monitor.set_waiting(&self.progress, true);
        if let Some(observer) = &self.shared.observer {
            self.is_waiting.store(true, Ordering::Relaxed);
            observer.waiting(self.number(), wait());
        }
    }

    pub(super) fn note_resumed(&self) {
        if let Some(observer) = &self.shared.observer
            && self.is_waiting.swap(false, Ordering::Relaxed)
        {
            observer.resumed(self.number());
        }
    }

    /// No other call has it while this one lasts.
    fn number(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    /// Tells everyone who listens how the call ended.
    pub(super) fn publish(&self, report: &Report, is_compacted: bool) {
        self.note_resumed();
        match &self.inbound.host {
            // Nobody scrapes such a process, so its samples would only pile up.
            Some(host) => host.note_report(report),
            None => self.shared.metrics.count_call(&self.route.metrics, report),
        }
        self.shared.monitor.on_finish(&self.progress, report, self.meaning.model.as_deref());
        if let Some(spans) = &self.spans {
            spans.finish(&self.route, &self.inbound, &self.meaning, report);
        }
        if let Some(reports) = &self.shared.reports {
            reports.append(report, self.meaning.model.as_deref(), is_compacted);
        }
        if let Some(observer) = &self.shared.observer {
            observer.finished(report);
        }
    }
}
