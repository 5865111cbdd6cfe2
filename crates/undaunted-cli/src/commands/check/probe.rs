//! `check --probe`: one tiny request to each target, through the same proxy that a real one would pass.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join_all;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, Full};
use miette::IntoDiagnostic;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use undaunted::policy::Span;
use undaunted::text::printable;
use undaunted::{Kind, Policy, Settings, dialect};

use crate::config::{Config, Dialect, Route, Server, Target};
use crate::http_client::HttpClient;
use crate::proxy::{Mount, Options, Proxy, listen};

const PATIENCE: Duration = Duration::from_secs(30);
/// For a target that takes the caller's model. That it is refused shows that the target is there.
const NO_MODEL: &str = "undaunted-probe";
const MAX_MESSAGE: usize = 300;

struct Probe {
    /// A route with only the target.
    route: Route,
    label: String,
    /// A real request would bring a key.
    takes_callers_key: bool,
}

/// Each target's label, and what it answered or why it cannot be relied on.
pub(super) struct Findings(Vec<(String, Result<String, String>)>);

pub(super) async fn run(config: Config) -> miette::Result<Findings> {
    let once = Policy::model().with(&Settings::new().max_retries(0).timeout(PATIENCE)).into_diagnostic()?;
    let probes = probes(&config.routes, &once);
    let routes = probes.iter().map(|probe| probe.route.clone()).collect();
    let config = Config { routes, server: Server::default(), ..config };
    let proxy = Proxy::new(Options::new(config, HttpClient::from_env()))?;
    let listener = listen((Ipv4Addr::LOCALHOST, 0).into()).into_diagnostic()?;
    let address = listener.local_addr().into_diagnostic()?;
    let _server = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(proxy.serve(
        listener,
        Mount::All,
        CancellationToken::new(),
    )));
    let client = HttpClient::direct();
    Ok(Findings(
        join_all(probes.iter().map(async |probe| (probe.label.clone(), probe.send(&client, address).await))).await,
    ))
}

/// One for each target that the user has named. A provider's default address is not theirs to check.
fn probes(routes: &[Route], policy: &Policy) -> Vec<Probe> {
    let mut probes: Vec<Probe> = Vec::new();
    for route in routes.iter().filter(|route| route.dialect != Dialect::Http) {
        for target in &route.targets[usize::from(route.has_default_primary)..] {
            // `--fallback` adds the same target to several routes.
            let is_same =
                |probe: &Probe| target.dialect.is_some() && format!("{:?}", probe.target()) == format!("{target:?}");
            if !probes.iter().any(is_same) {
                let alone = Route::new(
                    format!("probe-{}", probes.len()),
                    target.dialect.unwrap_or(route.dialect),
                    vec![target.clone()],
                );
                probes.push(Probe {
                    route: Route { policy: policy.clone(), ..alone },
                    label: format!("/{}  {}", route.name, target.name),
                    takes_callers_key: !target.has_own_credential()
                        && target.url.origin() == route.targets[0].url.origin(),
                });
            }
        }
    }
    probes
}

impl Probe {
    fn target(&self) -> &Target {
        &self.route.targets[0]
    }

    async fn send(&self, client: &HttpClient, proxy: SocketAddr) -> Result<String, String> {
        let messages = json!([{"role": "user", "content": "Say OK."}]);
        let (path, body) = match self.route.dialect {
            Dialect::Anthropic => {
                ("v1/messages".to_owned(), json!({"model": NO_MODEL, "max_tokens": 16, "messages": messages}))
            }
            Dialect::Gemini => (
                format!("v1beta/models/{NO_MODEL}:generateContent"),
                json!({
                    "contents": [{"role": "user", "parts": [{"text": "Say OK."}]}],
                    "generationConfig": {"maxOutputTokens": 16},
                }),
            ),
            _ => (
                "chat/completions".to_owned(),
                json!({"model": NO_MODEL, "max_completion_tokens": 16, "messages": messages}),
            ),
        };
        let mut request = http::Request::post(format!("http://{proxy}/{}/{path}", self.route.name))
            .header(CONTENT_TYPE, "application/json");
        if self.route.dialect == Dialect::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let request = request.body(Full::new(body.to_string().into())).map_err(|error| error.to_string())?;
        let started = Instant::now();
        let (head, body) = client.send(request).await.map_err(|error| error.to_string())?.into_parts();
        let body = body.collect().await.map_err(|error| error.to_string())?.to_bytes();
        let failure = dialect::classify(head.status.as_u16(), &head.headers, &body, SystemTime::now());
        match failure.filter(|failure| failure.circumstance.is_none() || !head.status.is_success()).map(|it| it.kind) {
            None if head.status.is_success() => Ok(format!("ok in {}", Span::rounded(started.elapsed()))),
            None => Err(format!("status {}", head.status)),
            Some(Kind::Auth | Kind::Permission) if self.takes_callers_key => {
                Ok("reachable; it takes the caller's key".to_owned())
            }
            Some(Kind::NotFound | Kind::InvalidRequest) if self.target().model.is_none() => {
                Ok("reachable; it takes the caller's model".to_owned())
            }
            Some(kind) => Err(format!("{kind} ({}): {}", head.status.as_u16(), self.message_in(&body))),
        }
    }

    fn message_in(&self, body: &[u8]) -> String {
        let document: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = ["/error/message", "/message", "/error"].iter().find_map(|path| document.pointer(path)?.as_str());
        let mut message = message.unwrap_or("no message").replace(&format!("undaunted: {} ", self.route.name), "");
        // Some servers quote the key that they refuse.
        if let Some(key) = &self.target().api_key {
            message = message.replace(key.expose(), &format!("{key:?}"));
        }
        message.chars().take(MAX_MESSAGE).collect()
    }
}

impl Findings {
    /// Gives the exit code.
    pub(super) fn print(&self, out: &mut impl Write) -> io::Result<u8> {
        writeln!(out, "\nProbes")?;
        if self.0.is_empty() {
            writeln!(out, "  No model target is configured, so nothing was sent.")?;
        }
        for (label, finding) in &self.0 {
            let finding = finding.clone().unwrap_or_else(|cause| format!("FAILED: {cause}"));
            writeln!(out, "  {label}  {}", printable(&finding))?;
        }
        Ok(self.0.iter().any(|(_, finding)| finding.is_err()).into())
    }
}
