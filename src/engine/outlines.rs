//! Parses Rust files in a child process, where no input can crash or stall us, and remembers the result.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::sync::{OnceCell, Semaphore};

use super::lock;
use crate::process;
use crate::syntax::{self, Outline};
use crate::workspace::content_hash;

/// The hidden subcommand that runs [`serve_outline`].
pub const OUTLINE_COMMAND: &str = "internal-outline";
const MAX_TEXT_BYTES: usize = 2 << 20;
const CPU_SECONDS: u64 = if cfg!(debug_assertions) { 5 } else { 2 };
const WALL_TIME: Duration = Duration::from_secs(20);
const MAX_REMEMBERED: usize = 128;

type Probes = Vec<Range<usize>>;
type Slot = Arc<OnceCell<Option<Arc<Outline>>>>;

pub struct Outlines {
    by_content: Mutex<HashMap<u64, (Probes, Slot)>>,
    children: Semaphore,
}

impl Default for Outlines {
    fn default() -> Outlines {
        Outlines {
            by_content: Mutex::default(),
            children: Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from)),
        }
    }
}

impl Outlines {
    /// `None` for a text that is too large, too deep or too slow to parse.
    pub async fn of(&self, text: &str, probes: &[Range<usize>]) -> Option<Arc<Outline>> {
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        let (probes, slot) = {
            let mut by_content = lock(&self.by_content);
            if by_content.len() >= MAX_REMEMBERED {
                by_content.clear();
            }
            let known =
                by_content.entry(content_hash(text.as_bytes())).or_insert_with(|| (probes.to_vec(), Slot::default()));
            let has_failed = matches!(known.1.get(), Some(None));
            if !probes.is_empty() && known.0 != probes && !has_failed {
                *known = (probes.to_vec(), Slot::default());
            }
            known.clone()
        };
        let parse = || async {
            let _turn = self.children.acquire().await.ok()?;
            tokio::time::timeout(WALL_TIME, parse_in_child(text, &probes)).await.ok()?.map(Arc::new)
        };
        slot.get_or_init(parse).await.clone()
    }
}

async fn parse_in_child(text: &str, probes: &[Range<usize>]) -> Option<Outline> {
    // This name still leads to our own code after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe().ok()? };
    let mut command = process::command(program, Path::new("/"));
    let mut child = command.arg(OUTLINE_COMMAND).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    child.stdin.take()?.write_all(&serde_json::to_vec(&(text, probes)).ok()?).await.ok()?;
    serde_json::from_slice(&child.wait_with_output().await.ok()?.stdout).ok()
}

/// The child's side: a text and its probes in, an outline out.
pub fn serve_outline() -> io::Result<()> {
    #[cfg(unix)]
    for (resource, limit) in [(libc::RLIMIT_CPU, CPU_SECONDS), (libc::RLIMIT_CORE, 0)] {
        // SAFETY: plain system call with a valid pointer.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit as _, rlim_max: limit as _ }) };
    }
    let (text, probes): (String, Probes) = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    io::stdout().write_all(&serde_json::to_vec(&syntax::outline(&text, &probes))?)
}
