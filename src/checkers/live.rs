//! What others can see of a run while it lasts.

use std::sync::{Mutex, MutexGuard};

use tokio::sync::watch;

use crate::diagnostic::{Diagnostic, Merged};
use crate::tasks::lock;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// Such as `checking demo` or `waiting for file lock on build directory`.
    pub activity: String,
    /// Distinct diagnostics so far.
    pub found: usize,
}

/// The progress and the diagnostics of the step under way.
#[derive(Default)]
pub struct Live {
    pub progress: watch::Sender<Progress>,
    found: Mutex<Merged>,
}

impl Live {
    pub fn found(&self) -> MutexGuard<'_, Merged> {
        lock(&self.found)
    }

    pub fn clear(&self) {
        *self.found() = Merged::default();
        self.publish(|progress| progress.found = 0);
    }

    pub fn add(&self, diagnostic: Diagnostic) {
        let mut found = self.found();
        found.add(diagnostic);
        self.publish(|progress| progress.found = found.len());
    }

    pub fn announce(&self, activity: &str) {
        self.publish(|progress| activity.clone_into(&mut progress.activity));
    }

    fn publish(&self, change: impl FnOnce(&mut Progress)) {
        self.progress.send_if_modified(|progress| {
            let before = progress.clone();
            change(progress);
            *progress != before
        });
    }
}
