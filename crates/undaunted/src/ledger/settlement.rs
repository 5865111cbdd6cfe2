//! Who said what of a write in doubt, and when.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::arguments::shorten;
use super::outcome::Resolution;
use super::time::{Millis, moment};

const LONGEST_NAME: usize = 200;
const LONGEST_NOTE: usize = 2000;

/// Who is settling or reopening a write, and why. It is kept in the write's history.
///
/// ```
/// use undaunted::ledger::Attribution;
///
/// let attribution = Attribution::new("ann").with_note("seen on the bank's statement");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attribution {
    by: String,
    note: Option<String>,
}

impl Attribution {
    /// Names a person or a job.
    pub fn new(by: impl AsRef<str>) -> Self {
        Self { by: shorten(by.as_ref(), LONGEST_NAME), note: None }
    }

    /// Adds a note, of which the first 2,000 characters are kept.
    #[must_use]
    pub fn with_note(self, note: impl AsRef<str>) -> Self {
        Self { note: Some(shorten(note.as_ref(), LONGEST_NOTE)), ..self }
    }

    pub(crate) fn of(&self, finding: Finding, at: Millis) -> Settlement {
        Settlement { finding, by: self.by.clone(), note: self.note.clone(), at }
    }
}

/// Names the user who is running this process.
impl Default for Attribution {
    fn default() -> Self {
        let user = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Self::new(user.as_deref().unwrap_or("an unnamed user"))
    }
}

/// One thing that was said of a write in doubt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settlement {
    /// What was said.
    pub finding: Finding,
    /// The person or job that said it, or `verify` or `on_failure` for a call's own hook.
    pub by: String,
    /// Their note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(rename = "at_ms")]
    at: Millis,
}

impl Settlement {
    /// When it was said, by the store's clock.
    pub fn at(&self) -> SystemTime {
        moment(self.at)
    }
}

impl fmt::Display for Settlement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finding = match self.finding {
            Finding::Happened => "settled as happened",
            Finding::NotHappened => "settled as not happened",
            Finding::Reopened => "reopened",
        };
        write!(f, "{finding} by {} at {}", self.by, humantime::format_rfc3339_seconds(self.at()))?;
        self.note.iter().try_for_each(|note| write!(f, " ({note})"))
    }
}

/// What a [`Settlement`] says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// The write took effect.
    Happened,
    /// It did not.
    NotHappened,
    /// The finding before this one was withdrawn.
    Reopened,
}

impl From<&Resolution> for Finding {
    fn from(resolution: &Resolution) -> Self {
        match resolution {
            Resolution::Happened(_) => Self::Happened,
            Resolution::NotHappened => Self::NotHappened,
        }
    }
}
