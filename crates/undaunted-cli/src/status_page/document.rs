//! The page itself: one document, with its style and script inside it.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

const MARKUP: &str = include_str!("assets/page.html");
const STYLE: &str = include_str!("assets/page.css");
/// They share one scope, and each uses only those before it.
const SCRIPTS: [&str; 7] = [
    include_str!("assets/text.js"),
    include_str!("assets/dom.js"),
    include_str!("assets/api.js"),
    include_str!("assets/targets.js"),
    include_str!("assets/calls.js"),
    include_str!("assets/writes.js"),
    include_str!("assets/main.js"),
];

pub(crate) struct Document {
    pub(crate) html: String,
    /// Lets the browser run that script and no other, talk only to the proxy, and show the page in no frame.
    pub(crate) security_policy: String,
}

pub(crate) static DOCUMENT: LazyLock<Document> = LazyLock::new(|| {
    // A browser hashes the text after it has made line endings uniform, which a checkout on Windows has not.
    let [style, script] = [STYLE, &SCRIPTS.join("\n")].map(|text| text.replace('\r', ""));
    let [style_hash, script_hash] = [&style, &script].map(|text| STANDARD.encode(Sha256::digest(text)));
    Document {
        html: MARKUP.replacen("/* style */", &style, 1).replacen("/* script */", &script, 1),
        security_policy: format!(
            "default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; \
             connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
             require-trusted-types-for 'script'"
        ),
    }
});
