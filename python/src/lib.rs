//! The native module of the `undaunted` Python package.
