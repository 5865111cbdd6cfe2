//! Targets that answer from a script, and a log of when each was asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use undaunted::failure::Circumstance;
use undaunted::policy::Jitter;
use undaunted::{Attempt, Delivery, Error, Executor, Failure, Kind, Policy, Report, Settings};

pub(crate) type Reply = Result<(), Failure>;

pub(crate) fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// Two retries, after exactly 1 s and 2 s.
pub(crate) fn plain() -> Settings {
    Settings::new().max_retries(2).initial_delay(seconds(1.0)).jitter(Jitter::None)
}

pub(crate) fn tool(settings: Settings, targets: &[&str]) -> Executor {
    Executor::new("test", Policy::tool().with(&settings).unwrap()).targets(targets.iter().copied())
}

pub(crate) fn model(settings: Settings, targets: &[&str]) -> Executor {
    Executor::new("test", Policy::model().with(&settings).unwrap()).targets(targets.iter().copied())
}

/// A real response, through the real classifier.
pub(crate) fn response(status: u16, headers: &[(&'static str, &str)], body: &str) -> Reply {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    undaunted::dialect::classify(status, &headers, body.as_bytes(), std::time::SystemTime::now()).map_or(Ok(()), Err)
}

pub(crate) fn status(status: u16) -> Reply {
    response(status, &[], "")
}

pub(crate) fn retry_after(seconds: u64) -> Reply {
    response(429, &[("retry-after", &seconds.to_string())], "")
}

pub(crate) fn out_of_credit() -> Reply {
    response(429, &[], r#"{"error": {"code": "insufficient_quota", "message": "No credit left."}}"#)
}

pub(crate) fn refused() -> Reply {
    Err(Failure::new(Kind::Network).with_delivery(Delivery::NotSent).with_circumstance(Circumstance::Unreachable))
}

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub(crate) target: String,
    /// Seconds since the script began.
    pub(crate) at: f64,
    /// How many requests this target had before.
    pub(crate) nth: usize,
}

type Answer = dyn Fn(&Request) -> (f64, Reply) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Script {
    began: Instant,
    requests: Arc<Mutex<Vec<Request>>>,
    answer: Arc<Answer>,
}

impl Script {
    /// Answers at once.
    pub(crate) fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::timed(move |request| (0.0, answer(request)))
    }

    /// Answers after so many seconds.
    pub(crate) fn timed(answer: impl Fn(&Request) -> (f64, Reply) + Send + Sync + 'static) -> Self {
        Self { began: Instant::now(), requests: Arc::default(), answer: Arc::new(answer) }
    }

    pub(crate) async fn serve(&self, attempt: Attempt) -> Reply {
        let (latency, reply) = {
            let mut requests = self.requests.lock().unwrap();
            let target = attempt.target().name().to_owned();
            let nth = requests.iter().filter(|request| request.target == target).count();
            requests.push(Request { target, at: self.now(), nth });
            (self.answer)(&requests[requests.len() - 1])
        };
        if latency > 0.0 {
            sleep(seconds(latency)).await;
        }
        reply
    }

    pub(crate) async fn call(&self, executor: &Executor) -> Result<Report, Error<Failure>> {
        let mut report = None;
        executor
            .call()
            .on_report(|finished| report = Some(finished.clone()))
            .run(|attempt| self.serve(attempt))
            .await?;
        Ok(report.unwrap())
    }

    pub(crate) fn spawn(
        &self,
        executor: &Executor,
        at: f64,
    ) -> tokio::task::JoinHandle<Result<Report, Error<Failure>>> {
        let (script, executor) = (self.clone(), executor.clone());
        tokio::spawn(async move {
            script.until(at).await;
            script.call(&executor).await
        })
    }

    /// Starts a call at each of these times, and waits for them all.
    pub(crate) async fn calls(
        &self,
        executor: &Executor,
        at: impl IntoIterator<Item = f64>,
    ) -> Vec<Result<Report, Error<Failure>>> {
        let tasks: Vec<_> = at.into_iter().map(|at| self.spawn(executor, at)).collect();
        futures_util::future::try_join_all(tasks).await.unwrap()
    }

    pub(crate) async fn until(&self, at: f64) {
        tokio::time::sleep_until(self.began + seconds(at)).await;
    }

    pub(crate) fn now(&self) -> f64 {
        self.began.elapsed().as_millis() as f64 / 1e3
    }

    /// When `target` got each request.
    pub(crate) fn times(&self, target: &str) -> Vec<f64> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.target == target)
            .map(|request| request.at)
            .collect()
    }

    pub(crate) fn count_between(&self, target: &str, from: f64, to: f64) -> usize {
        self.times(target).iter().filter(|at| (from..to).contains(*at)).count()
    }

    /// The target of every request, run together.
    pub(crate) fn order(&self) -> String {
        self.requests.lock().unwrap().iter().map(|request| request.target.as_str()).collect()
    }
}
