//! What is held back of a streamed answer, when it is committed, and whether it ended whole.
