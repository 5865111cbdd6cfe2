//! Stores, and the writes that are recorded in them.
