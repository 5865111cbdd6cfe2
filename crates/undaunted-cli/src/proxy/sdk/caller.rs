//! What a request's headers say of the SDK that sent it.

use std::time::Duration;

use http::header::{FORWARDED, USER_AGENT, VIA};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, Version};

/// A timeout this long is a way to say "none".
const NO_TIMEOUT: Duration = Duration::from_hours(24 * 365);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::proxy) struct Caller {
    pub(in crate::proxy) timeout: Option<Timeout>,
    /// An interim response that its HTTP library skips, and counts as a sign of life.
    pub(in crate::proxy) interim: Option<StatusCode>,
    pub(in crate::proxy) retries: Retries,
}

/// How long the client waits before it gives up on a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::proxy) enum Timeout {
    /// For each next byte.
    Read(Duration),
    /// For the final head, whatever comes before it.
    Head(Duration),
}

/// How the client retries by itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::proxy) enum Retries {
    #[default]
    Unknown,
    /// As `x-should-retry` tells it to. The OpenAI and Anthropic SDKs, and others made by Stainless.
    AsTold { is_repeat: bool },
    /// After any 408, 409, 429 or 5xx, whatever it is told. The Vercel AI SDK.
    ByStatus,
    /// Never, nor does it time out. It is in this process, and would have retried this many times.
    Lent(u32),
}

impl Caller {
    pub(in crate::proxy) fn of(head: &Parts) -> Self {
        let mut caller = Self::default();
        let (mut read, mut whole, mut googles) = (None, None, None);
        let (mut agent, mut language, mut runtime) = ("", "", "");
        // A reverse proxy may take an interim response for the final one.
        let mut is_direct = head.version == Version::HTTP_11;
        for (name, value) in &head.headers {
            let text = || value.to_str().unwrap_or_default();
            match name.as_str() {
                _ if name == USER_AGENT => agent = text(),
                _ if name == FORWARDED || name == VIA => is_direct = false,
                "x-forwarded-for" | "x-forwarded-host" | "x-forwarded-proto" | "x-real-ip" => is_direct = false,
                "x-stainless-retry-count" => caller.retries = Retries::AsTold { is_repeat: value != "0" },
                "x-stainless-read-timeout" => read = seconds(value),
                "x-stainless-timeout" => whole = seconds(value),
                "x-stainless-lang" => language = text(),
                "x-stainless-runtime" => runtime = text(),
                "x-server-timeout" => googles = seconds(value),
                _ => {}
            }
        }
        let is_python = language == "python" || (language.is_empty() && read.is_some()) || agent.contains("gl-python/");
        let is_node = runtime == "node" || agent.contains("runtime/node") || agent.contains("gl-node/");
        // Python's `http.client` skips only a 100, and Node's `fetch` skips any but a 100.
        caller.interim = match (is_direct, is_python, is_node) {
            (true, true, _) => Some(StatusCode::CONTINUE),
            (true, _, true) => Some(StatusCode::PROCESSING),
            _ => None,
        };
        let read = read.or(googles.filter(|_| is_python));
        caller.timeout = read.map(Timeout::Read).or(whole.or(googles).map(Timeout::Head));
        if agent.contains("ai-sdk/") {
            caller.retries = Retries::ByStatus;
        }
        caller
    }

    /// A client in this process that has lent us its timeout and its retries.
    pub(in crate::proxy) fn patient(read_timeout: Option<Duration>, retries: u32) -> Self {
        let timeout = read_timeout.filter(|timeout| *timeout < NO_TIMEOUT).map(Timeout::Read);
        Self { timeout, interim: None, retries: Retries::Lent(retries) }
    }

    /// Whether it waits for as long as the call takes, with no sign of life.
    pub(in crate::proxy) fn is_patient(&self) -> bool {
        matches!(self.retries, Retries::Lent(_))
    }

    /// The timeout that interim responses cannot put off.
    pub(in crate::proxy) fn fixed_timeout(&self) -> Option<Timeout> {
        let is_fixed = |timeout: &Timeout| matches!(timeout, Timeout::Head(_)) || self.interim.is_none();
        self.timeout.filter(|timeout| is_fixed(timeout) && !self.is_patient())
    }
}

impl Timeout {
    pub(in crate::proxy) fn length(self) -> Duration {
        let (Self::Read(length) | Self::Head(length)) = self;
        length
    }

    /// Its length, less time for our bytes to reach the client.
    pub(in crate::proxy) fn nearly(self) -> Duration {
        let length = self.length();
        length - (length / 10).clamp(Duration::from_millis(200), Duration::from_secs(2)).min(length / 2)
    }
}

/// Whether a client that retries [by status](Retries::ByStatus) does so after this one.
pub(in crate::proxy) fn is_retried_by_status(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 409 | 429 | 500..)
}

/// How long such a client waits before its `retry`th retry, from 0. By default it makes two.
pub(in crate::proxy) fn delay_before_retry(retry: u32, headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    let hint = number("retry-after-ms").map(|millis| millis / 1000.0).or_else(|| number("retry-after"));
    let hint = hint.filter(|seconds| (0.0..60.0).contains(seconds)).map(Duration::from_secs_f64);
    (retry < 2).then(|| hint.unwrap_or(Duration::from_secs(2 << retry)))
}

fn seconds(value: &HeaderValue) -> Option<Duration> {
    let timeout = Duration::try_from_secs_f64(value.to_str().ok()?.parse().ok()?).ok()?;
    (!timeout.is_zero() && timeout < NO_TIMEOUT).then_some(timeout)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(headers: &[(&str, &str)]) -> Caller {
        let request =
            headers.iter().fold(http::Request::builder(), |request, (name, value)| request.header(*name, *value));
        Caller::of(&request.body(()).unwrap().into_parts().0)
    }

    #[test]
    fn only_a_known_client_with_nothing_between_us_is_sent_interim_responses() {
        let python = [("x-stainless-lang", "python"), ("x-stainless-read-timeout", "6")];
        assert_eq!((caller(&python).interim, caller(&python).fixed_timeout()), (Some(StatusCode::CONTINUE), None));
        let relayed = [python[0], python[1], ("x-forwarded-for", "10.0.0.1")];
        for other in [caller(&relayed), caller(&[("x-stainless-lang", "kotlin"), python[1]])] {
            assert_eq!((other.interim, other.fixed_timeout()), (None, Some(Timeout::Read(Duration::from_secs(6)))));
        }
        assert_eq!(caller(&[("user-agent", "curl/8")]), Caller::default());
    }

    #[test]
    fn an_absurd_timeout_is_none() {
        for text in ["0", "-1", "NOT_GIVEN", "nan", "inf", "1e300", "99999999999"] {
            assert_eq!(caller(&[("x-stainless-timeout", text)]).timeout, None, "{text}");
        }
    }
}
