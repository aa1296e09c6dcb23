//! Lets work that has something to say at a signal finish saying it.

use std::sync::LazyLock;

use tokio::sync::watch;

static IS_INTERRUPTED: LazyLock<watch::Sender<bool>> = LazyLock::new(watch::Sender::default);

/// While one exists, a signal to the command line asks for a report of what is known.
pub struct Interruption(watch::Receiver<bool>);

impl Interruption {
    pub fn expect() -> Interruption {
        Interruption(IS_INTERRUPTED.subscribe())
    }

    pub async fn arrives(&mut self) {
        // The sender is static, so it is never gone.
        let _ = self.0.wait_for(|is_interrupted| *is_interrupted).await;
    }
}

/// Returns whether anyone was expecting it.
pub fn announce_interruption() -> bool {
    IS_INTERRUPTED.send(true).is_ok()
}

pub fn is_interrupted() -> bool {
    *IS_INTERRUPTED.borrow()
}
