//! A request to generate, in no provider's format. It borrows all its text.

use std::borrow::Cow;

use super::turns::Turns;
use super::untranslatable::{Result, Untranslatable};
use crate::dialect::json::{Json, Text};

#[derive(Debug, Default)]
pub(crate) struct Request<'a> {
    pub(crate) turns: Turns<'a>,
    /// A last turn of the assistant's is to be carried on, and not followed by another.
    pub(crate) is_prefill: bool,
    pub(crate) tools: Vec<Tool<'a>>,
    pub(crate) choice: Choice<'a>,
    pub(crate) is_one_call_at_a_time: bool,
    pub(crate) output: Output<'a>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) stop: Vec<Text<'a>>,
    pub(crate) sampling: Sampling<'a>,
    pub(crate) effort: Option<Effort>,
    pub(crate) shows_reasoning: bool,
    /// A Chat Completions stream reports its usage only if asked.
    pub(crate) streams_usage: bool,
    /// Members that the answer repeats, as JSON on one line.
    pub(crate) echo: String,
    /// What the reader left out.
    pub(crate) dropped: Vec<&'static str>,
}

#[derive(Debug)]
pub(crate) struct Tool<'a> {
    pub(crate) name: Text<'a>,
    pub(crate) description: Option<Text<'a>>,
    pub(crate) schema: Schema<'a>,
}

#[derive(Debug)]
pub(crate) struct Schema<'a> {
    text: Cow<'a, str>,
    /// The provider is to enforce it.
    pub(crate) is_strict: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Choice<'a> {
    #[default]
    Auto,
    None,
    Required,
    Tool(Text<'a>),
}

#[derive(Debug, Default)]
pub(crate) enum Output<'a> {
    #[default]
    Text,
    AnyJson,
    Schema {
        name: Option<Text<'a>>,
        description: Option<Text<'a>>,
        schema: Schema<'a>,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Sampling<'a> {
    pub(crate) temperature: Json<'a>,
    pub(crate) top_p: Json<'a>,
    pub(crate) top_k: Json<'a>,
    pub(crate) seed: Json<'a>,
    pub(crate) frequency_penalty: Json<'a>,
    pub(crate) presence_penalty: Json<'a>,
}

/// How much to reason, in the steps that every provider has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Low,
    Medium,
    High,
}

impl<'a> Request<'a> {
    /// Accounts for every member of `object`. One that is neither `read` nor known as `tuning` may carry meaning.
    pub(crate) fn account_for(&mut self, object: Json<'_>, read: &[&str], tuning: &[&'static str]) -> Result {
        for (key, value) in object.members().filter(|(key, _)| !read.iter().any(|name| key.is_key(name))) {
            match tuning.iter().find(|name| key.is_key(name)) {
                Some(name) if value.is_filled() => self.drop(name),
                // An empty object may still turn something on, as `web_search_options` does.
                None if value.is_filled() || (value.is_object() && key.0.ends_with("_options")) => {
                    return Err(Untranslatable::named("the field", key.0));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn drop(&mut self, what: &'static str) {
        if !self.dropped.contains(&what) {
            self.dropped.push(what);
        }
    }

    /// Leaves only the tools that the model may call this time.
    pub(crate) fn allow_only(&mut self, names: &[Text<'a>]) {
        self.tools.retain(|tool| names.contains(&tool.name));
    }

    pub(crate) fn forces_a_call(&self) -> bool {
        matches!(self.choice, Choice::Required | Choice::Tool(_))
    }

    pub(crate) fn ends_in_prefill(&self) -> bool {
        self.is_prefill && self.turns.ends_with_assistant()
    }
}

impl<'a> Schema<'a> {
    /// A schema as it stands in a request. With none, a tool takes no arguments.
    pub(crate) fn new(json: Json<'a>, is_strict: bool) -> Self {
        let text = if json.is_filled() { json.raw() } else { r#"{"type":"object","properties":{}}"# };
        Self { text: text.into(), is_strict }
    }

    /// A schema that we wrote.
    pub(crate) fn written(text: String, is_strict: bool) -> Self {
        Self { text: text.into(), is_strict }
    }

    pub(crate) fn json(&self) -> Json<'_> {
        Json::written(&self.text)
    }
}

impl Effort {
    /// `None` for no reasoning, or for a word that says nothing of how much.
    pub(crate) fn named(name: &str) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            "minimal" | "low" => Some(Self::Low),
            "medium" => Some(Self::Medium),
            "high" | "xhigh" | "max" => Some(Self::High),
            _ => None,
        }
    }

    pub(crate) fn of_budget(tokens: u64) -> Option<Self> {
        match tokens {
            0 => None,
            1..4096 => Some(Self::Low),
            4096..16_384 => Some(Self::Medium),
            _ => Some(Self::High),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        ["low", "medium", "high"][self as usize]
    }

    pub(crate) fn budget(self) -> u64 {
        [2048, 8192, 24_576][self as usize]
    }
}
