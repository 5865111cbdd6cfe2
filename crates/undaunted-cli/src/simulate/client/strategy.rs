//! The ways of retrying that can be compared.

use serde::Serialize;

use super::baseline::{self, Rules};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Strategy {
    /// One attempt
    NoRetry,
    /// The OpenAI SDK's default: three attempts
    OpenaiSdk,
    /// LangChain's retry middleware over the SDK: nine attempts
    Langchain,
    /// Three attempts behind a breaker that fails fast
    Breaker,
    /// Exponential backoff for two minutes
    Patient,
    /// The configured policy
    Undaunted,
}

impl Strategy {
    pub(in crate::simulate) fn baseline(self) -> Option<Rules> {
        match self {
            Self::NoRetry => Some(baseline::NO_RETRY),
            Self::OpenaiSdk => Some(baseline::OPENAI_SDK),
            Self::Langchain => Some(baseline::LANGCHAIN),
            Self::Breaker => Some(baseline::BREAKER),
            Self::Patient => Some(baseline::PATIENT),
            Self::Undaunted => None,
        }
    }
}
