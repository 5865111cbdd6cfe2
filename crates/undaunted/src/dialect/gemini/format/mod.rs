//! Reads and writes `generateContent`.

mod read_answer;
mod read_request;
mod repair;
mod schema;
mod signature;
mod write_answer;
mod write_request;

use crate::dialect::conversation::Format;

pub(crate) const FORMAT: Format = Format {
    name: "generateContent",
    read_request: read_request::read,
    write_request: write_request::write,
    read_answer: read_answer::read,
    read_event: read_answer::read_event,
    has_closing_event: false,
    write_answer: write_answer::write,
    write_step: write_answer::write_step,
    follow_event: write_answer::follow_event,
    write_message: write_request::write_message,
    takes_prefill: write_request::takes_prefill,
    grammar: repair::GRAMMAR,
};
