//! Which routes to serve, and which of the agent's variables lead to each.

use std::ffi::OsString;
use std::net::Ipv4Addr;

use url::Url;

use super::env_files::EnvFiles;
use super::providers::{PROVIDERS, Provider};
use super::{clouds, coding_agents};
use crate::config::{BrokenHistory, Route, Target, base_url, variable};

/// A route that gets a port of its own, and the variables that are to name that port.
pub(super) struct Socket {
    pub(super) route: Route,
    pub(super) variables: Vec<String>,
}

#[derive(Default)]
pub(super) struct Wiring {
    pub(super) sockets: Vec<Socket>,
    /// Why some calls will not pass through the proxy.
    pub(super) bypasses: Vec<String>,
    /// Further variables, which undo what a base URL changes in some clients.
    pub(super) settings: Vec<(&'static str, &'static str)>,
}

impl Wiring {
    pub(super) fn new(routes: Vec<Route>, command: &[OsString]) -> Self {
        let env_files = EnvFiles::near(command);
        let mut wiring = Self { bypasses: Vec::from_iter(coding_agents::bypass(command)), ..Self::default() };
        for mut route in routes {
            route.on_broken_history.get_or_insert(BrokenHistory::Repair);
            wiring.sockets.push(Socket { route: route.clone(), variables: vec![route.variable()] });
            if let Some(provider) = PROVIDERS.iter().find(|provider| provider.route == route.name) {
                wiring.connect(provider, &route, &env_files, command);
                wiring.connect_clouds(&route, &env_files);
            }
        }
        wiring
    }

    fn connect(&mut self, provider: &Provider, route: &Route, env_files: &EnvFiles, command: &[OsString]) {
        let set: Vec<_> = provider.variables.iter().filter_map(|name| Some((*name, variable(name)?))).collect();
        for (name, value) in &set {
            match base_url(value) {
                Ok(url) => self.lead(name, route, url),
                Err(cause) => self.bypasses.push(format!("calls to {name} are not protected: {cause}")),
            }
        }
        if !set.is_empty() {
            return;
        }
        if let Some(objection) = coding_agents::objection(provider.route, command) {
            return self.bypasses.push(objection);
        }
        match provider.other_source(env_files) {
            Some(source) => self.bypasses.push(format!(
                "{} calls are not protected, since {source}; to protect them, export {} with the URL that they use",
                route.name, provider.variables[0],
            )),
            None => provider
                .usual_variables(env_files)
                .for_each(|name| self.lead(name, route, route.targets[0].url.clone())),
        }
    }

    fn connect_clouds(&mut self, route: &Route, env_files: &EnvFiles) {
        for (name, primary) in clouds::primaries(&route.name) {
            let assigned = env_files.setting(name).filter(|_| variable(name).is_none());
            match assigned.map_or(primary, |file| Err(format!("{file} sets it, so export it too"))) {
                Ok(primary) => {
                    let mut route = Route { name: format!("{}.{name}", route.name), ..route.clone() };
                    // The fallbacks were meant for the provider's own paths, and not for the cloud's.
                    route.targets.iter_mut().for_each(|target| target.dialect = target.dialect.or(Some(route.dialect)));
                    route.targets[0] = primary;
                    self.sockets.push(Socket { route, variables: vec![name.to_owned()] });
                }
                Err(cause) => self.bypasses.push(format!("calls to {name} are not protected: {cause}")),
            }
        }
    }

    /// Makes the variable `name` lead to `route`, with `url` as its primary.
    fn lead(&mut self, name: &str, route: &Route, url: Url) {
        self.settings.extend(coding_agents::compensation(&url));
        let is_there = |socket: &Socket| {
            let (primary, family) = (&socket.route.targets[0].url, socket.route.name.split('.').next());
            family == Some(&route.name) && primary.as_str().trim_end_matches('/') == url.as_str().trim_end_matches('/')
        };
        if let Some(socket) = self.sockets.iter_mut().find(|socket| is_there(socket)) {
            return socket.variables.push(name.to_owned());
        }
        // The configured primary's key, model and prices were meant for its own host, so they go with it.
        let mut route = Route { name: format!("{}.{name}", route.name), ..route.clone() };
        route.targets[0] = Target::new(url);
        self.sockets.push(Socket { route, variables: vec![name.to_owned()] });
    }
}

/// Both spellings of `NO_PROXY`, with `host` added. Clients disagree on which comes first, so one that was unset
/// takes the other's list.
pub(super) fn no_proxy(host: Ipv4Addr) -> [(&'static str, String); 2] {
    [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")].map(|(name, other)| {
        let list = match variable(name).or_else(|| variable(other)) {
            None => host.to_string(),
            // Many clients take `*` to mean every host only when it stands alone.
            Some(list) if list.trim() == "*" => list,
            Some(list) => format!("{list},{host}"),
        };
        (name, list)
    })
}
