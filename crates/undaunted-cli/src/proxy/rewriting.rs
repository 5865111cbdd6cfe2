//! Runs the rewriting of a request within `max_held_mib`, and where it holds up no other call.

use bytes::Bytes;

use super::limits::{Budget, Excess};

/// What a rewriting may take beside the request, as a multiple of that.
const WORKING_ROOM: usize = 3;
/// Up to here, the work takes less than handing it to another thread would.
const SMALL: usize = 32 << 10;
/// Larger ones take turns, so that they claim one core, and their working room one at a time.
const LARGE: usize = 1 << 20;

/// Does `work` on a request of `size` bytes, if there is room for that.
pub(super) async fn run<T: Send + 'static>(
    budget: &Budget,
    size: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Excess> {
    let turn = if size > LARGE { budget.turn().await } else { None };
    let room = (0..WORKING_ROOM).map(|_| budget.take(size)).collect::<Result<Vec<_>, _>>()?;
    if size <= SMALL {
        return Ok(work());
    }
    // They go with the work, which carries on if the call is dropped.
    Ok(elsewhere(move || (work(), drop((room, turn))).0).await)
}

/// Does `work` that only reads a request of `size` bytes, on another thread if that is large.
pub(super) async fn read<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if size > LARGE { Box::pin(elsewhere(work)).await } else { work() }
}

async fn elsewhere<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}

/// Counts a rewritten request for as long as it is held.
pub(super) fn hold(budget: &Budget, request: Vec<u8>) -> Result<Bytes, Excess> {
    Ok(budget.take(request.len())?.attach(request))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_rewriting_runs_on_another_thread_and_only_in_room_that_it_gives_back() {
        let (size, budget) = (2 * LARGE, Budget::new(7 * LARGE));
        let inside = budget.clone();
        let (thread, left) =
            run(&budget, size, move || (std::thread::current().id(), inside.available())).await.unwrap();
        assert_ne!(thread, std::thread::current().id());
        assert_eq!((left, budget.available()), (LARGE, 7 * LARGE));
        assert_eq!(run(&budget, 3 * LARGE, || ()).await, Err(Excess::Memory));
    }
}
