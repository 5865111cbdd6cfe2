//! Stands in for a provider's storage of Responses, for those that were translated and so are stored nowhere.

use std::sync::Arc;

use super::formats::{into_bytes, room_for};
use crate::dialect::json::{Json, Out, put};
use crate::dialect::openai::responses_format::FORMAT;

/// A Response of our making, and the input that led to it.
#[derive(Debug)]
pub struct Stored {
    /// Items, with commas between them.
    input: String,
    response: String,
}

impl Stored {
    /// `None` if the `request` asks that nothing be stored.
    pub fn new(request: &[u8], response: Vec<u8>) -> Option<Self> {
        let [input, store] = Json::parse_object(request)?.fields(["input", "store"]);
        let copy = || Out::written(|out| input.items().for_each(|item| FORMAT.copy_message(item, out)));
        let response = String::from_utf8(response).ok().filter(|it| Json::parse_object(it.as_bytes()).is_some())?;
        (store.flag() != Some(false)).then(|| Self { input: copy(), response })
    }

    /// The Response, as JSON.
    pub fn response(&self) -> &str {
        &self.response
    }

    /// The id of the Response, and then of each of its items.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        std::iter::once(Json::written(&self.response)).chain(self.output()).map(|it| it.get("id").name())
    }

    /// How many bytes it holds.
    pub fn size(&self) -> usize {
        self.input.len() + self.response.len()
    }

    /// `request` with everything that it names and `find` has written out, so that any target can answer it.
    /// `None` if it names nothing of the kind.
    pub fn expand(request: &[u8], find: impl Fn(&str) -> Option<Arc<Self>>) -> Option<Vec<u8>> {
        let body = Json::parse_object(request)?;
        let [previous, input] = body.fields(["previous_response_id", "input"]);
        let previous = previous.text().and_then(|id| find(id.0));
        let replaced = if previous.is_some() { &["input", "previous_response_id"][..] } else { &["input"] };
        let mut is_changed = previous.is_some();
        let mut out = room_for(request.len() + previous.as_ref().map_or(0, |previous| previous.size()));
        put!(out, {"input": [|out| {
            if let Some(previous) = &previous {
                out.0.push_str(&previous.input);
                previous.output().for_each(|item| out.put(&item));
            }
            for item in input.items() {
                let [kind, id, role] = item.fields(["type", "id", "role"]);
                let is_reference = kind.name() == "item_reference" || !kind.or(role).is_present();
                let stored = id.text().filter(|_| is_reference).and_then(|id| find(id.0));
                let found = stored.as_ref().and_then(|stored| stored.output().find(|it| it.get("id") == id));
                is_changed |= found.is_some();
                FORMAT.copy_message(found.unwrap_or(item), out);
            }
        }]; |out| out.members_without(body, replaced)});
        is_changed.then(|| into_bytes(out))
    }

    fn output(&self) -> impl Iterator<Item = Json<'_>> {
        Json::written(&self.response).get("output").items()
    }
}
