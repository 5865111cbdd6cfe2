//! Whatever the policy, the targets and the failures, the state machine keeps its promises.
//!
//! Several calls share their gates, and are polled only when their timer or their waker says, so a
//! lost wake-up shows as a call that never ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use undaunted::failure::Circumstance;
use undaunted::policy::{Jitter, KindSettings, WhenOpen};
use undaunted::recovery::{Recovery, Step};
use undaunted::{Action, Delivery, Effect, Failure, Kind, Outcome, Plan, Policy, Settings};

#[derive(Debug, Clone)]
enum Ending {
    Success,
    Failure(Failure),
    Hang,
    Cancel,
}

fn millis(range: std::ops::Range<u64>) -> impl Strategy<Value = Duration> {
    range.prop_map(Duration::from_millis)
}

fn ending() -> impl Strategy<Value = (Duration, Ending)> {
    use Kind::*;
    let failure = (
        select(vec![
            Network,
            Timeout,
            ServerError,
            Overloaded,
            RateLimited,
            QuotaExhausted,
            ContextTooLong,
            InvalidRequest,
            Auth,
            Other,
        ]),
        select(vec![Delivery::NotSent, Delivery::Refused, Delivery::Unknown]),
        prop::option::weighted(0.3, millis(0..50_000)),
        prop::option::weighted(
            0.2,
            select(vec![Circumstance::Unreachable, Circumstance::BadSample, Circumstance::SessionExpired]),
        ),
    )
        .prop_map(|(kind, delivery, hint, circumstance)| {
            let mut failure = Failure::new(kind).with_delivery(delivery).with_wait_hint(hint);
            failure.circumstance = circumstance;
            Ending::Failure(failure)
        });
    (
        millis(0..3_000),
        prop_oneof![20 => failure, 3 => Just(Ending::Success), 2 => Just(Ending::Hang), 1 => Just(Ending::Cancel)],
    )
}

prop_compose! {
    fn policy()(
        (retries, threshold, in_flight) in (0..6u32, 0..6u32, prop::option::weighted(0.3, 1..3u32)),
        (initial, timeout, cooldown) in (millis(0..3_000), millis(1..100_000), millis(0..10_000)),
        (max_wait, deadline, switch_after) in (prop::option::of(millis(0..40_000)), prop::option::of(millis(1..90_000)), prop::option::of(millis(0..4_000))),
        jitter in select(vec![Jitter::None, Jitter::Full, Jitter::Equal, Jitter::Decorrelated, Jitter::Proportional]),
        when_open in select(vec![WhenOpen::Wait, WhenOpen::Wait, WhenOpen::Fail]),
        retried in select(vec![Kind::Timeout, Kind::Other, Kind::InvalidRequest]),
    ) -> Policy {
        let mut settings = Settings::new().max_retries(retries).failure_threshold(threshold).initial_delay(initial).timeout(timeout)
            .cooldown(cooldown).max_wait(max_wait).deadline(deadline).switch_after(switch_after).jitter(jitter).when_open(when_open)
            .on(retried, KindSettings::new().action(Action::Retry));
        settings.max_in_flight = in_flight;
        Policy::model().with(&settings).unwrap()
    }
}

