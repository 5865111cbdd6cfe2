//! The state machine of one call, safe or a write, on a clock that tests can move forward.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use serde_json::json;
use undaunted::executor::Clerk;
use undaunted::ledger::Resolution;
use undaunted::recovery::{Recovery, Step};
use undaunted::{Attempt, Usage};

use crate::ledger::{ANY_REPEAT, Late, Write, receipt};
use crate::logging::flush_log;
use crate::plan::Plan;
use crate::{invalid, wake};

/// How far skipped waits have put any call's clock ahead, in nanoseconds. New calls start from
/// there, or they would find gates paused until a time that others have already passed.
static SKIPPED: AtomicU64 = AtomicU64::new(0);

// Boxing the safe call would cost every success an allocation.
#[expect(clippy::large_enum_variant)]
enum Engine {
    Safe(Recovery),
    Write(Box<Clerk>),
}

/// Evaluates an expression with whichever machine the engine holds, as their methods have the same names.
macro_rules! either {
    ($engine:expr, $machine:ident => $expression:expr) => {
        match $engine {
            Engine::Safe($machine) => $expression,
            Engine::Write($machine) => $expression,
        }
    };
}

impl Engine {
    fn recovery(&self) -> &Recovery {
        match self {
            Self::Safe(recovery) => recovery,
            Self::Write(clerk) => clerk.recovery(),
        }
    }

    fn clerk(&mut self) -> Option<&mut Clerk> {
        match self {
            Self::Safe(_) => None,
            Self::Write(clerk) => Some(clerk),
        }
    }
}

/// An attempt's target, number, timeout and key.
type Order = (usize, u32, Option<f64>, Option<String>);

fn order(attempt: &Attempt) -> Order {
    let timeout = attempt.timeout().map(|timeout| timeout.as_secs_f64());
    (attempt.target_index(), attempt.number(), timeout, attempt.key().map(str::to_owned))
}

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Machine {
    engine: Mutex<Engine>,
    ahead: AtomicU64,
}

impl Machine {
    fn with<T>(&self, py: Python<'_>, act: impl FnOnce(&mut Engine, Instant) -> T) -> PyResult<T> {
        // A waker runs Python code, so the holder of this lock may be waiting for the GIL.
        let mut engine = self.engine.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        let result = act(&mut engine, clock(self.ahead.load(Ordering::Relaxed)));
        drop(engine);
        flush_log(py).map(|()| result)
    }

    fn key(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.with(py, |engine, _| engine.clerk()?.key().map(str::to_owned))
    }
}

fn clock(ahead: u64) -> Instant {
    Instant::now() + Duration::from_nanos(ahead)
}

#[pymethods]
impl Machine {
    #[new]
    #[pyo3(signature = (plan, repairs = false, write = None, verifies = false))]
    fn new(py: Python<'_>, plan: &Plan, repairs: bool, write: Option<&Write>, verifies: bool) -> Self {
        let ahead = SKIPPED.load(Ordering::Relaxed);
        let recovery = Recovery::new(plan.get(py), clock(ahead));
        let recovery = if repairs { recovery.with_repair() } else { recovery };
        let engine = match write {
            None => Engine::Safe(recovery),
            Some(Write { store, write }) => {
                let clerk = Clerk::new(recovery, store, write.clone());
                Engine::Write(Box::new(if verifies { clerk.with_verify() } else { clerk }))
            }
        };
        Self { engine: Mutex::new(engine), ahead: ahead.into() }
    }

    /// The first attempt of a safe call, if nothing stands in its way. Otherwise, `poll`.
    fn begin(&self, py: Python<'_>) -> PyResult<Option<Order>> {
        self.with(py, |engine, now| match engine {
            Engine::Safe(recovery) => match recovery.poll(now, Waker::noop()) {
                Step::Attempt(attempt) => Some(order(&attempt)),
                _ => None,
            },
            Engine::Write(_) => None,
        })
    }

    /// The next step's name, and its details.
    fn poll(&self, py: Python<'_>, wake: Py<PyAny>) -> PyResult<Py<PyAny>> {
        let waker = wake::waker(wake);
        match self.with(py, |engine, now| (either!(engine, machine => machine.poll(now, &waker)), now))? {
            (Step::Attempt(attempt), _) => ("attempt", order(&attempt)).into_py_any(py),
            (Step::Wait { until }, now) => ("wait", until.map(|until| (until - now).as_secs_f64())).into_py_any(py),
            (Step::Retrying(retry), _) => {
                let (failure, wait) = (json!(retry.failure).to_string(), retry.wait.as_secs_f64());
                ("retrying", (retry.attempt, &*retry.target, &*retry.next_target, failure, wait)).into_py_any(py)
            }
            (Step::Repair, _) => ("repair", ()).into_py_any(py),
            (Step::Verify, _) => ("verify", self.key(py)?).into_py_any(py),
            (Step::Finish(_), _) => ("finish", ()).into_py_any(py),
            (step, _) => unreachable!("{step:?} was not asked for"),
        }
    }

