//! What each generation of Claude takes. A model of any other name is offered what the older ones took.

use crate::dialect::conversation::recipient::{SMALL_CAP, version};

fn is_since(model: &str, first: (u8, u8)) -> bool {
    version(model, "claude").is_some_and(|version| version >= first)
}

pub(super) fn takes_prefill(model: &str) -> bool {
    !is_since(model, (4, 6))
}

pub(super) fn takes_sampling(model: &str) -> bool {
    !is_since(model, (4, 7))
}

pub(super) fn thinks_adaptively(model: &str) -> bool {
    is_since(model, (4, 6))
}

/// Messages demands a cap where other formats have none, so this is as much as the model is sure to allow.
pub(super) fn usual_cap(model: &str) -> u64 {
    match version(model, "claude") {
        Some((4.., _)) => 32_000,
        Some(_) => SMALL_CAP,
        None => 8192,
    }
}
