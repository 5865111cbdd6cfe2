//! The server settings without which Redis may forget a write, and so let it run again.

use std::collections::HashMap;

use redis::{Connection, InfoDict};

pub(super) fn warnings(connection: &mut Connection) -> Vec<String> {
    // Hosted servers often forbid CONFIG, so it is asked only for what INFO leaves out.
    let info: Option<InfoDict> = redis::cmd("INFO").query(connection).ok();
    let Some(info) = info else {
        return vec!["Redis does not allow INFO, so its persistence and eviction settings are unchecked".to_owned()];
    };
    let mut warnings = Vec::new();
    if info.get::<u8>("aof_enabled") == Some(1) {
        let config = redis::cmd("CONFIG").arg("GET").arg("appendfsync").query::<HashMap<String, String>>(connection);
        if config.is_ok_and(|config| config.values().any(|when| when != "always")) {
            warnings.push("if Redis crashes, it may forget the latest writes: set `appendfsync always`".to_owned());
        }
    } else {
        warnings
            .push("if Redis restarts, it will forget writes: set `appendonly yes` and `appendfsync always`".to_owned());
    }
    if info.get::<u64>("maxmemory").is_some_and(|limit| limit > 0)
        && info.get::<String>("maxmemory_policy").is_some_and(|policy| policy != "noeviction")
    {
        warnings.push("if Redis fills up, it will forget writes: set `maxmemory-policy noeviction`".to_owned());
    }
    warnings
}
