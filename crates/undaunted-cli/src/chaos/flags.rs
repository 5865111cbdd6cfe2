//! `--chaos`.

use std::sync::Arc;

use super::fault::Mix;
use super::injector::Chaos;

/// The flags that turn injection on.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Rehearsal")]
pub(crate) struct ChaosArgs {
    /// Replace some of the targets' answers with faults: any of 429, 503, hang, cut and outage, each as
    /// FAULT[=SHARE[:DURATION]], such as `503=0.2,hang=0.05:30s`; a little of each if none is named
    #[arg(long, value_name = "FAULTS", num_args = 0..=1, default_missing_value = "429,503,hang,cut,outage")]
    chaos: Option<Mix>,

    /// The seed for --chaos, to repeat the faults of an earlier run [default: a new seed, which is logged]
    #[arg(long, value_name = "N", requires = "chaos")]
    chaos_seed: Option<u64>,
}

impl ChaosArgs {
    /// The injector, if one was asked for. It logs what it will do, so start logging first.
    pub(crate) fn injector(&self) -> Option<Arc<Chaos>> {
        let mix = self.chaos.clone()?;
        let seed = self.chaos_seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        tracing::warn!("injecting faults: --chaos {mix} --chaos-seed {seed}");
        Some(Arc::new(Chaos::new(mix, seed)))
    }
}
