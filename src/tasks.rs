//! Helpers for the async runtime: mutexes, blocking work and panics.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use futures::FutureExt;

static HAS_ONE_CALLER: AtomicBool = AtomicBool::new(false);

/// How many threads can run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Locks a mutex even if it is poisoned. All that ours guard stays consistent through a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs work that reads or writes files, or computes for long. The worker's other tasks move to
/// another thread meanwhile, so a server keeps answering.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    if HAS_ONE_CALLER.load(Ordering::Relaxed) {
        work()
    } else {
        tokio::task::block_in_place(work)
    }
}

/// Declares that this process is no server, so that [`blocking`] need not start threads.
pub fn serve_one_caller() {
    HAS_ONE_CALLER.store(true, Ordering::Relaxed);
}

/// Turns a panic in `work` into an error, so that it costs only one request.
pub async fn catch_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let result = AssertUnwindSafe(work).catch_unwind().await;
    result.unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
        let message = message.unwrap_or("a panic without a message");
        Err(anyhow!("cargo-diag has a bug, please report it: {message}"))
    })
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn a_panic_becomes_the_requests_error() {
        let error = super::catch_panic::<()>(async { panic!("out of bounds") })
            .await
            .unwrap_err();
        assert!(error.to_string().ends_with("out of bounds"));
    }
}
