//! Fronts share a model's gate, in one process or through a store, only if they call it the same.

use sha2::{Digest, Sha256};

use crate::text::printable;

/// A model's name is the caller's to choose, so it may be of any length.
const LONGEST_MODEL: usize = 200;

/// The name of the gate for one model at one origin, among callers who hold the same keys.
///
/// `origin` is a scheme, host and port with no path. Each key is bare, with no `Bearer` before it. The name
/// holds only a hash of the keys, so it is safe to log.
///
/// ```
/// use undaunted::gate::model_gate_name;
///
/// let name = model_gate_name("https://API.example:443", "small", ["key"]);
/// assert_eq!(name, model_gate_name("https://api.example", "small", ["key", "key", ""]));
/// assert_ne!(name, model_gate_name("https://api.example", "small", ["another key"]));
/// ```
pub fn model_gate_name<'a, K>(origin: &str, model: &str, keys: impl IntoIterator<Item = &'a K>) -> String
where
    K: AsRef<[u8]> + ?Sized + 'a,
{
    let mut keys: Vec<&[u8]> = keys.into_iter().map(AsRef::as_ref).filter(|key| !key.is_empty()).collect();
    keys.sort_unstable();
    keys.dedup();
    let hash = keys.iter().fold(Sha256::new(), |hash, key| hash.chain_update(key).chain_update(b"\n")).finalize();
    let account = hash[..8].iter().fold(0, |account, byte| account << 8 | u64::from(*byte));

    let origin = origin.to_ascii_lowercase();
    let default_port = if origin.starts_with("https:") { ":443" } else { ":80" };
    let origin = origin.strip_suffix(default_port).unwrap_or(&origin);
    format!("{origin} {}#{account:016x}", printable(&model[..model.floor_char_boundary(LONGEST_MODEL)]))
}
