//! Tells the person who started the run what it is waiting for: on a live line, or else in lines of the log.
//!
//! It has a thread of its own, so that a terminal that has stopped reading holds up no call.

use std::collections::{HashMap, VecDeque};
use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::notice::{notice, write};
use super::terminal::{self, LiveLine, Place};
use super::waits::{Outage, Waits};
use crate::proxy::Wait;

const REFRESH: Duration = Duration::from_millis(200);

/// Between two lines for one route lies as long as its wait has lasted, within these bounds.
const LEAST_BETWEEN_LINES: Duration = Duration::from_secs(10);
const MOST_BETWEEN_LINES: Duration = Duration::from_secs(60);

/// Of the log lines that wait for the agent to give the screen back, the latest are kept.
const MAX_HELD_LINES: usize = 1000;

/// Also the log's way to standard error.
#[derive(Clone)]
pub(super) struct Status(Sender<Event>);

enum Event {
    Waiting(u64, Wait),
    Resumed(u64),
    Logged(Vec<u8>),
    /// Leave the terminal as it was found, and call this before drawing again.
    #[cfg_attr(not(unix), allow(dead_code))]
    Clear(Box<dyn FnOnce() + Send>),
    /// Leave the terminal for good, and then drop this.
    Finish(Sender<()>),
}

impl Status {
    pub(super) fn start() -> io::Result<Self> {
        let (sender, events) = mpsc::channel();
        std::thread::Builder::new().name("status".into()).spawn(move || Display::default().follow(&events))?;
        Ok(Self(sender))
    }

    pub(super) fn waiting(&self, call: u64, wait: Wait) {
        self.send(Event::Waiting(call, wait));
    }

    pub(super) fn resumed(&self, call: u64) {
        self.send(Event::Resumed(call));
    }

    /// Has `action` run at a moment when nothing of ours is on the terminal.
    #[cfg(unix)]
    pub(super) fn clear_for(&self, action: impl FnOnce() + Send + 'static) {
        self.send(Event::Clear(Box::new(action)));
    }

    /// Returns once the live line is gone, and all that was held back is written.
    pub(super) fn finish(&self) {
        let (done, finished) = mpsc::channel();
        self.send(Event::Finish(done));
        let _ = finished.recv();
    }

    /// After the finish there is nothing left to show.
    fn send(&self, event: Event) {
        let _ = self.0.send(event);
    }
}

impl io::Write for Status {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if !io::stderr().is_terminal() || self.0.send(Event::Logged(line.to_vec())).is_err() {
            write(line);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct Display {
    waits: Waits,
    line: LiveLine,
    held: VecDeque<Vec<u8>>,
    /// When each route may next have a line in the log.
    quiet_until: HashMap<String, Instant>,
}

impl Display {
    fn follow(mut self, events: &Receiver<Event>) {
        let mut refreshed = Instant::now();
        loop {
            let is_idle = self.waits.is_empty() && self.held.is_empty();
            match events.recv_timeout(if is_idle { Duration::MAX } else { REFRESH }) {
                Ok(Event::Waiting(call, wait)) => self.waits.begin(call, wait, Instant::now()),
                Ok(Event::Resumed(call)) => self.waits.end(call),
                Ok(Event::Logged(line)) => {
                    self.held.push_back(line);
                    self.held.drain(..self.held.len().saturating_sub(MAX_HELD_LINES));
                }
                Ok(Event::Clear(action)) => {
                    self.line.clear();
                    action();
                }
                Ok(Event::Finish(_done)) => {
                    self.line.clear();
                    return self.release_log();
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            // A crowd of calls sends events faster than anyone can read.
            if self.waits.is_empty() || refreshed.elapsed() >= REFRESH {
                refreshed = Instant::now();
                self.refresh(refreshed);
            }
        }
    }

    fn refresh(&mut self, now: Instant) {
        let place = terminal::place();
        if place != Some(Place::Title) {
            self.release_log();
        }
        let outages = self.waits.outages(now);
        if let Some(place) = place.filter(|_| !outages.is_empty()) {
            let briefs: Vec<_> = outages.iter().map(Outage::in_brief).collect();
            return self.line.show(place, format!("undaunted: {}", briefs.join("; ")));
        }
        self.line.clear();
        for outage in outages {
            let quiet_until = self.quiet_until.entry(outage.wait.route.clone()).or_insert(now);
            if *quiet_until <= now {
                *quiet_until = now + outage.lasted.clamp(LEAST_BETWEEN_LINES, MOST_BETWEEN_LINES);
                notice(outage);
            }
        }
    }

    fn release_log(&mut self) {
        self.held.drain(..).for_each(|line| write(&line));
    }
}
