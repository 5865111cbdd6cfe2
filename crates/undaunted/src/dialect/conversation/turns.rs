//! A history in no provider's format. Each result is kept with its call, so a writer can put it where its format wants.

use std::collections::{HashSet, VecDeque};

use super::content::Content;
use super::untranslatable::{Result, Untranslatable, refuse_if};
use crate::dialect::json::{Json, Out, Text, escape_json, put};

/// Bounds the search for a result's call.
const MAX_OPEN_CALLS: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    System,
    User,
    Assistant,
}

#[derive(Debug)]
pub(crate) struct Call<'a> {
    /// Empty if the format has none.
    pub(crate) id: Text<'a>,
    /// Its place among all the calls, if its id does not tell it from them.
    pub(crate) ordinal: Option<u32>,
    pub(crate) name: Text<'a>,
    /// An object, or a string that should hold one.
    arguments: Json<'a>,
    pub(crate) result: Box<[Content<'a>]>,
    pub(crate) is_error: bool,
}

/// All that one speaker says before another does, or before a tool answers.
pub(crate) struct Turn<'t, 'a> {
    pub(crate) speaker: Speaker,
    pub(crate) content: &'t [Content<'a>],
    pub(crate) calls: &'t [Call<'a>],
}

/// The lists are flat, so that a history of short messages costs little more than its text.
#[derive(Debug, Default)]
pub(crate) struct Turns<'a> {
    /// Each turn's speaker, and where it starts in `content` and in `calls`.
    starts: Vec<(Speaker, u32, u32)>,
    content: Vec<Content<'a>>,
    calls: Vec<Call<'a>>,
    open_calls: VecDeque<usize>,
    ids: HashSet<Text<'a>>,
    is_after_result: bool,
    is_new_message: bool,
}

impl<'a> Turns<'a> {
    /// Notes that a message begins. An assistant's text is one string, in which that starts a paragraph.
    pub(crate) fn begin_message(&mut self) {
        self.is_new_message = true;
    }

    pub(crate) fn say(&mut self, speaker: Speaker, content: Content<'a>) -> Result {
        refuse_if(speaker != Speaker::User && content.as_media().is_some(), "media that is not the user's")?;
        if !matches!(content, Content::Text(Text(""))) {
            let has_text = self.enter(speaker) < self.content.len();
            if std::mem::take(&mut self.is_new_message) && has_text && speaker == Speaker::Assistant {
                self.content.push(Content::Text(Text("\\n\\n")));
            }
            self.content.push(content);
        }
        Ok(())
    }

    pub(crate) fn call(&mut self, id: Json<'a>, name: Json<'a>, arguments: Json<'a>) -> Result {
        refuse_if(self.open_calls.len() == MAX_OPEN_CALLS, "too many tool calls at once")?;
        self.enter(Speaker::Assistant);
        let (id, name) = (id.text_or_empty(), name.text_or_empty());
        let ordinal = (id.is_empty() || !self.ids.insert(id)).then_some(self.calls.len() as u32);
        self.open_calls.push_back(self.calls.len());
        self.calls.push(Call { id, ordinal, name, arguments, result: Box::default(), is_error: false });
        Ok(())
    }

    /// Gives a result to the earliest open call that has its id or, where either has none, its name.
    pub(crate) fn answer(&mut self, id: Json<'a>, name: Json<'a>, result: Vec<Content<'a>>, is_error: bool) -> Result {
        let (id, name) = (id.text_or_empty(), name.text_or_empty());
        let is_its = |call: &Call<'_>| call.id == id && (!id.is_empty() || name.is_empty() || call.name == name);
        let may_be_its = |call: &Call<'_>| (id.is_empty() || call.id.is_empty()) && call.name == name;
        let open = || self.open_calls.iter().map(|index| &self.calls[*index]);
        let place = open().position(is_its).or_else(|| open().position(may_be_its));
        let index = place.and_then(|place| self.open_calls.remove(place)).ok_or_else(Untranslatable::unpaired)?;
        (self.calls[index].result, self.calls[index].is_error) = (result.into(), is_error);
        self.is_after_result = true;
        Ok(())
    }

    /// Ends the reading.
    pub(crate) fn close(&mut self) -> Result {
        self.ids = HashSet::new();
        if !self.open_calls.is_empty() {
            return Err(Untranslatable::unpaired());
        }
        refuse_if(self.last().is_none(), "no message")
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Turn<'_, 'a>> {
        self.starts.iter().enumerate().map(|(index, &(speaker, content, calls))| {
            let next = self.starts.get(index + 1).map(|next| (next.1 as usize, next.2 as usize));
            let (content_end, calls_end) = next.unwrap_or((self.content.len(), self.calls.len()));
            let content = &self.content[content as usize..content_end];
            Turn { speaker, content, calls: &self.calls[calls as usize..calls_end] }
        })
    }

    /// The turns of the user and the assistant.
    pub(crate) fn dialogue(&self) -> impl DoubleEndedIterator<Item = Turn<'_, 'a>> {
        self.iter().filter(|turn| turn.speaker != Speaker::System)
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Content<'a>> {
        self.iter().filter(|turn| turn.speaker == Speaker::System).flat_map(|turn| turn.content)
    }

    pub(crate) fn has_late_instructions(&self) -> bool {
        self.iter().skip(1).any(|turn| turn.speaker == Speaker::System)
    }

    /// Whether the assistant has the last word, with no call in it.
    pub(crate) fn ends_with_assistant(&self) -> bool {
        self.last().is_some_and(|turn| turn.speaker == Speaker::Assistant && turn.calls.is_empty())
    }

    /// Whether the assistant's latest turn called a tool, so that it is in the middle of its work.
    pub(crate) fn is_in_tool_loop(&self) -> bool {
        self.iter().rfind(|turn| turn.speaker == Speaker::Assistant).is_some_and(|turn| !turn.calls.is_empty())
    }

    fn last(&self) -> Option<Turn<'_, 'a>> {
        self.dialogue().next_back()
    }

    /// Makes it the speaker's turn, and gives the place at which that turn's content starts.
    fn enter(&mut self, speaker: Speaker) -> usize {
        let is_after_result = std::mem::take(&mut self.is_after_result);
        match self.starts.last() {
            Some(&(current, start, _)) if current == speaker && !is_after_result => start as usize,
            _ => {
                self.starts.push((speaker, self.content.len() as u32, self.calls.len() as u32));
                self.content.len()
            }
        }
    }
}

impl Call<'_> {
    pub(crate) fn put_arguments_as_text(&self, out: &mut Out) {
        match self.arguments.text() {
            _ if !self.arguments.is_filled() => out.put("{}"),
            Some(text) => out.put(&text),
            None => out.string(|string| escape_json(self.arguments, string)),
        }
    }

    /// Arguments that were no object are kept whole inside one, since the result that follows is a reply to them.
    pub(crate) fn put_arguments_as_object(&self, out: &mut Out) {
        let decoded = self.arguments.text().and_then(Text::decoded);
        match decoded.as_deref().map_or(Some(self.arguments), |text| Json::parse(text.as_bytes())) {
            _ if !self.arguments.is_filled() => out.raw("{}"),
            Some(object) if object.is_object() => out.put(&object),
            _ => put!(out, {"malformed_arguments": (self.arguments)}),
        }
    }
}
