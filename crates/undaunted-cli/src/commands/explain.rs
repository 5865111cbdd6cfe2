//! `undaunted explain`: says how a saved response is classified, and why.

mod saved;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use miette::WrapErr;
use serde_json::json;
use undaunted::dialect::{self, Generation, Rules};
use undaunted::failure::Circumstance;
use undaunted::{Action, Delivery, Failure};

use crate::config::ConfigArgs;
use saved::Saved;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A response saved by `curl -i` [default: standard input]
    file: Option<PathBuf>,
    /// Read one {"status","headers","body"} object from each line, and print {"kind","action","wait_ms"} for each
    #[arg(long)]
    jsonl: bool,
    /// Treat it as a model's response, in which a 200 with no answer is a failure
    #[arg(long)]
    generation: bool,
    /// The configuration file whose [[rules]] to apply [default: ./undaunted.toml, if there is one]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let rules = ConfigArgs::for_file(self.config).load_without_keys()?.rules;
        let classifier = Classifier { rules, is_generation: self.generation };
        let path = self.file.filter(|path| path.as_os_str() != "-");
        let name = path.as_ref().map_or("standard input".to_owned(), |path| path.display().to_string());
        let explained = path.map(File::open).transpose().and_then(|file| {
            let input: Box<dyn BufRead> = match file {
                Some(file) => Box::new(BufReader::new(file)),
                None => Box::new(io::stdin().lock()),
            };
            if self.jsonl { explain_lines(input, &name, &classifier) } else { explain_one(input, &classifier) }
        });
        super::exit_code(explained).wrap_err_with(|| format!("cannot explain {name}"))
    }
}

struct Classifier {
    rules: Rules,
    is_generation: bool,
}

impl Classifier {
    fn classify(&self, Saved { status, headers, body }: &Saved) -> Option<Failure> {
        let ruled = |failure| self.rules.apply(failure, headers, body);
        let as_generation = || Generation::default().read(*status, headers, body, SystemTime::now()).failure;
        if self.is_generation {
            return as_generation().map(ruled);
        }
        // A rule may give meaning to a finish reason that is otherwise only noted.
        let ruled_remark = || {
            let remark = as_generation().filter(|remark| remark.is(Circumstance::Answered))?;
            Some(ruled(remark)).filter(|ruling| !ruling.guessed)
        };
        dialect::classify(*status, headers, body, SystemTime::now()).map(ruled).or_else(ruled_remark)
    }
}

/// A bad line gets an output line too, so that the others keep their places.
fn explain_lines(input: impl BufRead, name: &str, classifier: &Classifier) -> io::Result<u8> {
    let mut output = io::stdout().lock();
    let mut exit_code = 0;
    for (line, number) in input.split(b'\n').zip(1..) {
        let result = match Saved::from_json(&line?).map(|saved| saved.map(|saved| classifier.classify(&saved))) {
            Ok(None) => continue,
            Ok(Some(None)) => json!({"kind": "ok", "action": "none", "wait_ms": null}),
            Ok(Some(Some(failure))) => {
                let wait = failure.wait_hint.map(whole_millis);
                let mut result = json!({"kind": failure.kind, "action": failure.action, "wait_ms": wait});
                if failure.guessed {
                    result["guessed"] = true.into();
                }
                result
            }
            Err(problem) => {
                eprintln!("{name}, line {number}: {problem}");
                exit_code = 1;
                json!({"error": format!("line {number}: {problem}")})
            }
        };
        writeln!(output, "{result}")?;
    }
    Ok(exit_code)
}

fn explain_one(mut input: impl BufRead, classifier: &Classifier) -> io::Result<u8> {
    let mut text = Vec::new();
    input.read_to_end(&mut text)?;
    let saved = Saved::from_curl(&text).map_err(io::Error::other)?;
    let rows = match classifier.classify(&saved) {
        Some(failure) => describe(&failure),
        None => vec![
            ("kind", "ok".to_owned()),
            ("action", "none".to_owned()),
            ("why", format!("status {}, and no sign of failure in the body", saved.status)),
        ],
    };
    let mut output = io::stdout().lock();
    rows.iter().try_for_each(|(label, value)| writeln!(output, "{label:<9} {value}"))?;
    Ok(0)
}

fn describe(failure: &Failure) -> Vec<(&'static str, String)> {
    let meaning = match (failure.circumstance, failure.action) {
        (Some(Circumstance::Answered), _) => "a whole answer, which reaches the caller unchanged",
        (Some(Circumstance::BadSample), Action::Retry) => "the model's output is unusable, so ask again, twice at most",
        (Some(Circumstance::Suspect), Action::Retry) => "ask once more, and then hand the answer over unchanged",
        (_, Action::Retry) => "try the same target again",
        (_, Action::Switch) => "try the next target, or fail if there is none",
        (_, Action::Compact) => "shorten the request, or else try the next target",
        _ => "return the error to the caller",
    };
    let delivery = match failure.delivery {
        Delivery::Unknown => "unknown: it may have taken effect, so a write is not sent again",
        Delivery::Refused | Delivery::NotSent => "refused: it did not take effect",
    };
    let wait = failure.wait_hint.map(|wait| humantime::format_duration(Duration::from_millis(whole_millis(wait))));
    let mut rows = vec![
        ("kind", failure.kind.to_string()),
        ("action", format!("{}: {meaning}", failure.action)),
        ("wait", wait.map_or("no hint".to_owned(), |wait| wait.to_string())),
        ("delivery", delivery.to_owned()),
        ("why", failure.reason.to_string()),
    ];
    let guess = "no rule matched, so this is a guess; a [[rules]] table in undaunted.toml can settle it";
    rows.extend(failure.guessed.then(|| ("note", guess.to_owned())));
    rows.extend(failure.kind.advice().map(|advice| ("advice", advice.to_owned())));
    rows
}

fn whole_millis(wait: Duration) -> u64 {
    (wait.as_secs_f64() * 1e3).round() as u64
}
