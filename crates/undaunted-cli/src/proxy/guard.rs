//! Who may use the proxy. It can hold keys, so a web page or a neighbour on the network must not reach it.

use std::net::IpAddr;

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderName, HeaderValue, StatusCode, Uri};
use subtle::ConstantTimeEq;

use super::keys::{KEY_HEADERS, without_scheme};
use super::problem::Problem;

pub(crate) const TOKEN: HeaderName = HeaderName::from_static("x-undaunted-token");
const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

#[derive(Clone)]
pub(super) struct Guard {
    pub(super) token: Option<String>,
    pub(super) allowed_hosts: Vec<String>,
}

/// Marks a request whose token came in a header other than `Authorization`, which a client keeps across a redirect.
#[derive(Clone)]
pub(super) struct TokenHeader;

impl Guard {
    /// Lets a request in, and takes our token out of it.
    pub(super) fn admit(&self, request: &mut Parts) -> Result<(), Problem> {
        self.check_site(request)?;
        let offered = request.headers.remove(TOKEN);
        let Some(token) = &self.token else { return Ok(()) };
        let is_token = |offered: &[u8]| bool::from(offered.ct_eq(token.as_bytes()));
        let mut has_token = offered.is_some_and(|offered| is_token(offered.as_bytes()));
        if has_token {
            request.extensions.insert(TokenHeader);
        }
        // Every SDK can send an API key, and not all can add a header.
        for name in KEY_HEADERS {
            if request.headers.get_all(&name).iter().any(|value| is_token(without_scheme(&name, value))) {
                if name != AUTHORIZATION {
                    request.extensions.insert(TokenHeader);
                }
                request.headers.remove(name);
                has_token = true;
            }
        }
        let message = "this proxy needs its token, in the `x-undaunted-token` header or as the API key";
        if has_token { Ok(()) } else { Err(Problem::new(StatusCode::UNAUTHORIZED, "token_required", message)) }
    }

    /// Refuses what a browser sends on behalf of another site, and names that were rebound to our address.
    pub(super) fn check_site(&self, request: &Parts) -> Result<(), Problem> {
        let refuse = |code, what: &str| {
            let message = format!("the request {what}; to allow that host, list it in `server.allowed_hosts`");
            Err(Problem::new(StatusCode::FORBIDDEN, code, message))
        };
        let is_our_host = |host: &HeaderValue| Authority::try_from(host.as_bytes()).is_ok_and(|it| self.is_ours(&it));
        let is_our_origin = |origin: &HeaderValue| {
            Uri::try_from(origin.as_bytes())
                .is_ok_and(|uri| uri.scheme().is_some() && uri.authority().is_some_and(|it| self.is_ours(it)))
        };
        let headers = &request.headers;
        // With a token, clients on other machines call us by names that we cannot know.
        if self.token.is_none()
            && !(headers.get_all(HOST).iter().all(is_our_host)
                && request.uri.authority().is_none_or(|it| self.is_ours(it)))
        {
            return refuse("foreign_host", "names a foreign `Host`");
        }
        let is_foreign = if headers.contains_key(ORIGIN) {
            !headers.get_all(ORIGIN).iter().all(is_our_origin)
        } else {
            headers.get(FETCH_SITE).is_some_and(|site| site == "cross-site")
        };
        if is_foreign { refuse("foreign_origin", "comes from a foreign `Origin`") } else { Ok(()) }
    }

    fn is_ours(&self, authority: &Authority) -> bool {
        let host = authority.host();
        let is_allowed =
            |allowed: &String| allowed.eq_ignore_ascii_case(host) || allowed.eq_ignore_ascii_case(authority.as_str());
        !authority.as_str().contains('@')
            && (host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
                || host.eq_ignore_ascii_case("localhost")
                || self.allowed_hosts.iter().any(is_allowed))
    }
}
