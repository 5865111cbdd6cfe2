//! A few threads for a store's I/O, so that it blocks no event loop and needs no particular runtime.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::lock;

const MAX_THREADS: usize = 8;
const MAX_IDLE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Workers {
    queue: Mutex<Queue>,
    arrival: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    threads: usize,
    idle: usize,
}

impl Workers {
    pub(super) fn spawn(self: &Arc<Self>, job: Job) {
        let mut queue = lock(&self.queue);
        if queue.jobs.len() >= queue.idle && queue.threads < MAX_THREADS {
            let workers = Arc::clone(self);
            let started = std::thread::Builder::new().name("undaunted-store".to_owned()).spawn(move || workers.work());
            queue.threads += usize::from(started.is_ok());
        }
        if queue.threads == 0 {
            // The system has no thread to spare. Blocking is better than never answering.
            drop(queue);
            return job();
        }
        queue.jobs.push_back(job);
        drop(queue);
        self.arrival.notify_one();
    }

    fn work(&self) {
        while let Some(job) = self.next_job() {
            job();
        }
    }

    fn next_job(&self) -> Option<Job> {
        let mut queue = lock(&self.queue);
        queue.idle += 1;
        let waited = self.arrival.wait_timeout_while(queue, MAX_IDLE, |queue| queue.jobs.is_empty());
        let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        queue.idle -= 1;
        let job = queue.jobs.pop_front();
        queue.threads -= usize::from(job.is_none());
        job
    }
}
