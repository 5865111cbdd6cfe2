//! A call of a write, through the ledger.

mod call;
mod transport;

pub use call::WriteCall;
pub use transport::Verdict;
