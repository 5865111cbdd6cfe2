//! A recovery pipeline of your own, made from the engine's stages.
//!
//! The stages are: classify, check the gate, compute the delay, run under a timeout, record. This one
//! replaces the delay with Fibonacci numbers, leaves the gate out, and keeps the rest.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use undaunted::recovery::{Recovery, Step};
use undaunted::{Failure, Plan, Policy, Settings, Target};

fn fibonacci(_: &Failure, retry: u32) -> Duration {
    let (tenths, _) = (0..retry).fold((1, 1), |(a, b), _| (b, a + b));
    Duration::from_millis(100) * tenths
}

async fn read_sensor(attempt: u32) -> io::Result<f64> {
    if attempt < 5 { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(21.5) }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let policy = Policy::tool().with(&Settings::new().max_retries(5))?;
    let plan = Plan::over("read_sensor", policy, [Target::ungated("sensor")]).with_delay(fibonacci);

    let mut recovery = Recovery::new(Arc::new(plan), Instant::now());
    loop {
        match recovery.next_step().await {
            Step::Attempt(attempt) => {
                let timeout = attempt.timeout().unwrap_or(Duration::MAX);
                match tokio::time::timeout(timeout, read_sensor(attempt.number())).await {
                    Ok(Ok(degrees)) => {
                        println!("{degrees} °C");
                        recovery.handle_success(Instant::now());
                    }
                    Ok(Err(error)) => recovery.handle_failure(Instant::now(), Failure::from_error(&error)),
                    Err(_) => recovery.handle_timeout(Instant::now()),
                }
            }
            Step::Finish(_) => break,
            _ => {}
        }
    }
    println!("{}", recovery.report());
    Ok(())
}
