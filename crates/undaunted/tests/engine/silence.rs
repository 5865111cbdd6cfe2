//! Attempts that hang, and the second attempts that get past them.
