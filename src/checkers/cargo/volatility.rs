//! Whether a failure can end while no source changes, and what else it depends on if not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::freshness::Unit;
use super::messages::Artifacts;
use crate::checkers::output::{FilesRead, OutsideInputs};
use crate::diagnostic::{Diagnostic, Level, Reporter, phrases};
use crate::workspace::{LOCK_FILE, Stamp, WorkspaceState, read_text};

const MAX_SCRIPT_INPUTS: usize = 5_000;

/// For a run that has failed.
pub fn is_volatile(diagnostics: &[Diagnostic], artifacts: &Artifacts, read: &FilesRead) -> bool {
    let may_be_a_macros = |error: &Diagnostic| {
        !artifacts.proc_macros.is_empty() && error.code.is_none() && !phrases::is_syntax_error(&error.message)
    };
    let mut errors = diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error);
    // Only a syntax error excuses the compiler from listing what it has read.
    let is_unlisted = |error: &Diagnostic| !read.unlisted_packages.is_empty() && error.code.is_some();
    !read.is_complete
        || read.has_unknown_inputs
        || artifacts.has_error_in_proc_macro
        || errors.any(|error| blames_surroundings(error) || may_be_a_macros(error) || is_unlisted(error))
}

/// The network, the system, a downloaded package, or a file that is missing.
fn blames_surroundings(error: &Diagnostic) -> bool {
    error.reporter == Reporter::Cargo
        || error.span.as_ref().is_none_or(|span| span.foreign)
        || error.code() == "E0583"
        || phrases::blames_surroundings(&error.message)
}

/// All that makes cargo run a local build script again, and that the snapshot lacks. `None` if that cannot be listed.
/// `started` is when the run began.
pub fn unlisted_script_inputs(units: &[Unit], state: &WorkspaceState, started: i64) -> Option<BTreeSet<PathBuf>> {
    let WorkspaceState { workspace, snapshot } = state;
    let scripts = units.iter().filter(|unit| unit.is_script_run);
    // One that names nothing depends on its whole package.
    let watched = scripts.flat_map(|unit| unit.inputs.clone().unwrap_or_else(|| vec![unit.package_dir.clone()]));
    let (mut unlisted, mut seen) = (BTreeSet::new(), 0);
    for start in watched.collect::<BTreeSet<_>>() {
        let workspace = workspace.clone();
        let is_input = move |entry: &DirEntry| entry.file_name() != ".git" && !workspace.is_output(entry.path());
        for entry in WalkBuilder::new(start).standard_filters(false).follow_links(true).filter_entry(is_input).build() {
            // Cargo runs a script every time if a path that it names is missing.
            let path = entry.ok()?.into_path();
            seen += 1;
            let is_known = snapshot.has(&path) || snapshot.folders.contains(&path) || path.ends_with(LOCK_FILE);
            if seen > MAX_SCRIPT_INPUTS || (!is_known && Stamp::of(&path)?.changed > started) {
                return None;
            }
            unlisted.extend((!snapshot.has(&path)).then_some(path));
        }
    }
    Some(unlisted)
}

/// Adds what the units that passed, and the build scripts of all packages, have told cargo that they read.
pub fn add_outside_inputs(outside: &mut OutsideInputs, artifacts: &Artifacts, units: &[Unit]) {
    outside.variables.extend(units.iter().flat_map(|unit| &unit.variables).cloned());
    let out_dirs = artifacts.scripts.iter().map(|(_, out_dir)| out_dir).chain(&artifacts.foreign_scripts);
    let outputs = out_dirs.flat_map(|out_dir| ["output", "run/stdout"].map(|name| out_dir.with_file_name(name)));
    for output in outputs.filter_map(|file| read_text(&file)) {
        let instructions = output.lines().filter_map(|line| line.strip_prefix("cargo:")?.split_once('='));
        for (name, value) in instructions {
            match name.trim_start_matches(':') {
                "rerun-if-env-changed" => _ = outside.variables.insert(value.trim().to_owned()),
                "rerun-if-changed" if Path::new(value).is_absolute() => {
                    outside.files.insert(PathBuf::from(value.trim()));
                }
                _ => {}
            }
        }
    }
}
