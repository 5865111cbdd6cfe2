//! A model's answer in no provider's format. A reader adds to it, whether from one document or from many events.

use std::time::SystemTime;

use super::names::MARK;
use super::overlap::{Overlap, Restarted};
use crate::dialect::json::{Json, Text, escape, escape_json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Reasoning,
    Text,
    Refusal,
    Call,
}

/// Its text is escaped, as it stands in JSON.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub(crate) kind: Kind,
    pub(crate) text: String,
    /// The tool that a call is for.
    pub(crate) name: String,
    /// What the events of a call know it by, and the id that its provider gave it.
    key: String,
    source_id: String,
    /// For a block of an earlier attempt, what the client was told: its id, and the item that it became.
    pub(crate) told_id: Option<String>,
    pub(crate) told_item: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Finished,
    Length,
    Blocked,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tokens {
    /// With the cached ones.
    pub(crate) input: u64,
    pub(crate) cache_read: u64,
    pub(crate) cache_written: u64,
    /// With the reasoning.
    pub(crate) output: u64,
    pub(crate) reasoning: u64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Answer {
    /// What its ids are made from.
    pub(crate) token: String,
    /// The id that the client already has for it.
    pub(crate) told_id: Option<String>,
    /// Escaped.
    pub(crate) model: String,
    pub(crate) created: u64,
    pub(crate) blocks: Vec<Block>,
    pub(crate) stop: Option<Stop>,
    pub(crate) tokens: Tokens,
    /// No more events will come.
    pub(crate) is_over: bool,
    pub(crate) is_thinking: bool,
    pub(crate) shows_reasoning: bool,
    pub(crate) streams_usage: bool,
    pub(crate) echo: String,
    /// Each tool that the target knows by another name, with its own.
    pub(crate) renamed: Vec<(String, String)>,
    /// While a continuation may still be repeating what was sent.
    pub(crate) overlap: Option<Overlap>,
    /// A continuation cannot be joined to what was sent.
    pub(crate) has_restarted: bool,
    /// White space that no text has followed yet. As a block by itself, Anthropic would refuse it on the way back.
    space: String,
}

impl Answer {
    /// Makes this the start of one attempt's answer, with ids that no other has.
    pub(crate) fn begin(mut self) -> Self {
        self.token = uuid::Uuid::new_v4().simple().to_string().split_off(16);
        self.created = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self
    }

    pub(crate) fn id(&self, prefix: &str) -> String {
        self.told_id.clone().unwrap_or_else(|| [prefix, MARK, &self.token].concat())
    }

    /// The id of a block. A target's own ids may be too long for the primary, or the same in every turn.
    pub(crate) fn block_id(&self, prefix: &str, index: usize) -> String {
        format!("{prefix}{MARK}{}_{index}", self.token)
    }

    pub(crate) fn set_model(&mut self, model: Json<'_>) {
        if model.is_filled() && self.told_id.is_none() {
            model.name().clone_into(&mut self.model);
        }
    }

    pub(crate) fn add(&mut self, kind: Kind, text: Text<'_>) {
        if text.is_empty() {
            return;
        }
        self.is_thinking = kind == Kind::Reasoning;
        if let Some(overlap) = self.overlap.as_mut().filter(|_| kind == Kind::Text) {
            let new = text.decoded().ok_or(Restarted).and_then(|text| overlap.push(&text));
            return new.transpose().into_iter().for_each(|new| self.join(new));
        }
        match self.blocks.last_mut() {
            _ if kind == Kind::Reasoning && !self.shows_reasoning => {}
            Some(last) if last.kind == kind && last.told_item.is_none() => last.text.push_str(text.0),
            _ if text.is_blank() => self.space.push_str(text.0),
            _ => self.blocks.push(Block::new(kind, std::mem::take(&mut self.space) + text.0)),
        }
    }

    /// Notes that a continuation has no more text with which to repeat itself.
    pub(crate) fn end_overlap(&mut self) {
        if let Some(overlap) = self.overlap.take() {
            self.join(overlap.finish());
        }
    }

    fn join(&mut self, new: Result<String, Restarted>) {
        (self.overlap, self.has_restarted) = (None, new.is_err());
        let mut escaped = String::new();
        escape(&new.unwrap_or_default(), &mut escaped);
        self.add(Kind::Text, Text(&escaped));
    }

    /// Adds text that the client has been sent, in a format whose text is all one block.
    pub(crate) fn add_told(&mut self, text: Text<'_>) {
        match self.blocks.last_mut() {
            Some(last) => last.text.push_str(text.0),
            None => self.blocks.push(Block::new(Kind::Text, text.0.into())),
        }
    }

    /// Begins a call, unless this only repeats the beginning of the one under `key`.
    pub(crate) fn begin_call(&mut self, key: &str, id: Json<'_>, name: Json<'_>) {
        self.end_overlap();
        let is_same = |call: &Block| call.key == key && (!id.is_filled() || call.source_id == id.name());
        if key.is_empty() || !self.calls().any(|(_, call)| is_same(call)) {
            let (name, key, source_id) = (self.own_name(name).into(), key.into(), id.name().into());
            self.blocks.push(Block { name, key, source_id, ..Block::new(Kind::Call, String::new()) });
            (self.is_thinking, self.space) = (false, String::new());
        }
    }

    /// Some servers give every call the same index and no id. A fragment then belongs to a new call if it names another
    /// tool, or opens other arguments after whole ones. The same arguments again could make a tool run twice.
    pub(crate) fn free_key_for_next_call(&mut self, key: &str, name: Json<'_>, arguments: Json<'_>) {
        let Some((index, call)) = self.calls().rfind(|(_, call)| call.key == key) else { return };
        let opens_others = arguments.name().starts_with('{') && arguments.name() != call.text;
        if call.name != self.own_name(name)
            || (opens_others && !call.text.is_empty() && call.arguments_object().is_some())
        {
            self.blocks[index].key.clear();
        }
    }

    /// The client's name for a tool that the target has called.
    fn own_name<'a>(&'a self, name: Json<'a>) -> &'a str {
        self.renamed.iter().find(|(alias, _)| alias == name.name()).map_or(name.name(), |(_, own)| own)
    }

    /// Adds text, or a whole object, to the arguments of the call under `key`, or else of the latest.
    pub(crate) fn add_arguments(&mut self, key: &str, arguments: Json<'_>) {
        match (self.call_mut(key), arguments.text()) {
            (Some(call), Some(text)) => call.text.push_str(text.0),
            (Some(call), None) if arguments.is_filled() => escape_json(arguments, &mut call.text),
            _ => {}
        }
    }

    pub(crate) fn call_mut(&mut self, key: &str) -> Option<&mut Block> {
        let keyed = self.calls().rfind(|(_, call)| call.key == key);
        let (index, _) = keyed.or_else(|| self.calls().next_back())?;
        self.blocks.get_mut(index)
    }

    /// Each call, with its place among the blocks.
    pub(crate) fn calls(&self) -> impl DoubleEndedIterator<Item = (usize, &Block)> {
        self.blocks.iter().enumerate().filter(|(_, block)| block.kind == Kind::Call)
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.blocks.iter().any(|block| block.kind == kind)
    }
}

impl Block {
    pub(crate) fn new(kind: Kind, text: String) -> Self {
        let (name, key, source_id) = Default::default();
        Self { kind, text, name, key, source_id, told_id: None, told_item: None }
    }

    /// A call's arguments as text. Many servers give none at all for a tool that takes none.
    pub(crate) fn arguments(&self) -> Text<'_> {
        Text(if Text(&self.text).is_blank() { "{}" } else { &self.text })
    }

    /// A call's arguments as an object on one line, if they are one.
    pub(crate) fn arguments_object(&self) -> Option<String> {
        Some(Json::parse_object(self.arguments().decoded()?.as_bytes())?.compact().collect())
    }
}

impl Tokens {
    pub(crate) fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}
