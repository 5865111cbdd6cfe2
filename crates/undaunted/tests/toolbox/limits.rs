use std::time::Duration;

use undaunted::toolbox::{LimitReached, Limits, Run, ToolCall};
use undaunted::{Executor, Failure, Policy, Prices, Target, Usage};

use crate::tools::{ORDER, buy, holding};

fn saved_and_loaded(run: &Run) -> Run {
    serde_json::from_str(&serde_json::to_string(run).unwrap()).unwrap()
}

/// Runs steps of 150 tokens, a cost of 0.25 and 10 s each, restarting from JSON after an hour's rest between them.
async fn run_until_stopped(
    limits: Limits,
    calls_in_step: impl Fn(u64) -> &'static [&'static str],
) -> (LimitReached, u64) {
    let target = Target::new("m").with_prices(Prices::per_million(1250.0, 2500.0));
    let model = Executor::new("model", Policy::model()).targets([target]);
    let toolbox = holding(buy(0).0);
    let mut run = Run::default();
    loop {
        if let Err(limit) = run.begin_step(&limits) {
            assert_eq!(saved_and_loaded(&run).begin_step(&limits), Err(limit));
            return (limit, run.steps);
        }
        assert!(run.steps < 100, "no limit ended the run");
        let call = model.call().usage(|()| Some(Usage::new(100, 50))).on_report(|report| run.record_model(report));
        call.run(|_| async {
            tokio::time::sleep(Duration::from_secs(10)).await;
            Ok::<_, Failure>(())
        })
        .await
        .unwrap();
        for arguments in calls_in_step(run.steps) {
            run.record_tool(&toolbox.call(ToolCall::new("buy", arguments)).await);
        }
        tokio::time::sleep(Duration::from_secs(3600)).await;
        run = saved_and_loaded(&run);
    }
}

#[tokio::test(start_paused = true)]
async fn each_limit_ends_a_run_by_name_across_restarts() {
    for (limits, expected) in [
        (Limits::default().max_steps(5), (LimitReached::MaxSteps, 5)),
        (Limits::default().max_tokens(400), (LimitReached::MaxTokens, 3)),
        (Limits::default().max_cost(1.0), (LimitReached::MaxCost, 4)),
        (Limits::default().max_time(Duration::from_secs(55)), (LimitReached::MaxTime, 6)),
    ] {
        assert_eq!(run_until_stopped(limits, |_| &[ORDER]).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn repeating_a_failing_call_ends_a_run_however_it_is_disguised() {
    let limits = Limits::default();
    let respelt = |step| -> &[&str] { if step == 2 { &[r#"{"b":2, "a":1}"#] } else { &[r#"{"a":1,"b":2}"#] } };
    assert_eq!(run_until_stopped(limits, respelt).await, (LimitReached::MaxRepeats, 3));
    assert_eq!(run_until_stopped(limits, |_| &["{", ORDER]).await, (LimitReached::MaxRepeats, 3));
    let alternating = |step| -> &[&str] { if step % 2 == 0 { &["1"] } else { &["2"] } };
    assert_eq!(run_until_stopped(limits, alternating).await, (LimitReached::MaxRepeats, 5));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fails_again_after_progress_is_no_repeat() {
    let with_progress = |step| -> &[&str] { if step % 2 == 0 { &[ORDER] } else { &["{}"] } };
    assert_eq!(run_until_stopped(Limits::default().max_steps(20), with_progress).await, (LimitReached::MaxSteps, 20));
}
