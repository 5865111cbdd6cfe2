//! Undaunted's state machine as plain data, for bindings in other languages.
