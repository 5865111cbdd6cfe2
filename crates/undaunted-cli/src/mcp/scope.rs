//! Whose writes these are: the same server, directory and credentials make the same scope, across restarts.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::server::Upstream;
use crate::run_ports;

/// A variable is taken for a credential, or for the address of an account, if a word of its name ends in one of these.
const CREDENTIALS: &[&str] = &[
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "_PAT",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
    "HEADERS",
    "DSN",
    "URL",
    "URI",
    "ACCOUNT",
    "TENANT",
    "PROFILE",
];

/// These change from one launch to the next, and a scope that changes forgets its unknown writes.
const TEMPORARY: &[&str] = &["SESSION", "SSH_", "XDG_", "VSCODE_", "CLAUDE_CODE_", "CURSOR_", "ITERM_", "KITTY_"];

pub(crate) fn scope(
    upstream: &Upstream,
    directory: &Path,
    variables: impl Iterator<Item = (OsString, OsString)>,
) -> String {
    let mut hash = Sha256::new();
    let mut add = |part: &[u8]| {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    };
    add(directory.as_os_str().as_encoded_bytes());
    let mut credentials: Vec<(Vec<u8>, Vec<u8>)> = match upstream {
        Upstream::Command(words) => {
            words.iter().for_each(|word| add(run_ports::lasting_text(word).as_encoded_bytes()));
            let credentials = variables.filter(|(name, _)| is_credential(&name.to_string_lossy().to_uppercase()));
            let lasting =
                credentials.filter_map(|(name, value)| run_ports::lasting_value(&name, value).map(|it| (name, it)));
            lasting.map(|(name, value)| (name.into_encoded_bytes(), value.into_encoded_bytes())).collect()
        }
        Upstream::Url(endpoint) => {
            add(run_ports::lasting_text(OsStr::new(endpoint.url.as_str())).as_encoded_bytes());
            endpoint.headers.iter().map(|(name, value)| (name.as_str().into(), value.as_bytes().into())).collect()
        }
    };
    credentials.sort();
    credentials.iter().flat_map(|(name, value)| [name, value]).for_each(|part| add(part));
    hash.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn is_credential(name: &str) -> bool {
    let words = format!("{name}_");
    CREDENTIALS.iter().any(|word| words.contains(&format!("{word}_")))
        && !TEMPORARY.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::Endpoint;

    #[test]
    fn a_scope_is_what_release_0_1_made_it() {
        let of = |upstream| {
            let variables = [("DB_URL", "u"), ("SSH_AUTH_SOCK", "s"), ("API_KEY", "k"), ("PATH", "p")];
            scope(&upstream, Path::new("/srv"), variables.into_iter().map(|(name, value)| (name.into(), value.into())))
        };
        assert_eq!(of(Upstream::Command(vec!["shop".into(), "--live".into()])), "68099d5211edf025f13aafbc");
        let headers = [(http::header::AUTHORIZATION, "k".parse().unwrap())].into_iter().collect();
        let endpoint = Endpoint::new("http://shop.test/mcp".parse().unwrap(), headers, Default::default());
        assert_eq!(of(Upstream::Url(endpoint.into())), "8c9860eb85527efa983ad8d2");
    }
}
