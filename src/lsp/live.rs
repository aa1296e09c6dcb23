//! The setting `live`: which buffers are unsaved, and the check of them after a pause in typing.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;

use super::documents::Documents;
use crate::engine::Engine;
use crate::options::Job;
use crate::runs::{Outcome, Update};
use crate::text::without_bom;
use crate::workspace::{Unsaved, is_rust, read_text};

/// Longer than the time between two keys, for most who type.
pub const PAUSE: Duration = Duration::from_millis(300);

/// The Rust buffers that differ from their files, of the workspace that `saved` is about.
pub fn unsaved(documents: &Documents, saved: &Outcome) -> Unsaved {
    let is_ours = |file: &Path| is_rust(file) && saved.state.snapshot.hash(file).is_some();
    let open = documents.open.iter().filter(|(file, _)| is_ours(file));
    // Editors differ from the disk in line endings and a byte order mark without anyone typing.
    let differs = |file: &Path, text: &str| {
        read_text(file).is_some_and(|on_disk| !without_bom(&on_disk).lines().eq(text.lines()))
    };
    let edited = open.filter(|(file, document)| differs(file, &document.text));
    edited.map(|(file, document)| (file.clone(), document.text.clone())).collect()
}

/// Dropping this ends the check, or keeps it from starting.
pub struct LiveCheck {
    /// Tells its updates from those of one that it replaced.
    pub generation: u64,
    pub unsaved: Unsaved,
    task: AbortHandle,
}

impl LiveCheck {
    pub fn after_pause(
        engine: Arc<Engine>,
        job: Job,
        unsaved: Unsaved,
        generation: u64,
        listener: impl Fn(Update) + Send + Sync + 'static,
    ) -> LiveCheck {
        let texts = unsaved.clone();
        let task = tokio::spawn(async move {
            tokio::time::sleep(PAUSE).await;
            listener(Update::Started);
            let result = engine.check_unsaved(&job, texts, &listener).await;
            listener(Update::Done(result));
        });
        LiveCheck { generation, unsaved, task: task.abort_handle() }
    }
}

impl Drop for LiveCheck {
    fn drop(&mut self) {
        self.task.abort();
    }
}
