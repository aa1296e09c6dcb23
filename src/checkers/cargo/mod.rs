//! Runs one of cargo's subcommands that compile, and makes a step's output of all that it prints.
//!
//! [`CargoRun::build`] starts the [`command`] under the ledger's lock, passes its lines to
//! [`messages`], and has [`freshness`] audit the result. [`CargoRun::finish`] adds the errors in
//! [`stderr`], the [`coverage`] and the [`configuration`]. In a new worktree, [`seeding`] comes first.

mod command;
mod configuration;
mod coverage;
pub mod denied_warnings;
pub mod fallback;
pub mod features;
mod follower;
mod freshness;
mod messages;
pub mod panic;
mod pipes;
mod seeding;
pub mod stderr;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
pub use command::{
    Invocation, Product, Subcommand, matches_any, matches_name, matches_package, needs_lib_flag,
    selected_members, shell_text, validate_members,
};
pub use coverage::{ReadByUnit, UnitRole};
use follower::RunLogWriter;
pub use follower::{RunFollower, TargetBuild};
use freshness::{Ledger, StopGuard};
pub use messages::{Artifacts, MessageReader, ParsedLine, ScriptOutput, ScriptOutputs, Transcript};
pub use pipes::{Pipes, Streams};

use super::interface::StepContext;
use super::output::{FilesRead, StepOutput, WAITING_FOR_LOCK};
use crate::diagnostic::{Blocked, Diagnostic, Hint, Reporter};
use crate::process::Exit;
use crate::tasks::blocking;
use crate::workspace::{Package, Workspace, WorkspaceState, cannot_start_cargo};

/// What cargo was asked to build, and what it has reported so far.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    invocation: Invocation<'a>,
    /// The files just before the run.
    state: &'a WorkspaceState,
    workspace: &'a Workspace,
    artifacts: &'a Artifacts,
    /// Whether cargo had to wait for another one to leave the build directory.
    had_to_wait: bool,
}

impl<'a> Build<'a> {
    fn selected_members(self) -> impl Iterator<Item = &'a Package> {
        selected_members(self.invocation.args, self.workspace)
    }
}

/// A run of cargo whose build is over and audited. Its tests may still be running.
pub struct CargoRun<'a> {
    invocation: Invocation<'a>,
    pub transcript: Transcript<'a>,
    /// When the run took the ledger's lock.
    started: i64,
    read: FilesRead,
    /// What each local unit read. Only a test run keeps this.
    pub units: Vec<ReadByUnit>,
    /// The packages that cargo calls fresh, in a layout that the audit does not know.
    unverifiable: BTreeSet<String>,
}

