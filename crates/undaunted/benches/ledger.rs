//! What a write costs.

fn main() {}
