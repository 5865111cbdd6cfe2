//! The state machines of one event loop's calls.
//!
//! They are kept by id, and not each in an object of its own, since a call's place at a gate and its lease in
//! the ledger must not wait for the garbage collector. Most methods are those of the bridge's [`Call`].

use std::collections::HashMap;
use std::sync::Arc;

use napi::{Either, Result};
use napi_derive::napi;
use serde_json::json;
use undaunted::Report;
use undaunted_bridge::ledger::WriteOptions;
use undaunted_bridge::{Call, CallOptions, Step};

use crate::convert::{invalid, parse, stringify, variant};
use crate::ledger::Store;
use crate::plan::Plan;
use crate::wake::{Callback, waker};

/// The calls that are open. When their thread ends, they are cancelled.
#[napi]
pub struct Machines {
    calls: HashMap<u32, Call>,
    wake: Arc<Callback>,
}

#[napi]
impl Machines {
    /// `wake` is called with the id of a call that should be polled before its wait is over.
    #[napi(constructor)]
    pub fn new(wake: Callback) -> Self {
        Self { calls: HashMap::new(), wake: Arc::new(wake) }
    }

    /// Opens a safe call. If nothing stands in the way of a first attempt, that is begun, and its target returned.
    #[napi]
    pub fn open(&mut self, id: u32, plan: &Plan, repairs: bool) -> Option<u32> {
        let mut call = Call::new(&plan.inner, CallOptions { repairs, ..CallOptions::default() });
        let order = call.begin();
        self.calls.insert(id, call);
        order.map(|order| order.target as u32)
    }

    /// Opens the call of a write, which is described in JSON.
    #[napi]
    pub fn open_write(
        &mut self,
        id: u32,
        plan: &Plan,
        repairs: bool,
        store: &Store,
        write: String,
        verifies: bool,
    ) -> Result<()> {
        let write = Some((&store.inner, parse::<WriteOptions>(&write)?.into_write().map_err(invalid)?));
        self.calls.insert(id, Call::new(&plan.inner, CallOptions { repairs, write, verifies, tokens: 0 }));
        Ok(())
    }

    /// Forgets a call, which cancels it if it has not finished.
    #[napi]
    pub fn close(&mut self, id: u32) {
        self.calls.remove(&id);
    }

    /// The only attempt of a safe call succeeded, and nothing more will be asked. This closes the call.
    #[napi]
    pub fn conclude(&mut self, id: u32) {
        if let Some(mut call) = self.calls.remove(&id) {
            call.succeed(1, None);
        }
    }

    /// The next step, as JSON. A wait, which is all that a healthy call is told, is only its seconds.
    #[napi]
    pub fn poll(&mut self, id: u32) -> Result<Either<f64, String>> {
        let waker = waker(&self.wake, id);
        Ok(match self.call(id)?.poll(waker) {
            Step::Wait { seconds } => Either::A(seconds.unwrap_or(f64::INFINITY)),
            step => Either::B(stringify(step)),
        })
    }

    /// Moves every call's clock to the end of this one's wait, if time alone would end that.
    #[napi]
    pub fn skip_wait(&mut self, id: u32) -> Result<bool> {
        self.call(id)?.skip_wait(true).map_err(invalid)
    }

    /// Something happened to an attempt. Returns whether it is still wanted.
    #[napi]
    pub fn signal(&mut self, id: u32, number: u32, signal: String) -> Result<bool> {
        Ok(self.call(id)?.signal(number, variant(signal)?))
    }

    /// The headers of an attempt's response, as a JSON list of pairs.
    #[napi]
    pub fn headers(&mut self, id: u32, number: u32, headers: String) -> Result<()> {
        self.call(id)?.headers(number, &parse::<Vec<(String, String)>>(&headers)?);
        Ok(())
    }

    /// The tokens that an attempt has used, as JSON.
    #[napi]
    pub fn usage(&mut self, id: u32, number: u32, usage: String) -> Result<()> {
        self.call(id)?.usage(number, parse(&usage)?);
        Ok(())
    }

    /// An attempt succeeded. A write's `result` is kept for repeats.
    #[napi]
    pub fn succeed(&mut self, id: u32, number: u32, result: Option<String>) -> Result<()> {
        self.call(id).map(|call| call.succeed(number, result))
    }

    /// An attempt failed, as this JSON tells. Returns whether the call was still waiting for it.
    #[napi]
    pub fn fail(&mut self, id: u32, number: u32, error: String) -> Result<bool> {
        Ok(self.call(id)?.fail(number, parse(&error)?))
    }

    /// Lets an attempt go on though its caller is leaving. Returns a write's grace, in seconds.
    #[napi]
    pub fn leave_running(&mut self, id: u32, number: u32) -> Result<Option<f64>> {
        self.call(id).map(|call| call.leave_running(number))
    }

    /// Stops waiting for a write that was left running.
    #[napi]
    pub fn forget(&mut self, id: u32, number: u32) -> Result<()> {
        self.call(id).map(|call| call.forget(number))
    }

    /// The caller has left.
    #[napi]
    pub fn cancel(&mut self, id: u32) -> Result<()> {
        self.call(id).map(Call::cancel)
    }

    /// Says whether the request was changed.
    #[napi]
    pub fn repaired(&mut self, id: u32, changed: bool) -> Result<()> {
        self.call(id).map(|call| call.repaired(changed))
    }

    /// Says whether a write in doubt happened, if that is known.
    #[napi]
    pub fn verdict(&mut self, id: u32, happened: Option<bool>, result: Option<String>) -> Result<()> {
        self.call(id).map(|call| call.verdict(happened, result))
    }

    /// Starts a failed call afresh, and returns whether it could.
    #[napi]
    pub fn try_again(&mut self, id: u32) -> Result<bool> {
        self.call(id).map(Call::try_again)
    }

    /// The account of the call so far, as JSON.
    #[napi]
    pub fn report(&mut self, id: u32) -> Result<String> {
        self.call(id).map(|call| describe(&call.report()))
    }

    /// Why a finished call has no winner, as JSON.
    #[napi]
    pub fn ending(&mut self, id: u32) -> Result<String> {
        let call = self.call(id)?;
        Ok(stringify(json!({
            "leading_target": call.leading_target(),
            "replay": call.replay().map(|receipt| json!({"text": receipt.result(), "is_error": receipt.is_error()})),
            "refusal": call.refusal().map(|refusal| json!({"fields": refusal, "message": refusal.to_string()})),
        })))
    }

    /// A short message for a model about a call that has no result to give it.
    #[napi]
    pub fn for_model(&mut self, id: u32, cause: Option<String>) -> Result<String> {
        self.call(id).map(|call| call.for_model(cause.as_deref()))
    }

    fn call(&mut self, id: u32) -> Result<&mut Call> {
        self.calls.get_mut(&id).ok_or_else(|| invalid("the call is closed"))
    }
}

/// A report's fields, its summary and its table, as JSON.
pub(crate) fn describe(report: &Report) -> String {
    stringify(json!({"fields": report, "summary": report.summary(), "table": report.to_string()}))
}
