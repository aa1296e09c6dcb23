//! How long the hook waits, and how long its background check lives.

use std::time::Duration;

use super::event::EventKind;

/// The time beyond [`wait_for`] in which an event must be over, whatever holds it up.
pub const GRACE: Duration = Duration::from_secs(10);

/// How long an event waits for its checks. Our packages give a hook 120 s, and 300 s at a stop. An
/// edit also fits the 60 s that some hosts give a hook without a time-out.
pub fn wait_for(kind: EventKind) -> Duration {
    let seconds = match kind {
        EventKind::Edit => 45,
        EventKind::Stop => 180,
        _ => return Duration::ZERO,
    };
    for_tests("CARGO_DIAG_TEST_WAIT_MS").unwrap_or(Duration::from_secs(seconds))
}

/// How long an edit waits for a build that has outlasted an earlier event, and is still running.
pub const WAIT_AGAIN: Duration = Duration::from_secs(5);

/// How long the background check goes on after the last event in its workspace.
pub fn expiry() -> Duration {
    for_tests("CARGO_DIAG_TEST_EXPIRY_MS").unwrap_or(Duration::from_mins(10))
}

/// The suite cannot wait for minutes. A release build reads no such variable.
fn for_tests(variable: &str) -> Option<Duration> {
    if !cfg!(debug_assertions) {
        return None;
    }
    let millis = std::env::var(variable).ok()?.parse().ok()?;
    Some(Duration::from_millis(millis))
}
