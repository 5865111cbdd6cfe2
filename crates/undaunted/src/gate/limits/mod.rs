//! Tells a limit from noise, and keeps callers within the limit.
//!
//! A refusal holds back only its own call, until there is evidence that load was the cause:
//!
//! | Evidence | Where | What follows |
//! |---|---|---|
//! | A run of refusals that chance does not explain | `run` | everyone pauses |
//! | Headers that say nothing remains | `budget` | sends keep to what the headers allow |
//! | Refusals of whatever finds so many running | `slots` | no more than that run at once |
//! | Many refusals, and fewer when we send less | `excess`, `spacing`, `trial` | sends keep to a `pace` |

mod budget;
mod control;
mod cost;
mod episode;
mod excess;
mod headers;
mod limiter;
mod pace;
mod pause;
mod run;
mod sends;
mod share;
mod slots;
mod spacing;
mod trial;
mod window;

pub(super) use episode::Change;
pub(super) use limiter::{Limiter, Refusal};
pub(super) use sends::Sent;
