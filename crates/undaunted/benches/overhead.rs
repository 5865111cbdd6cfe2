//! What a successful call costs.

fn main() {}