    /// Moves the call's clock to the end of its wait, and returns whether time alone would end that.
    fn skip_wait(&self, py: Python<'_>, for_everyone: bool) -> PyResult<bool> {
        let left = self.with(py, |engine, now| engine.recovery().rests_until().map(|until| until - now))?;
        let Some(left) = left else { return Ok(false) };
        let left = u64::try_from(left.as_nanos()).map_err(|_| invalid("a wait of centuries cannot be skipped"))?;
        let ahead = self.ahead.load(Ordering::Relaxed).saturating_add(left);
        self.ahead.store(ahead, Ordering::Relaxed);
        if for_everyone {
            SKIPPED.fetch_max(ahead, Ordering::Relaxed);
        }
        Ok(true)
    }

    #[pyo3(signature = (result = None))]
    fn succeed(&self, py: Python<'_>, result: Option<String>) -> PyResult<()> {
        self.with(py, |engine, now| match engine {
            Engine::Safe(recovery) => recovery.handle_success(now),
            Engine::Write(clerk) => clerk.handle_success(now, receipt(result)),
        })
    }

    fn fail(&self, py: Python<'_>, failure: &str, error: &str) -> PyResult<()> {
        let failure = serde_json::from_str(failure).map_err(invalid)?;
        self.with(py, |engine, now| match engine {
            Engine::Safe(recovery) => recovery.handle_failure(now, failure),
            Engine::Write(clerk) => clerk.handle_failure(now, failure, error),
        })
    }

    fn time_out(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |engine, now| either!(engine, machine => machine.handle_timeout(now)))
    }

    fn cancel(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |engine, now| match engine {
            Engine::Safe(recovery) => recovery.cancel(now),
            Engine::Write(clerk) => {
                clerk.cancel(now);
                // The caller can also leave in a hook that runs after the finish.
                clerk.undeliver();
            }
        })
    }

    fn content(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |engine, _| {
            if let Engine::Safe(recovery) = engine {
                recovery.handle_content();
            }
        })
    }

    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |engine, _| {
            if let Engine::Safe(recovery) = engine {
                recovery.commit();
            }
        })
    }

    fn add_usage(&self, py: Python<'_>, input: u64, output: u64, cached: u64) -> PyResult<()> {
        let usage = Usage::new(input, output).with_cached(cached);
        self.with(py, |engine, _| either!(engine, machine => machine.handle_usage(usage)))
    }

    fn repaired(&self, py: Python<'_>, changed: bool) -> PyResult<()> {
        self.with(py, |engine, _| either!(engine, machine => machine.handle_repair(changed)))
    }

    fn try_again(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |engine, now| match engine {
            Engine::Safe(recovery) => {
                recovery.try_again(now);
                recovery.report().gave_up.is_none()
            }
            Engine::Write(clerk) => clerk.try_again(now),
        })
    }

    /// The report as JSON, its summary, and its table.
    fn report(&self, py: Python<'_>) -> PyResult<(String, String, String)> {
        let report = self.with(py, |engine, _| engine.recovery().report())?;
        Ok((json!(report).to_string(), report.summary(), report.to_string()))
    }

    fn leading_target(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        self.with(py, |engine, _| engine.recovery().leading_target())
    }

    fn for_model(&self, py: Python<'_>, cause: Option<&str>) -> PyResult<String> {
        self.with(py, |engine, _| match engine {
            Engine::Safe(recovery) => recovery.report().for_model(cause),
            Engine::Write(clerk) => clerk.for_model(cause),
        })
    }

    fn suspend(&self, py: Python<'_>, call_id: Option<&str>) -> PyResult<()> {
        let token = call_id.unwrap_or(ANY_REPEAT);
        self.with(py, |engine, now| engine.clerk().map(|clerk| clerk.handle_suspension(now, token))).map(drop)
    }

    fn late(&self, py: Python<'_>) -> PyResult<Option<Late>> {
        self.with(py, |engine, _| engine.clerk()?.late().map(Late::from))
    }

    /// `happened` is `None` for "cannot tell".
    fn verdict(&self, py: Python<'_>, happened: Option<bool>, result: Option<String>) -> PyResult<()> {
        let verdict =
            happened.map(|yes| if yes { Resolution::Happened(receipt(result)) } else { Resolution::NotHappened });
        self.with(py, |engine, now| engine.clerk().map(|clerk| clerk.handle_verdict(now, verdict))).map(drop)
    }

    /// The stored result, if it was kept, and whether it is an error.
    fn replay(&self, py: Python<'_>) -> PyResult<Option<(Option<String>, bool)>> {
        self.with(py, |engine, _| {
            engine.clerk()?.replay().map(|receipt| (receipt.result().map(str::to_owned), receipt.is_error()))
        })
    }

    /// The ledger's refusal, as JSON and as text.
    fn refusal(&self, py: Python<'_>) -> PyResult<Option<(String, String)>> {
        self.with(py, |engine, _| {
            engine.clerk()?.refusal().map(|refusal| (json!(refusal).to_string(), refusal.to_string()))
        })
    }
}
