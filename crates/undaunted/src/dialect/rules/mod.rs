//! Classification: the tables of codes, messages and finish reasons, and what is assumed where they are silent.

mod answers;
mod blame;
mod codes;
mod evidence;
mod finish;
mod hosted;
mod judge;
mod limits;
mod pattern;
mod phrases;
mod prose;
mod tool_error;
mod user;
mod verdict;

pub(crate) use answers::cut_short;
pub use answers::no_answer;
pub(super) use answers::{are_usable, flaw, holds_usable_arguments, unless_any_is_good};
pub(super) use codes::grpc_name;
pub(super) use evidence::Evidence;
pub(super) use finish::{blocked_prompt, explains_emptiness, finish_reason, refusal, unknown_finish_reason};
pub(super) use hosted::{is_harmless_tool, unusual_tools};
pub(super) use judge::{Context, judge, obey};
pub use judge::{classify_code, classify_error};
pub(super) use tool_error::tool_error;
pub use user::{InvalidRule, Rule, Rules};
