//! The JSON Lines file of reports.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use miette::{IntoDiagnostic, WrapErr};
use serde::Serialize;
use undaunted::Report;
use undaunted::text::printable;

/// Clients choose the name of a model, so it may be of any length.
const LONGEST_MODEL: usize = 200;

pub(crate) struct ReportFile {
    file: File,
    is_failing: AtomicBool,
}

#[derive(Serialize)]
struct Line<'a> {
    time: jiff::Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    compacted: bool,
    #[serde(flatten)]
    report: &'a Report,
}

impl ReportFile {
    pub(crate) fn open(path: &Path) -> miette::Result<Self> {
        let file = File::options().append(true).create(true).open(crate::home::expanded(path)).into_diagnostic();
        let file = file.wrap_err_with(|| format!("cannot open {} for reports", path.display()))?;
        Ok(Self { file, is_failing: AtomicBool::new(false) })
    }

    /// Adds a line in one write, so that lines from several threads or processes do not mix. A full disk fails
    /// no call, and is logged once.
    pub(crate) fn append(&self, report: &Report, model: Option<&str>, compacted: bool) {
        let model = model.map(|model| printable(&model[..model.floor_char_boundary(LONGEST_MODEL)]));
        let line = serde_json::to_string(&Line { time: jiff::Timestamp::now(), model, compacted, report });
        let written =
            line.map_err(std::io::Error::from).and_then(|line| (&self.file).write_all((line + "\n").as_bytes()));
        let was_failing = self.is_failing.swap(written.is_err(), Ordering::Relaxed);
        if let (Err(error), false) = (written, was_failing) {
            tracing::warn!(%error, "cannot write reports");
        }
    }
}
