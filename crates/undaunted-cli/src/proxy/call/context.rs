//! What a call's attempts, its keep-alives and its ending all need.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use undaunted::Report;

use super::spans::Spans;
use crate::config::Overflow;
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
    pub(super) inbound: Inbound,
    pub(super) meaning: Meaning,
    pub(super) responder: Responder,
    pub(super) spans: Option<Spans>,
    pub(super) progress: Progress,
    payloads: Mutex<Payloads>,
    /// The observer has been told of a wait, and not yet of its end.
    is_waiting: AtomicBool,
}

struct Payloads {
    original: Payload,
    /// By the index of the target that needed it. Another may have room for the whole history.
    compacted: Vec<(usize, Payload)>,
}

impl Call {
    pub(in crate::proxy) fn new(
        shared: Arc<Shared>,
        route: Arc<Route>,
        inbound: Inbound,
        meaning: Meaning,
        payload: Payload,
    ) -> Self {
        let payloads = Mutex::new(Payloads { original: payload, compacted: Vec::new() });
        let (responder, spans) = (Responder::default(), Spans::begin(&inbound.headers));
        Self {
            shared,
            route,
            inbound,
            meaning,
            responder,
            spans,
            progress: Progress::default(),
            payloads,
            is_waiting: false.into(),
        }
    }

    /// The body for the target at `index`.
    pub(super) fn payload(&self, index: usize) -> Payload {
        let payloads = lock(&self.payloads);
        payloads.compacted_for(index).unwrap_or(&payloads.original).clone()
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        self.inbound.fingerprint(&self.route.config.name, &lock(&self.payloads).original.bytes)
    }

    /// Shortens the history for one target, and says whether there was anything to drop.
    pub(super) fn compact(&self, index: usize) -> bool {
        let Some(shorter) = self.meaning.api.and_then(|api| self.payload(index).compacted(api)) else { return false };
        let compacted = &mut lock(&self.payloads).compacted;
        compacted.retain(|(target, _)| *target != index);
        compacted.push((index, shorter));
        true
    }

    /// The client has seen output, so nothing will be sent again, and a long stream need not hold its request.
    pub(super) fn forget_request(&self) {
        let payloads = &mut *lock(&self.payloads);
        payloads.original = Payload::default();
        payloads.compacted.iter_mut().for_each(|(_, payload)| *payload = Payload::default());
    }

    pub(super) fn is_compacted(&self, index: usize) -> bool {
        self.route.config.on_overflow == Overflow::Compact && lock(&self.payloads).compacted_for(index).is_some()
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
        self.shared.metrics.count_call(&self.route.metrics, report);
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

impl Payloads {
    fn compacted_for(&self, index: usize) -> Option<&Payload> {
        self.compacted.iter().find(|(target, _)| *target == index).map(|(_, payload)| payload)
    }
}
