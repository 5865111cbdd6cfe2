//! Every policy setting as a flag of the same name.
//!
//! A flag's text goes through the same deserialiser as the file's, so the two cannot disagree on what is valid.

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command};
use toml::{Table, Value};
use undaunted::Policy;
use undaunted::policy::Settings;

use super::source::reword;

/// Each flag, the placeholder for its value, and its help.
pub(super) const FLAGS: [(&str, &str, &str); 23] = [
    ("max-retries", "N", "Retries after the first attempt, for each target"),
    ("max-attempts", "N", "Attempts for each target, including the first; an alternative to --max-retries"),
    ("backoff", "KIND", "How the wait grows: fixed, linear or exponential"),
    ("initial-delay", "DURATION", "The wait before the first retry, such as 200ms"),
    ("backoff-factor", "X", "What an exponential wait is multiplied by each time"),
    ("max-delay", "DURATION", "The longest wait between attempts, unless the target asks for more"),
    ("jitter", "KIND", "How waits are randomised: none, full, equal, decorrelated or proportional"),
    ("timeout", "DURATION", "How long one attempt may take, or none"),
    ("first-token-timeout", "DURATION", "How long a stream may take to give its first content, or none"),
    ("idle-timeout", "DURATION", "How long a stream that has begun may go without content, or none"),
    ("hedge-after", "DURATION", "Start a second attempt when the first is silent this long; or auto, or none"),
    ("max-slow-retries", "N", "Retries of attempts that failed after a minute or more"),
    ("max-unreachable-retries", "N", "Retries of a target that cannot be reached and has never answered"),
    ("max-wait", "DURATION", "How long one call may spend waiting between attempts, in all, or none"),
    ("deadline", "DURATION", "How long the whole call may take, or none"),
    ("switch-after", "DURATION", "Fall back when the next wait would be longer than this, or none"),
    ("fall-back-on", LIST, "Fall back only after these kinds of failure, such as overloaded,timeout"),
    ("failure-threshold", "N", "Failures in a row after which a target is treated as down"),
    ("cooldown", "DURATION", "The time between test calls to a target that is down"),
    ("when-open", "KIND", "What a call does while its target is down: wait or fail"),
    ("max-in-flight", "N", "The most attempts that run at once on one target"),
    ("max-rate", "X", "The most attempts started each second on one target"),
    ("max-queue", "N", "The most calls that may wait for one target"),
];

const LIST: &str = "KIND,…";

/// The policy flags, to flatten into a command's arguments.
#[derive(Debug, Clone, Default)]
pub(crate) struct PolicyArgs(Settings);

impl PolicyArgs {
    /// What the flags set. It is valid over any policy.
    pub(crate) fn settings(&self) -> &Settings {
        &self.0
    }
}

impl clap::Args for PolicyArgs {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(flag, placeholder, help)| {
            Arg::new(flag)
                .long(flag)
                .value_name(placeholder)
                .help(help)
                .help_heading("Policy (these override the configuration file)")
                // Lets a negative value be told that it is negative, not that it is an unknown flag.
                .allow_hyphen_values(true)
                .value_parser(move |text: &str| {
                    let value = if placeholder == LIST { list(text) } else { scalar(text) };
                    settings([(flag, value.clone())]).map(|_| value)
                })
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for PolicyArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = FLAGS.iter().filter_map(|&(flag, ..)| Some((flag, matches.get_one::<Value>(flag)?.clone())));
        settings(given).map(Self).map_err(|cause| clap::Error::raw(ErrorKind::ArgumentConflict, cause))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

fn settings(flags: impl IntoIterator<Item = (&'static str, Value)>) -> Result<Settings, String> {
    let table: Table = flags.into_iter().map(|(flag, value)| (flag.replace('-', "_"), value)).collect();
    let settings = table.try_into().map_err(|error: toml::de::Error| reword(error.message()))?;
    Policy::default().with(&settings).map_err(|error| error.to_string())?;
    Ok(settings)
}

fn scalar(text: &str) -> Value {
    text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Float)).unwrap_or_else(|_| text.into())
}

fn list(text: &str) -> Value {
    text.split_terminator(',').map(str::trim).collect::<Vec<_>>().into()
}
