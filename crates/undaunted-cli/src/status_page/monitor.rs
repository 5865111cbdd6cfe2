//! Keeps the history that the page shows.

use std::convert::Infallible;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use undaunted::gate::{Gates, selects};
use undaunted::recovery::{Report, Retry};

use super::progress::Progress;
use super::snapshot::{LastFailure, Query, Snapshot, TargetView};
use super::state::State;
use super::steering::{Refusal, Steer};
use super::target_list::TargetList;
use super::timeline::{Timeline, latest_bar};
use super::totals::Totals;
use super::troubled::Troubled;
use crate::config;
use crate::sync::lock;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The most gates that are shown apart from the configuration's targets.
const MOST_UNLISTED: usize = 20;

pub(crate) struct Monitor {
    gates: Gates,
    started: Instant,
    started_ms: i64,
    waiting: AtomicUsize,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    list: Arc<TargetList>,
    /// One for each target of the list.
    timelines: Vec<Timeline>,
    totals: Totals,
    troubled: Troubled,
}

impl Monitor {
    pub(crate) fn new(gates: Gates) -> Self {
        let started_ms = jiff::Timestamp::now().as_millisecond();
        Self { gates, started: Instant::now(), started_ms, waiting: 0.into(), history: Mutex::default() }
    }

    /// Sets the targets to watch. One that was watched before keeps its timeline.
    pub(crate) fn watch(&self, routes: &[config::Route]) {
        let (list, history) = (TargetList::new(routes), &mut *lock(&self.history));
        let earlier = list.targets.iter().map(|target| history.list.find(&target.route, &target.name));
        let kept = earlier.map(|index| index.map(|index| std::mem::take(&mut history.timelines[index])));
        history.timelines = kept.map(Option::unwrap_or_default).collect();
        history.list = Arc::new(list);
    }

    pub(crate) fn on_finish(&self, call: &Progress, report: &Report, model: Option<&str>) {
        self.set_waiting(call, false);
        let began = self.started.elapsed().saturating_sub(report.latency);
        let winner = report.winning_attempt().map(|winner| winner.number);
        let history = &mut *lock(&self.history);
        history.totals.add(report);
        history.troubled.consider(report, model);
        for attempt in &report.attempts {
            let Some(index) = history.list.find(&report.operation, &attempt.target) else { continue };
            let (timeline, ended) = (&mut history.timelines[index], began + attempt.start + attempt.duration);
            match &attempt.failure {
                _ if winner == Some(attempt.number) => timeline.on_answer(ended),
                Some(failure) if attempt.number > call.counted_up_to.load(Relaxed) => {
                    timeline.on_failure(ended, failure.kind)
                }
                _ => {}
            }
        }
    }

    /// In an outage no call may end for minutes, so a failure is counted when it happens.
    pub(crate) fn on_retry(&self, call: &Progress, retry: &Retry) {
        call.counted_up_to.fetch_max(retry.attempt, Relaxed);
        let history = &mut *lock(&self.history);
        if let Some(index) = history.list.find(&retry.operation, &retry.target) {
            history.timelines[index].on_failure(self.started.elapsed(), retry.failure.kind);
        }
    }

    pub(crate) fn set_waiting(&self, call: &Progress, is_waiting: bool) {
        match (call.is_waiting.swap(is_waiting, Relaxed), is_waiting) {
            (false, true) => self.waiting.fetch_add(1, Relaxed),
            (true, false) => self.waiting.fetch_sub(1, Relaxed),
            _ => 0,
        };
    }

