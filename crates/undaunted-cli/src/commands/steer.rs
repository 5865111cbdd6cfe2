//! `undaunted try-now`, `take-out` and `put-back`.

use std::time::Instant;

use miette::{WrapErr, ensure, miette};
use serde::Deserialize;
use serde_json::json;
use undaunted::gate::{Order, selects};
use undaunted::text::printable;

use super::remote::{Remote, USUAL_PROXY};
use super::store::StoreArg;
use crate::config::base_url;
use crate::status_page::{Steer, confirmation};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The target's address, such as https://api.openai.com; or 'ADDRESS MODEL'; or a name from `undaunted status`.
    /// Through a proxy, its NAME or ROUTE/NAME in the configuration works too
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    target: String,
    /// The proxy to tell, which passes the order to all that share its Redis. Its token is read from UNDAUNTED_TOKEN
    /// [default, without --store: http://127.0.0.1:8642]
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = USUAL_PROXY, conflicts_with = "store")]
    proxy: Option<String>,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(Deserialize)]
struct Answer {
    message: String,
}

impl Args {
    pub(crate) fn run(self, order: Order) -> miette::Result<u8> {
        let steer = Steer { order, target: as_in_gates(&self.target) };
        let message = if self.store.is_given() { self.tell_fleet(&steer)? } else { self.tell_proxy(&steer)? };
        super::print(&printable(&message))
    }

    fn tell_proxy(&self, steer: &Steer) -> miette::Result<String> {
        let proxy = Remote::at(self.proxy.as_deref().unwrap_or(USUAL_PROXY))?;
        let answer = proxy.ask::<Answer>("/status/steer", Some(&json!(steer)));
        Ok(answer.wrap_err_with(|| format!("cannot steer {}", proxy.origin()))?.message)
    }

    fn tell_fleet(&self, Steer { order, target }: &Steer) -> miette::Result<String> {
        let gates = self.store.open_existing()?.gates();
        ensure!(
            gates.is_shared(),
            help = "give --store a redis:// URL, or use --proxy",
            "a SQLite store cannot carry an order to other processes; only Redis can",
        );
        let (label, taken_out) = (printable(target), gates.taken_out());
        if let Some(wider) = taken_out.iter().find(|out| *out != target && selects(out, target)) {
            ensure!(*order == Order::TakeOut, "all of `{}` is out of service, so put that back", printable(wider));
        }
        let within = taken_out.iter().filter(|out| *order == Order::PutBack && *out != target && selects(target, out));
        for selector in [target].into_iter().chain(within) {
            gates.steer(*order, selector).map_err(|unheard| miette!("{unheard}"))?;
        }
        let is_known = gates.statuses(Instant::now()).iter().any(|(name, _)| selects(target, name));
        match order {
            Order::PutBack if !taken_out.iter().any(|out| selects(target, out)) => {
                return Ok(format!("`{label}` was not out of service."));
            }
            // Redis knows only the gates that are in trouble, so an unknown name may be a healthy gate or a typo.
            Order::TakeOut | Order::TryNow if !is_known && !target.contains("://") => {
                eprintln!("warning: this reaches only gates called `{label}`; to name a proxy's target, use --proxy");
            }
            _ => {}
        }
        Ok(confirmation(*order, target))
    }
}

/// A base URL stands for its origin, as gates spell that.
fn as_in_gates(target: &str) -> String {
    match base_url(target) {
        Ok(url) if !target.contains(' ') => url.origin().ascii_serialization(),
        _ => target.to_owned(),
    }
}
