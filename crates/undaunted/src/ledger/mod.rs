//! The rules for writes.
