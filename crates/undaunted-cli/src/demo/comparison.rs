//! The second part: two crowds of agents meet the same kinds of fault, side by side.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use futures_util::future::join_all;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use super::agent::{Executors, World};
use super::terminal::{BAD, BOLD, DIM, GOOD, paint, say};
use crate::chaos::Fault;

const RUNS: u64 = 60;
const BETWEEN_STARTS: Duration = Duration::from_millis(100);
const BEFORE_OUTAGE: Duration = Duration::from_millis(2500);
const OUTAGE: Duration = Duration::from_secs(3);

/// What one side came to.
struct Tally {
    finished: usize,
    charged_twice: usize,
    paid_for_nothing: usize,
    sent_in_outage: usize,
    took: Duration,
}

pub(super) async fn show(seed: u64) -> io::Result<()> {
    say(format!(
        "   {RUNS} agents each book a trip: 4 model calls, 2 searches and a payment.\n   \
         Some requests meet a 503 or a cut reply, the model provider goes down\n   \
         for {} s, and the bank loses its reply to one charge in four.\n",
        OUTAGE.as_secs()
    ))?;
    let (without, with) = (World::new(None, seed).await?, World::new(Some(Executors::new()?), seed).await?);

    let display = MultiProgress::new();
    let style = ProgressStyle::with_template("   {prefix:9} {bar:30.green/dim} {msg}").map_err(io::Error::other)?;
    let style = style.progress_chars("━━─");
    let bar = |name| display.add(ProgressBar::new(RUNS).with_style(style.clone()).with_prefix(name));
    let (without, with) = tokio::join!(run_all(&without, bar("without")), run_all(&with, bar("with")));
    display.clear()?;

    say(paint(BOLD, format!("   {:38}{:>10}{:>18}", "", "without", "with Undaunted")))?;
    let sides = [without, with];
    row("Runs finished", &sides, |side| (format!("{} of {RUNS}", side.finished), side.finished as u64 == RUNS))?;
    row("Customers charged more than once", &sides, |side| harm(side.charged_twice))?;
    row("Customers charged, but given no trip", &sides, |side| harm(side.paid_for_nothing))?;
    let [without, with] = sides;
    let plain = |label, without: String, with: String| say(format!("   {label:38}{without:>10}{with:>18}"));
    plain("Requests sent into the outage", without.sent_in_outage.to_string(), with.sent_in_outage.to_string())?;
    let seconds = |side: Tally| format!("{:.1} s", side.took.as_secs_f64());
    plain("Time until the last run ended", seconds(without), seconds(with))?;
    say(paint(
        DIM,
        "\n   Without: each call is retried twice, as the providers' SDKs do.\n   \
         With: callers wait out the outage at one gate while one of them probes,\n   \
         and a charge whose reply was lost is looked up, never sent again.",
    ))
}

fn harm(customers: usize) -> (String, bool) {
    (customers.to_string(), customers == 0)
}

/// A line of the table, whose `cell` gives a side's text and whether that is good.
fn row(label: &str, [without, with]: &[Tally; 2], cell: impl Fn(&Tally) -> (String, bool)) -> io::Result<()> {
    let painted = |side, width: usize| {
        let (text, is_good) = cell(side);
        paint(if is_good { GOOD } else { BAD }, format!("{text:>width$}"))
    };
    say(format!("   {label:38}{}{}", painted(without, 10), painted(with, 18)))
}

async fn run_all(world: &World, bar: ProgressBar) -> Tally {
    let began = Instant::now();
    let (failed, is_down) = (Cell::new(0), Cell::new(false));
    let update = || {
        let down = if is_down.get() { "  provider down" } else { "" };
        bar.set_message(format!("{:>2} done {:>2} failed{down}", bar.position(), failed.get()));
    };
    update();

    let runs = join_all((0..RUNS).map(async |customer| {
        sleep(BETWEEN_STARTS * customer as u32).await;
        let finished = world.book_trip(customer).await.is_some();
        if finished {
            bar.inc(1)
        } else {
            failed.set(failed.get() + 1)
        }
        update();
        (finished, world.bank.charges(customer), began.elapsed())
    }));
    let outage = async {
        sleep(BEFORE_OUTAGE).await;
        let sent_before = world.model.requests();
        world.model.chaos().queue([Fault::Outage { length: OUTAGE }]);
        is_down.set(true);
        update();
        sleep(OUTAGE).await;
        is_down.set(false);
        update();
        world.model.requests() - sent_before
    };
    let (runs, sent_in_outage) = tokio::join!(runs, outage);
    bar.abandon();

    Tally {
        finished: runs.iter().filter(|(finished, ..)| *finished).count(),
        charged_twice: runs.iter().filter(|(_, charges, _)| *charges > 1).count(),
        paid_for_nothing: runs.iter().filter(|(finished, charges, _)| !finished && *charges > 0).count(),
        sent_in_outage,
        took: runs.iter().map(|(.., ended)| *ended).max().unwrap_or_default(),
    }
}