impl<'a> CargoRun<'a> {
    /// Starts cargo and reads to the end of its build. The pipes have whatever comes after that.
    /// Returns `None`, and stops cargo, if it passed stale units as fresh.
    pub async fn build(
        invocation: Invocation<'a>,
        context: &'a StepContext<'a>,
    ) -> Result<Option<(Self, Pipes)>> {
        let StepContext {
            state,
            progress: live,
            ..
        } = *context;
        let workspace = &state.workspace;
        let is_in_mirror = context.mirror.is_some();
        live.clear();
        let ledger = Ledger::open(workspace, || live.announce(WAITING_FOR_LOCK)).await;
        live.announce("starting cargo");
        if ledger.is_locked() && !is_in_mirror {
            seeding::seed(invocation, workspace).await;
        }

        let mut command = invocation.command();
        freshness::bypass_doubtful_cache(&mut command, invocation, workspace);
        // A build script may put files where this variable says.
        if is_in_mirror
            && let Some(dir) = &invocation.args.target_dir
            && std::env::var_os("CARGO_TARGET_DIR").is_some()
        {
            command.env("CARGO_TARGET_DIR", dir);
        }
        let streams = invocation.streams();
        let mut pipes = Pipes::start(command, streams).map_err(cannot_start_cargo)?;
        let mut transcript = Transcript::new(context.index, state, invocation.dir, live);
        // Paths are translated only if `state` is the real workspace's, and not the mirror's own.
        let root = &workspace.root;
        transcript.mirror = context.mirror.filter(|it| it.original_of(root) == *root);

        // These two are declared after the pipes, so that a cancel drops them while cargo runs.
        let mut run_log = None;
        let mut stop_guard = None;
        let is_recorded = ledger.is_locked() && !is_in_mirror;
        if is_recorded && invocation.subcommand.product == Product::Code {
            run_log = Some(RunLogWriter::create(invocation, state, ledger.locked_at));
        }
        loop {
            let read = |line: &str, is_stderr| {
                transcript.read(line, is_stderr);
                if let Some(run_log) = &mut run_log {
                    run_log.write(line, is_stderr);
                }
            };
            let has_more = pipes.next_line(read).await?;
            if is_recorded && transcript.has_begun_compiling && stop_guard.is_none() {
                stop_guard = Some(StopGuard::new(&ledger, workspace, invocation.profile_dir()));
            }
            // Tests must not hold the lock, nor run on stale binaries.
            let tests_start = match streams {
                Streams::Separate => false,
                Streams::Merged => transcript.is_built,
                // Nextest passes cargo's JSON on, which then lags behind cargo's text.
                Streams::Nextest => transcript.json_reports_success(),
            };
            if tests_start || !has_more {
                break;
            }
        }
        if let Some(stop_guard) = stop_guard {
            stop_guard.disarm();
        }
        drop(run_log);

        blocking(|| {
            let build = transcript.build(invocation);
            let units = freshness::build_units(build);
            let mut read = coverage::files_read(build, &units, transcript.mirror);
            read.is_complete &= transcript.has_json();
            let mut unverifiable = BTreeSet::new();
            // We alone write the mirror's files, so their times are true.
            if !is_in_mirror {
                unverifiable = freshness::unverifiable_packages(build, &units);
                let was_stale = freshness::discard_doubtful_units(&ledger, build, &units)?;
                if was_stale {
                    return Ok(None);
                }
            }
            let mut read_by_unit = Vec::new();
            if invocation.subcommand.product == Product::TestRuns {
                read_by_unit.extend(units.iter().filter_map(ReadByUnit::new));
            }
            let run = CargoRun {
                units: read_by_unit,
                invocation,
                transcript,
                started: ledger.locked_at,
                read,
                unverifiable,
            };
            Ok(Some((run, pipes)))
        })
    }

    /// Makes the step's output. `failures` are those of the programs that ran after the build.
    pub fn finish(mut self, exit: &Exit, failures: Vec<Diagnostic>) -> Result<StepOutput> {
        blocking(|| {
            let mut diagnostics = self.transcript.conclude(exit, failures);
            let build = self.transcript.build(self.invocation);
            let mut configuration = None;
            if self.transcript.has_json() {
                configuration = Some(configuration::lazy_configuration(build));
            } else {
                ensure_compiler_ran(&diagnostics)?;
            }
            coverage::add_agreement(&mut diagnostics, build);
            coverage::add_failed_inputs(&mut self.read, build, self.started, &diagnostics);
            let mut hints = Vec::new();
            if diagnostics.iter().any(|found| found.code() == "E0432") {
                hints.push(Hint::ImportHidesErrors);
            }
            hints.extend(fallback::member_hint(build, &diagnostics));
            let has_build_failed = !exit.is_success() && !self.transcript.is_built;
            let mut coverage = coverage::target_coverage(build, has_build_failed);
            let unaudited = self.unverifiable.into_iter().map(Blocked::Unaudited);
            coverage.blocked.extend(unaudited);
            Ok(StepOutput {
                exit_code: exit.code,
                diagnostics,
                coverage,
                files_read: self.read,
                hints,
                configuration,
                ..StepOutput::default()
            })
        })
    }
}

/// Whether cargo or rustup has said that it does not have the subcommand.
pub fn is_not_installed(subcommand: &str, diagnostics: &[Diagnostic]) -> bool {
    cargo_messages(diagnostics).any(|Diagnostic { message, .. }| {
        message.starts_with(&format!("no such command: `{subcommand}`"))
            || (message.starts_with(&format!("'cargo-{subcommand}"))
                && message.contains("is not installed"))
    })
}

/// Fails if cargo could not ask the compiler for its version. The code was then never checked.
fn ensure_compiler_ran(diagnostics: &[Diagnostic]) -> Result<()> {
    if let Some(error) = cargo_messages(diagnostics).find(|it| it.message.contains(" -vV`")) {
        let mut message = error.message.to_string();
        for cause in &error.notes {
            message.push_str(&format!(": {}", cause.text));
        }
        bail!("cargo cannot run the compiler or its wrapper: {message}");
    }
    Ok(())
}

fn cargo_messages(all: &[Diagnostic]) -> impl Iterator<Item = &Diagnostic> {
    all.iter().filter(|found| found.reporter == Reporter::Cargo)
}
