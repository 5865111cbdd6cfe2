//! A few threads for a store's I/O, so that it blocks no event loop and needs no particular runtime.
//!
//! Jobs on one slot run in the order given. What a caller's leaving does to a record is therefore
//! done before that caller's repeat reads it.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::Duration;

use crate::sync::{lock, wait_while};

const MAX_IDLE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce() + Send>;

pub(super) struct Workers(Vec<Arc<Lane>>);

#[derive(Default)]
struct Lane {
    queue: Mutex<Queue>,
    arrival: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    has_thread: bool,
    is_working: bool,
}

impl Workers {
    pub(super) fn new(lanes: usize) -> Self {
        Self(std::iter::repeat_with(Arc::default).take(lanes).collect())
    }

    fn lane(&self, slot: &str) -> &Arc<Lane> {
        let mut hasher = DefaultHasher::new();
        slot.hash(&mut hasher);
        &self.0[hasher.finish() as usize % self.0.len()]
    }

    pub(super) fn spawn(&self, slot: &str, job: Job) {
        self.lane(slot).push(job);
    }

    /// Whether every job that has been given for this slot is done.
    pub(super) fn is_idle(&self, slot: &str) -> bool {
        let queue = lock(&self.lane(slot).queue);
        queue.jobs.is_empty() && !queue.is_working
    }

    /// Waits for the jobs that have been given so far.
    pub(super) fn flush(&self) {
        let (open, all_closed) = mpsc::channel::<()>();
        for lane in self.0.iter().filter(|lane| lock(&lane.queue).has_thread) {
            let open = open.clone();
            lane.push(Box::new(move || drop(open)));
        }
        drop(open);
        let _ = all_closed.recv();
    }
}

impl Lane {
    fn push(self: &Arc<Self>, job: Job) {
        let mut queue = lock(&self.queue);
        if !queue.has_thread {
            let lane = Arc::clone(self);
            let work = move || std::iter::from_fn(|| lane.next_job()).for_each(|job| job());
            if std::thread::Builder::new().name("undaunted-store".to_owned()).spawn(work).is_err() {
                // The system has no thread to spare. Blocking is better than never answering.
                drop(queue);
                return job();
            }
            queue.has_thread = true;
        }
        queue.jobs.push_back(job);
        drop(queue);
        self.arrival.notify_one();
    }

    fn next_job(&self) -> Option<Job> {
        let mut queue = lock(&self.queue);
        queue.is_working = false;
        let mut queue = wait_while(&self.arrival, queue, MAX_IDLE, |queue| queue.jobs.is_empty());
        let job = queue.jobs.pop_front();
        (queue.has_thread, queue.is_working) = (job.is_some(), job.is_some());
        job
    }
}
