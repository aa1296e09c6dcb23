//! Keeps sccache from handing back what the audit has discarded.
//!
//! Sccache knows no more than cargo of the files that a proc macro reads. Once such a file has
//! changed, it is told to compile anew in this build directory. That lasts, since a compilation
//! that fails leaves the old result in its cache.

use std::fs;

use tokio::process::Command;

use crate::checkers::cargo::Invocation;
use crate::log::OrLog;
use crate::workspace::{Config, MANIFEST, Profiles, Workspace};

pub(super) fn note_changed_macro_input(workspace: &Workspace) {
    fs::write(workspace.store().macro_input_marker(), "").or_log("note a macro's input");
}

pub fn bypass_doubtful_cache(command: &mut Command, invocation: Invocation, workspace: &Workspace) {
    if !workspace.store().macro_input_marker().exists() {
        return;
    }
    let config = Config::load(invocation.dir, invocation.args);
    let manifest = workspace.root.join(MANIFEST);
    // It never caches an incremental compilation, and then serves only downloaded packages.
    let is_incremental =
        Profiles::new(&config, &manifest, invocation.profile_name()).is_incremental();
    if config.has_compiler_wrapper() && !is_incremental {
        command.env("SCCACHE_RECACHE", "1");
    }
}
