//! Reads and writes Chat Completions.

mod read_answer;
mod read_request;
mod repair;
mod write_answer;
mod write_request;

use crate::dialect::conversation::Format;

pub(crate) const FORMAT: Format = Format {
    name: "Chat Completions",
    read_request: read_request::read,
    write_request: write_request::write,
    read_answer: read_answer::read,
    read_event: read_answer::read_event,
    has_closing_event: false,
    write_answer: write_answer::write,
    write_step: write_answer::write_step,
    follow_event: write_answer::follow_event,
    write_message: crate::dialect::openai::shared::write_message,
    takes_prefill: |_| false,
    grammar: repair::GRAMMAR,
};
