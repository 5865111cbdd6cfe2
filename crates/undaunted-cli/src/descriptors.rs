//! How the limit on open files is shared out between clients and targets.

/// More than any load needs: the proxy takes 10,000 calls at once.
const MOST: u64 = 1 << 16;

/// A stream takes two descriptors, and the usual soft limit is 1,024.
pub(crate) fn raise_limit() {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource, getrlimit, setrlimit};
        let raised = getrlimit(Resource::RLIMIT_NOFILE)
            .and_then(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(MOST)), hard));
        if let Err(error) = raised {
            tracing::debug!(%error, "cannot raise the limit on open files");
        }
    }
}

/// How many clients may be connected. Each may need a connection to a target, and an eighth is left over.
pub(crate) fn for_clients() -> usize {
    let limit = limit();
    (limit.saturating_sub((limit / 8).max(32)) / 2).max(1)
}

/// How many connections to targets may be open: one for each client, and some for second attempts and for lying
/// idle. What is left is for the store and for name look-ups.
pub(crate) fn for_targets() -> usize {
    for_clients() + for_idle_target()
}

/// How many idle connections are kept to one target.
pub(crate) fn for_idle_target() -> usize {
    (limit() / 16).max(1)
}

/// The limit once it has been raised.
fn limit() -> usize {
    #[cfg(unix)]
    if let Ok((soft, hard)) = nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE) {
        return soft.max(hard).min(MOST) as usize;
    }
    MOST as usize
}
