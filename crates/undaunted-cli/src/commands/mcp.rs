//! `undaunted mcp`: wraps one MCP server.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use miette::{IntoDiagnostic, WrapErr, ensure, miette};
use tracing::level_filters::LevelFilter;
use url::Url;

use super::process::{self, Signals};
use super::store::StoreArg;
use crate::config::{Config, ConfigArgs, Pattern, Secret, base_url};
use crate::mcp::{self, Endpoint, Options, Tools, Upstream};
use crate::reports::ReportFile;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true), override_usage = USAGE)]
pub(crate) struct Args {
    /// A tool that is safe to repeat, or a pattern such as 'get_*'; may be given many times
    #[arg(long, value_name = "GLOB")]
    safe: Vec<Pattern>,

    /// Treat a tool as a write even if its server annotates it as read-only or idempotent
    #[arg(long)]
    no_trust_annotations: bool,

    /// Wrap the Streamable HTTP server at this address, instead of a command
    #[arg(long, group = "server")]
    url: Option<String>,

    /// A header to send with --url; may be given many times
    #[arg(long, short = 'H', value_name = "NAME: VALUE", conflicts_with = "command")]
    header: Vec<String>,

    /// A header whose value is read from an environment variable, so that `ps` does not show it
    #[arg(long, value_name = "NAME=VARIABLE", conflicts_with = "command")]
    header_env: Vec<String>,

    /// Wrappers with the same scope and --store recognise repeats of each other's writes [default: a hash of the
    /// command or URL, the working directory and the credentials]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    scope: Option<String>,

    /// A label to store with every write, which `undaunted pending` shows; may be given many times
    #[arg(long, value_name = "NAME=VALUE", value_parser = super::store::label)]
    label: Vec<(String, String)>,

    /// Append each call's report to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    reports: Option<PathBuf>,

    /// The server's command and its arguments
    #[arg(last = true, group = "server", value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    store: StoreArg,

    #[command(flatten)]
    config: ConfigArgs,
}

const USAGE: &str = "undaunted mcp [OPTIONS] -- <COMMAND>...\n       undaunted mcp [OPTIONS] --url <URL>";

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        crate::logging::start(LevelFilter::INFO)?;
        let _telemetry = crate::telemetry::Telemetry::start();
        let Config { mcp: mut settings, rules, server, .. } = self.config.load_without_keys()?;
        let upstream = match &self.url {
            Some(url) => Upstream::Url(Arc::new(Endpoint::new(
                address(url).wrap_err("in --url")?,
                self.headers()?,
                rules.clone(),
            ))),
            None => Upstream::Command(self.command),
        };
        let directory = std::env::current_dir().unwrap_or_default();
        let scope = self.scope.unwrap_or_else(|| mcp::scope(&upstream, &directory, std::env::vars_os()));
        settings.safe.extend(self.safe);
        settings.trust_annotations &= !self.no_trust_annotations;
        settings.labels.extend(self.label);
        let reports = match (self.reports, server.reports) {
            (Some(path), _) => Some(ReportFile::open(&path)?),
            // The file may be meant for a proxy that runs as another user, which is no reason to go without tools.
            (None, shared) => {
                shared.and_then(|path| ReportFile::open(&path).inspect_err(|error| tracing::warn!("{error}")).ok())
            }
        };
        let store = self.store.open()?;
        let tools = Tools::new(settings, scope, store.gates());

        // One thread, since a call is two reads and two writes, and a hand-over would cost more than all of them.
        let runtime = process::local_runtime()?;
        let outcome = runtime.block_on(async {
            let mut signals = Signals::new().into_diagnostic()?;
            mcp::serve(Options { upstream, tools, store: store.clone(), rules, reports }, signals.next()).await
        });
        // A read of a terminal cannot be interrupted.
        runtime.shutdown_background();
        store.flush();
        outcome.map(|()| 0)
    }

    /// No error quotes a value, which is likely to be a key.
    fn headers(&self) -> miette::Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let mut add = |name: &str, value: &str| {
            let name: HeaderName = name.trim().parse().map_err(|_| miette!("a header's name is not valid"))?;
            let value = HeaderValue::from_str(value.trim());
            let mut value = value.map_err(|_| miette!("the value of the header `{name}` must be one line of text"))?;
            value.set_sensitive(true);
            headers.append(name, value);
            miette::Result::<()>::Ok(())
        };
        for header in &self.header {
            let (name, value) = header.split_once(':').ok_or_else(|| miette!("--header takes 'Name: value'"))?;
            add(name, value)?;
        }
        for header in &self.header_env {
            let (name, variable) = header.split_once('=').ok_or_else(|| miette!("--header-env takes Name=VARIABLE"))?;
            add(
                name,
                Secret::new(variable, std::env::var_os(variable))
                    .map_err(|cause| miette!("in --header-env: {cause}"))?
                    .expose(),
            )?;
        }
        Ok(headers)
    }
}

/// Unlike a base URL, an endpoint may have a query.
fn address(text: &str) -> miette::Result<Url> {
    let (base, query) = text.split_once('?').map_or((text, None), |(base, query)| (base, Some(query)));
    let mut url = base_url(base).map_err(|cause| miette!("{cause}"))?;
    url.set_query(query);
    ensure!(url.as_str().parse::<http::Uri>().is_ok(), "the URL's query holds characters that must be escaped");
    Ok(url)
}