prop_compose! {
    fn plan()(policy in policy(), targets in 1..4usize, deduplicated in any::<bool>(),
              effect in select(vec![Effect::Safe, Effect::Safe, Effect::Write, Effect::SingleRequestWrite])) -> (Arc<Plan>, bool) {
        let plan = Plan::over("test", policy, (0..targets).map(|index| index.to_string())).with_effect(effect);
        (Arc::new(if deduplicated { plan.deduplicated() } else { plan }), deduplicated)
    }
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

struct Sent {
    target: usize,
    at: Instant,
    ends: Instant,
    ending: Ending,
}

struct Caller {
    recovery: Recovery,
    woken: Arc<Flag>,
    due: Option<Instant>,
    running: bool,
    over: bool,
    sent: Vec<Sent>,
}

impl Caller {
    fn step(&mut self, now: Instant, endings: &mut impl Iterator<Item = (Duration, Ending)>) {
        if std::mem::take(&mut self.running) {
            match self.sent[self.sent.len() - 1].ending.clone() {
                Ending::Success => self.recovery.handle_success(now),
                Ending::Failure(failure) => self.recovery.handle_failure(now, failure),
                Ending::Hang => self.recovery.handle_timeout(now),
                Ending::Cancel => self.recovery.cancel(now),
            }
        }
        self.due = match self.recovery.poll(now, &Waker::from(self.woken.clone())) {
            Step::Attempt(attempt) => {
                let (timeout, (latency, ending)) = (attempt.timeout().unwrap(), endings.next().unwrap());
                let (ran, ending) = if latency > timeout || matches!(ending, Ending::Hang) {
                    (timeout, Ending::Hang)
                } else {
                    (latency, ending)
                };
                self.sent.push(Sent { target: attempt.target_index(), at: now, ends: now + ran, ending });
                self.running = true;
                Some(now + ran)
            }
            Step::Wait { until } => {
                assert!(until.is_none_or(|until| until > now), "a wait that is already over would spin");
                until
            }
            Step::Repair => {
                self.recovery.handle_repair(self.sent.len().is_multiple_of(2));
                Some(now)
            }
            Step::Finish(_) => {
                self.over = true;
                None
            }
            _ => Some(now),
        };
    }
}

fn run(plan: &Arc<Plan>, began: Instant, starts: &[Duration], endings: Vec<(Duration, Ending)>) -> Vec<Caller> {
    let caller = |(seed, start): (usize, &Duration)| Caller {
        recovery: Recovery::new(plan.clone(), began + *start).seeded(seed as u64).with_repair(),
        woken: Arc::default(),
        due: Some(began + *start),
        running: false,
        over: false,
        sent: Vec::new(),
    };
    let mut callers: Vec<_> = starts.iter().enumerate().map(caller).collect();
    let (mut now, mut endings) = (began, endings.into_iter().cycle());
    for _ in 0..100_000 {
        for caller in
            callers.iter_mut().filter(|caller| caller.woken.0.swap(false, SeqCst) && !caller.running && !caller.over)
        {
            caller.due = Some(now);
        }
        let Some(next) = callers.iter_mut().filter(|caller| caller.due.is_some()).min_by_key(|caller| caller.due)
        else {
            break;
        };
        now = next.due.unwrap();
        next.step(now, &mut endings);
    }
    callers
}

fn check_bounds(plan: &Plan, caller: &Caller) {
    let (policy, report) = (plan.policy(), caller.recovery.report());
    assert!(caller.over, "the call never ended");
    for target in 0..plan.targets().len() {
        assert!(caller.sent.iter().filter(|sent| sent.target == target).count() as u32 <= policy.max_retries() + 1);
    }
    let running: Duration = caller.sent.iter().map(|sent| sent.ends - sent.at).sum();
    assert_eq!((report.waited, report.attempts.len()), (report.latency - running, caller.sent.len()));
    assert!(policy.max_wait().is_none_or(|most| report.waited <= most));
    assert!(policy.deadline().is_none_or(|most| report.latency <= most));
    let succeeded = caller.sent.last().is_some_and(|sent| matches!(sent.ending, Ending::Success));
    assert_eq!(report.outcome == Outcome::Success, succeeded);
    if report.outcome == Outcome::Failure {
        assert_eq!(report.leading_attempt().is_some(), !caller.sent.is_empty());
    }
}

fn check_writes(plan: &Plan, caller: &Caller, deduplicated: bool) {
    let may_have_happened = |sent: &&Sent| match (plan.effect(), &sent.ending) {
        (Effect::Safe, _) => false,
        (Effect::SingleRequestWrite, Ending::Failure(failure)) => failure.delivery == Delivery::Unknown,
        _ => true,
    };
    let mut from_first = caller.sent.iter().skip_while(|sent| !may_have_happened(sent));
    let Some(first) = from_first.next() else { return };
    assert!(from_first.all(|again| deduplicated && again.target == first.target), "a write was sent again blindly");
    if matches!(first.ending, Ending::Hang | Ending::Cancel) {
        assert!(matches!(caller.recovery.report().outcome, Outcome::Unknown | Outcome::Success));
    }
}

fn check_hints(callers: &[Caller]) {
    for (caller, sent) in callers.iter().flat_map(|caller| caller.sent.iter().map(move |sent| (caller, sent))) {
        let Ending::Failure(Failure { wait_hint: Some(hint), .. }) = sent.ending else { continue };
        for other in caller.sent.iter().filter(|other| other.target == sent.target) {
            assert!(other.at <= sent.ends || other.at >= sent.ends + hint, "a hint was ignored");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_call_ends_within_its_limits_and_no_write_is_repeated(
        (plan, deduplicated) in plan(),
        starts in prop::collection::vec(millis(0..8_000), 1..8),
        endings in prop::collection::vec(ending(), 1..24),
    ) {
        let began = Instant::now();
        let callers = run(&plan, began, &starts, endings);
        for caller in &callers {
            check_bounds(&plan, caller);
            check_writes(&plan, caller, deduplicated);
        }
        check_hints(&callers);
        for target in plan.targets() {
            let status = target.gate().unwrap().status(began + Duration::from_secs(100_000));
            prop_assert_eq!((status.in_flight, status.waiting), (0, 0));
        }
    }
}
