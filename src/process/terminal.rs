//! Whether children may ask the user something on the terminal, as ssh does for a passphrase.

use std::sync::atomic::{AtomicBool, Ordering};

pub(super) static MAY_PROMPT: AtomicBool = AtomicBool::new(false);
pub(super) static IS_LENT: AtomicBool = AtomicBool::new(false);

/// For the command line. The terminal of a server or a hook belongs to its host.
pub fn allow_prompts() {
    MAY_PROMPT.store(true, Ordering::SeqCst);
}

/// While a child has the terminal, we must not draw on it.
pub fn is_terminal_lent() -> bool {
    IS_LENT.load(Ordering::SeqCst)
}