    /// Adds the state of the gates to the timelines.
    pub(crate) async fn keep_looking(&self) -> Infallible {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            self.look(None);
        }
    }

    /// The targets as they are now, with no history.
    pub(crate) fn targets(&self) -> Vec<TargetView> {
        self.look(None)
    }

    pub(crate) fn snapshot(&self, query: &Query) -> Snapshot {
        let targets = self.look(Some(query.span));
        let now = self.started.elapsed();
        let (bar, latest_bar) = latest_bar(now, query.span);
        let history = lock(&self.history);
        Snapshot {
            version: env!("CARGO_PKG_VERSION"),
            started_ms: self.started_ms,
            now_ms: self.clock_ms(now),
            bar_ms: bar.as_millis() as i64,
            latest_bar_ms: self.clock_ms(latest_bar),
            is_fleet: self.gates.is_shared(),
            waiting: self.waiting.load(Relaxed),
            totals: history.totals.clone(),
            targets,
            calls: history.troubled.after(query.after),
        }
    }

    /// Carries out an order, and returns what to tell the operator. With Redis it blocks.
    pub(crate) fn steer(&self, steer: &Steer) -> Result<String, Refusal> {
        let list = lock(&self.history).list.clone();
        steer.carry_out(&list, &self.gates)
    }

    /// Each target, with bars that cover `span` if that is given.
    fn look(&self, span: Option<Duration>) -> Vec<TargetView> {
        let list = lock(&self.history).list.clone();
        // With thousands of gates this takes milliseconds, for which no call should wait on the history.
        let mut targets = self.survey(&list);
        let (now, history) = (self.started.elapsed(), &mut *lock(&self.history));
        for (view, target) in targets.iter_mut().zip(&list.targets) {
            let Some(index) = history.list.find(&target.route, &target.name) else { continue };
            let timeline = &mut history.timelines[index];
            if view.state == State::Down {
                timeline.seen_down = Some(now);
            }
            view.state = match view.state {
                State::Idle | State::Up if view.in_flight > 0 => timeline.state(now).max(State::Up),
                State::Idle | State::Up => timeline.state(now),
                // A fallback goes unchecked as soon as its primary is back. A primary does only when calls are few.
                State::Unchecked if !target.is_fallback && timeline.was_lately_down(now) => State::Down,
                state => state,
            };
            timeline.on_look(now, view.state, view.waiting);
            view.last_failure = timeline.last_failure.map(|(at, kind)| LastFailure { kind, at_ms: self.clock_ms(at) });
            view.timeline = span.map(|span| timeline.bars(now, span)).unwrap_or_default();
        }
        targets
    }

    /// What the gates say of each target of the list, and then of the troubled ones that belong to none.
    fn survey(&self, list: &TargetList) -> Vec<TargetView> {
        let (gates, taken_out) = (self.gates.statuses(Instant::now()), self.gates.taken_out());
        let (mut owned, mut unlisted) = (vec![Vec::new(); list.targets.len()], Vec::new());
        for gate @ (name, status) in &gates {
            let mut owners = list.owners(name).peekable();
            if owners.peek().is_none() && State::of_gate(status) > State::Up && unlisted.len() < MOST_UNLISTED {
                unlisted.push(TargetView { id: name.clone(), name: name.clone(), ..TargetView::of(vec![gate]) });
            }
            owners.for_each(|index| owned[index].push(gate));
        }
        let mut views = Vec::new();
        for (index, (target, gates)) in list.targets.iter().zip(owned).enumerate() {
            let selector = list.selector(index).unwrap_or_else(|| target.origin.clone());
            let (is_out, view) = (taken_out.iter().any(|out| selects(out, &selector)), TargetView::of(gates));
            views.push(TargetView {
                id: target.id.clone(),
                route: Some(target.route.clone()),
                name: target.name.clone(),
                origin: Some(target.origin.clone()),
                model: target.model.clone(),
                is_fallback: target.is_fallback,
                state: if is_out { State::Out } else { view.state },
                is_out: is_out || view.is_out,
                ..view
            });
        }
        // An order stands when it has no gate here, and there must be a way to see it and to undo it.
        for selector in taken_out {
            let is_shown = gates.iter().any(|(name, _)| selects(&selector, name))
                || (0..list.targets.len()).any(|index| list.selector(index).as_ref() == Some(&selector));
            if !is_shown {
                let (id, name) = (selector.clone(), selector);
                unlisted.push(TargetView { id, name, state: State::Out, is_out: true, ..TargetView::default() });
            }
        }
        views.extend(unlisted);
        views
    }

    fn clock_ms(&self, since_start: Duration) -> i64 {
        self.started_ms + since_start.as_millis() as i64
    }
}
