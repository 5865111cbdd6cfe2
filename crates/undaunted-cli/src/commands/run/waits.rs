//! The calls that are waiting, put into words: who is down, for how long, and when the next try is.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::{Duration, Instant};

use undaunted::text::printable;

use crate::proxy::Wait;

/// A shorter wait is not worth a word.
const NOTICEABLE: Duration = Duration::from_secs(3);

/// Each call, with the time at which it first had to wait.
#[derive(Default)]
pub(super) struct Waits(HashMap<u64, (Instant, Wait)>);

/// The calls that are waiting on one route.
pub(super) struct Outage<'a> {
    /// What the call that has waited longest is waiting for.
    pub(super) wait: &'a Wait,
    pub(super) lasted: Duration,
    next_try: Option<Duration>,
    calls: usize,
}

impl Waits {
    pub(super) fn begin(&mut self, call: u64, wait: Wait, now: Instant) {
        let since = self.0.get(&call).map_or(now, |(since, _)| *since);
        self.0.insert(call, (since, wait));
    }

    pub(super) fn end(&mut self, call: u64) {
        self.0.remove(&call);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn outages(&self, now: Instant) -> Vec<Outage<'_>> {
        let mut routes = BTreeMap::<&str, Outage<'_>>::new();
        for (since, wait) in self.0.values() {
            let (lasted, next_try) = (now - *since, wait.next_try.map(|next| next - now));
            let outage = routes.entry(&wait.route).or_insert(Outage { wait, lasted, next_try, calls: 0 });
            outage.calls += 1;
            outage.next_try = outage.next_try.into_iter().chain(next_try).min();
            if lasted > outage.lasted {
                (outage.wait, outage.lasted) = (wait, lasted);
            }
        }
        routes.into_values().filter(|outage| outage.lasted >= NOTICEABLE).collect()
    }
}

impl Outage<'_> {
    /// For a line that must fit a terminal, with the figures where a narrow one does not cut them off.
    pub(super) fn in_brief(&self) -> String {
        let Wait { route, target, failure, .. } = self.wait;
        let cause = failure.map_or("unavailable", |kind| kind.as_str());
        format!("{route} waiting {}{} ({cause} at {})", Seconds(self.lasted), self.prospects(), printable(target))
    }

    fn prospects(&self) -> String {
        let next_try = match self.next_try {
            Some(Duration::ZERO) => ", trying now".to_owned(),
            // Rounded up, so that a countdown ends on 1.
            Some(next) => format!(", next try in {}", Seconds(next + Duration::from_millis(999))),
            None => String::new(),
        };
        if self.calls > 1 { format!("{next_try}, {} calls", self.calls) } else { next_try }
    }
}

impl fmt::Display for Outage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Wait { route, target, failure, .. } = self.wait;
        match failure {
            Some(kind) => write!(f, "{route}: waiting to retry after {kind} at {}", printable(target))?,
            None => write!(f, "{route}: waiting for {} to take calls again", printable(target))?,
        }
        write!(f, ", {} so far{}", Seconds(self.lasted), self.prospects())
    }
}

struct Seconds(Duration);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            seconds @ ..60 => write!(f, "{seconds} s"),
            seconds => write!(f, "{} min {} s", seconds / 60, seconds % 60),
        }
    }
}

#[cfg(test)]
mod tests {
    use undaunted::Kind;

    use super::*;

    #[test]
    fn a_route_is_told_by_its_oldest_call_and_its_soonest_try() {
        let (start, mut waits) = (Instant::now(), Waits::default());
        let at = |seconds| start + Duration::from_secs(seconds);
        let wait = |route: &str, failure, next: Option<u64>| Wait {
            route: route.into(),
            target: "a.test".into(),
            failure,
            next_try: next.map(at),
        };
        waits.begin(1, wait("openai", Some(Kind::Network), Some(1)), at(0));
        waits.begin(2, wait("openai", None, Some(75)), at(10));
        waits.begin(1, wait("openai", Some(Kind::Overloaded), Some(90)), at(60));
        waits.begin(3, wait("gemini", None, None), at(69));
        let told = |waits: &Waits, now| waits.outages(at(now)).iter().map(Outage::to_string).collect::<Vec<_>>();
        assert_eq!(
            told(&waits, 70),
            ["openai: waiting to retry after overloaded at a.test, 1 min 10 s so far, next try in 5 s, 2 calls"]
        );
        waits.end(1);
        assert_eq!(
            told(&waits, 76),
            [
                "gemini: waiting for a.test to take calls again, 7 s so far",
                "openai: waiting for a.test to take calls again, 1 min 6 s so far, trying now"
            ]
        );
    }
}
