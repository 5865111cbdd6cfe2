//! Carries on a stream that was cut after some of its text had reached the client.

use super::formats::{format, into_bytes, room_for};
use super::request::Translation;
use super::stream::Translator;
use crate::dialect::conversation::Format;
use crate::dialect::conversation::answer::{Answer, Kind};
use crate::dialect::conversation::events::Position;
use crate::dialect::conversation::overlap::Overlap;
use crate::dialect::json::{Json, Text, escape, put};
use crate::dialect::{Api, anthropic, openai, sse};

const ASKS_TO_CONTINUE: &str = "Your last message was cut off by a network error, and I have all of it up to there. \
    Continue it from exactly where it stopped, even if that is in the middle of a word. Repeat nothing, and do not \
    mention the interruption. If you were about to call a tool, call it now.";

/// What a client has been sent of an answer, from which another attempt can go on.
#[derive(Clone)]
pub struct Continuation {
    client: &'static Format,
    told: Answer,
    position: Position,
    text: String,
    allows_prefill: bool,
}

impl Continuation {
    /// Reads the events that were `sent` in answer to `request`. `None` if nothing can soundly follow them: the
    /// output is structured or one of several, or they hold a tool call or unfinished reasoning.
    pub fn after(api: Api, request: &[u8], sent: &[u8]) -> Option<Self> {
        let (client, request) = (format(api).ok()?, Json::parse_object(request)?);
        let [format, text, output, old_output, config, choices, options, messages] = request.fields([
            "response_format",
            "text",
            "output_config",
            "output_format",
            "generation_config",
            "n",
            "stream_options",
            client.grammar.history,
        ]);
        let [mime, candidates] = config.fields(["response_mime_type", "candidate_count"]);
        let formats = [format, text.get("format"), output.get("format"), old_output];
        let is_structured = formats.iter().any(|it| it.is_present() && it.get("type").name() != "text")
            || !matches!(mime.name(), "" | "text/plain");
        if is_structured || choices.or(candidates).count() > Some(1) || !messages.is_present() {
            return None;
        }

        let (mut told, mut position) = (Answer::default().begin(), Position::default());
        for event in sse::events(sent) {
            (client.follow_event)(Json::parse_object(event.data.as_bytes())?, &mut told, &mut position)?;
        }
        match told.blocks.get(position.block..)? {
            [] => {}
            [open] if open.kind == Kind::Text && (api != Api::Responses || !open.text.is_empty()) => {
                position.sent = Some(open.text.len());
            }
            _ => return None,
        }
        told.streams_usage = options.get("include_usage").is_filled();
        if api == Api::Responses {
            told.echo = openai::responses_format::echo(request);
        }
        let texts = told.blocks.iter().filter(|block| block.kind == Kind::Text).map(|block| &*block.text);
        let text = Text(&String::from_iter(texts)).decoded()?.into_owned();
        let allows_prefill = !anthropic::format::uses_thinking(request);
        Some(Self { client, told, position, text, allows_prefill })
    }

    /// Whether to give this model the text as the start of its answer, in place of asking it to continue.
    pub fn suits_prefill(&self, api: Api, model: &str) -> bool {
        self.allows_prefill && format(api).is_ok_and(|target| (target.takes_prefill)(model))
    }

    /// The client's `request`, extended so that it asks for the rest.
    pub fn request(&self, request: &[u8], is_prefill: bool) -> Option<Vec<u8>> {
        let (body, key) = (Json::parse_object(request)?, self.client.grammar.history);
        let write_message = self.client.write_message;
        let mut said = String::new();
        escape(self.text.trim_end(), &mut said);
        let mut out = room_for(request.len() + said.len());
        put!(out, {
            |out| {
                out.members_without(body, &[key]);
                out.key(Text(key));
                put!(
                    out,
                    [|out| {
                        body.get(key).items().for_each(|message| self.client.copy_message(message, out));
                        if !said.is_empty() {
                            write_message(true, Text(&said), out);
                        }
                        if !said.is_empty() && !is_prefill {
                            write_message(false, Text(ASKS_TO_CONTINUE), out);
                        }
                    }]
                );
            }
        });
        Some(into_bytes(out))
    }

    /// A translator that writes the answer to that request as the rest of the client's stream.
    pub fn translator(&self, translation: Option<&Translation>, is_prefill: bool) -> Translator {
        let fresh = || Translator::new(self.client, self.client, Answer::default());
        let mut translator = translation.map_or_else(fresh, Translation::translator);
        let renamed = std::mem::take(&mut translator.answer.renamed);
        (translator.answer, translator.position) = (self.told.clone(), self.position.clone());
        translator.answer.renamed = renamed;
        translator.answer.overlap = Some(Overlap::new(self.text.clone(), is_prefill));
        translator
    }
}
