//! Follows a run of cargo while it lasts, whichever process has started it.
//!
//! The run that holds the ledger's lock copies cargo's output to the *run log*. Its first line has
//! a hash of the command and the sources, a hash of the environment, and the time when the lock was
//! taken. Each other line is one of cargo's, after a digit that names the stream.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::command::{Invocation, Requested, Subcommand, selected_members};
use super::messages::Transcript;
use super::{configuration, coverage, fallback, freshness, stderr};
use crate::checkers::interface::Step;
use crate::checkers::output::{RunProgress, StepOutput};
use crate::diagnostic::{Level, phrases};
use crate::log::OrLog;
use crate::workspace::{
    Package, Target, TargetKind, WorkspaceState, build_env_hash, full_env_hash, hash_of,
};

/// The run log stops growing at this size, and its followers then wait for the run's end.
const MAX_LOG_BYTES: usize = 16 << 20;
const STDOUT_TAG: char = '1';
const STDERR_TAG: char = '2';

/// Reads the run log of one step, and knows which targets have passed or failed so far.
pub struct RunFollower<'a> {
    step: &'a Step,
    invocation: Invocation<'a>,
    state: &'a WorkspaceState,
    progress: &'a RunProgress,
    transcript: Transcript<'a>,
    /// The [`run_key`] that a log must have to be about our command and sources.
    key: u64,
    run: FollowedRun<'a>,
}

/// What is known of the run that is being followed. It starts afresh when another run begins.
#[derive(Default)]
struct FollowedRun<'a> {
    /// When it took the ledger's lock, which tells one run from the next.
    opened: Option<i64>,
    has_our_environment: bool,
    /// How much of its log has been read.
    offset: u64,
    failed: Vec<TargetBuild<'a>>,
    /// For each file, the root of every target that has read it and passed.
    readers: HashMap<PathBuf, HashSet<PathBuf>>,
    /// Whether its result will not count, so that only the next run is worth following.
    is_void: bool,
}

impl<'a> RunFollower<'a> {
    pub fn new(
        subcommand: Subcommand,
        step: &'a Step,
        state: &'a WorkspaceState,
        progress: &'a RunProgress,
    ) -> RunFollower<'a> {
        let invocation = subcommand.invocation(step);
        RunFollower {
            step,
            invocation,
            state,
            progress,
            transcript: Transcript::new(0, state, &step.dir, progress),
            key: run_key(invocation, state),
            run: FollowedRun::default(),
        }
    }

    /// Reads the new lines of the log, and returns whether there were any. Returns `None` while
    /// there is no run to follow.
    pub fn read_new_lines(&mut self) -> Option<bool> {
        let text = self.read_log()?;
        if self.run.is_void {
            return None;
        }
        let known_artifacts = self.transcript.artifacts().passed.len();
        for entry in text.lines() {
            let is_stderr = entry.starts_with(STDERR_TAG);
            let line = entry.get(1..).unwrap_or_default();
            self.transcript.read(line, is_stderr);
            if is_stderr && let Some(failed) = self.parse_failure(line) {
                self.run.failed.push(failed);
            }
        }
        let build = self.transcript.build(self.invocation);
        for artifact in &build.artifacts.passed[known_artifacts..] {
            let units = freshness::artifact_units(artifact, build);
            for file in units.into_iter().filter_map(|unit| unit.inputs).flatten() {
                let readers = self.run.readers.entry(file).or_default();
                readers.insert(artifact.target.src_path.clone());
            }
        }
        Some(!text.is_empty())
    }

    /// Returns the whole lines that are new, or `None` if the log is not that of our command on our
    /// sources. It forgets the last run if the log is that of a new one.
    fn read_log(&mut self) -> Option<String> {
        let mut file = BufReader::new(File::open(self.state.workspace.store().run_log()).ok()?);
        let mut header = String::new();
        file.read_line(&mut header).ok()?;
        let (key, rest) = header.strip_suffix('\n')?.split_once(' ')?;
        let (environment, opened) = rest.split_once(' ')?;
        let opened = Some(opened.parse().ok()?);
        if key.parse() != Ok(self.key) {
            return None;
        }
        if self.run.opened != opened {
            self.progress.clear();
            self.transcript = Transcript::new(0, self.state, &self.step.dir, self.progress);
            self.run = FollowedRun {
                opened,
                has_our_environment: environment.parse() == Ok(full_env_hash()),
                offset: header.len() as u64,
                ..FollowedRun::default()
            };
        }
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.run.offset))
            .and_then(|_| file.read_to_end(&mut bytes))
            .or_log("read the run log")?;
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1));
        self.run.offset += bytes.len() as u64;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Finds the build in a line such as ``error: could not compile `demo` (bin "demo" test)``.
    fn parse_failure(&self, line: &str) -> Option<TargetBuild<'a>> {
        let (name, unit) = phrases::failed_unit(line)?;
        let mut members = self.state.workspace.members.iter();
        let package = members.find(|member| *member.name == name)?;
        let label = unit.strip_suffix(" test").unwrap_or(unit);
        let is_meant = |target: &&Target| match TargetKind::from_target(target) {
            TargetKind::Lib => label == "lib",
            TargetKind::BuildScript => label == "build script",
            kind => label == format!("{kind} \"{}\"", target.name),
        };
        Some(TargetBuild {
            package,
            target: package.targets.iter().find(is_meant)?,
            is_unit_tests: label != unit,
        })
    }

    /// Lists the builds that have failed, and printed all their errors.
    pub fn failed(&self) -> &[TargetBuild<'a>] {
        &self.run.failed
    }

    /// Lists the roots of the targets that have read the file and passed.
    pub fn readers_of(&self, file: &Path) -> impl Iterator<Item = &Path> {
        let readers = self.run.readers.get(file);
        readers.into_iter().flatten().map(PathBuf::as_path)
    }

    /// Lists the builds that were requested, and have neither passed nor failed.
    pub fn unfinished(&self) -> Vec<TargetBuild<'a>> {
        let passed = self.transcript.artifacts().passed.iter();
        let passed: HashSet<_> = passed
            .map(|it| (&*it.target.src_path, it.is_test))
            .collect();
        let mut finished = passed.clone();
        finished.extend(self.failed().iter().map(|it| (it.root(), it.is_unit_tests)));
        let mut unfinished = Vec::new();
        for package in selected_members(self.invocation.args, &self.state.workspace) {
            for target in &package.targets {
                let root = target.src_path.as_std_path();
                let has_root = |builds: &HashSet<(&Path, bool)>| {
                    builds.contains(&(root, false)) || builds.contains(&(root, true))
                };
                // Only cargo knows whether the required features are on.
                if !target.required_features.is_empty() && !has_root(&passed) {
                    continue;
                }
                // These are built only once, whether or not cargo calls that build a test.
                let is_single = matches!(
                    TargetKind::from_target(target),
                    TargetKind::Test | TargetKind::Bench
                );
                let test_modes: &[bool] = match self.invocation.requested(package, target) {
                    Requested::No => &[],
                    _ if is_single && has_root(&finished) => &[],
                    Requested::Tests | Requested::Both if !is_single => &[false, true],
                    _ => &[false],
                };
                for &is_unit_tests in test_modes {
                    if !finished.contains(&(root, is_unit_tests)) {
                        unfinished.push(TargetBuild {
                            package,
                            target,
                            is_unit_tests,
                        });
                    }
                }
            }
        }
        unfinished
    }

    /// Returns what has been found so far, or `None` if the run will not count: cargo has passed a
    /// stale unit as fresh, or fails for a flag that we chose, or fails in another environment.
    pub fn output(&mut self) -> Option<StepOutput> {
        let opened = self.run.opened?;
        let build = self.transcript.build(self.invocation);
        let units = freshness::build_units(build);
        let diagnostics = self.progress.found().clone().into_sorted();
        let has_errors = diagnostics.iter().any(|found| found.level == Level::Error);
        // The run counts as void until it has passed each of the checks below.
        self.run.is_void = true;
        if fallback::substitute(self.step, &diagnostics, build.workspace).is_some()
            || (has_errors && !self.run.has_our_environment)
            || !freshness::unverifiable_packages(build, &units).is_empty()
        {
            return None;
        }
        let is_trusted = freshness::trusts_finished_units(opened, build, &units);
        if !is_trusted {
            return None;
        }
        self.run.is_void = false;
        let mut output = StepOutput {
            exit_code: i32::from(has_errors),
            diagnostics,
            configuration: Some(configuration::lazy_configuration(build)),
            ..StepOutput::default()
        };
        output.files_read.inputs.files = self.run.readers.keys().cloned().collect();
        coverage::add_failed_inputs(&mut output.files_read, build, opened, &output.diagnostics);
        Some(output)
    }
}

/// One compilation of a member's target.
#[derive(Clone, Copy)]
pub struct TargetBuild<'a> {
    pub package: &'a Package,
    pub target: &'a Target,
    /// Whether it is the target's second compilation, with its unit tests.
    pub is_unit_tests: bool,
}

impl TargetBuild<'_> {
    pub fn root(&self) -> &Path {
        self.target.src_path.as_std_path()
    }

    /// Whether the package's other targets, and its dependents, need it.
    pub fn is_needed_by_others(&self) -> bool {
        let kind = TargetKind::from_target(self.target);
        !self.is_unit_tests && matches!(kind, TargetKind::Lib | TargetKind::BuildScript)
    }
}

/// Writes the run log. Dropping it removes the file.
pub struct RunLogWriter {
    path: PathBuf,
    /// `None` after an error, or past [`MAX_LOG_BYTES`].
    file: Option<File>,
    length: usize,
}

impl RunLogWriter {
    /// Begins the log of a run that took the ledger's lock at `opened`.
    pub fn create(invocation: Invocation, state: &WorkspaceState, opened: i64) -> RunLogWriter {
        let path = state.workspace.store().run_log();
        let mut log = RunLogWriter {
            file: File::create(&path).or_log("create the run log"),
            path,
            length: 0,
        };
        let key = run_key(invocation, state);
        log.append(&format!("{key} {} {opened}\n", full_env_hash()));
        log
    }

    pub fn write(&mut self, line: &str, is_stderr: bool) {
        if self.file.is_some()
            && let Some(line) = without_script_output(line, is_stderr)
        {
            let tag = if is_stderr { STDERR_TAG } else { STDOUT_TAG };
            self.append(&format!("{tag}{line}\n"));
        }
    }

    fn append(&mut self, entry: &str) {
        self.length += entry.len();
        if self.length > MAX_LOG_BYTES {
            self.file = None;
        } else if let Some(file) = &mut self.file {
            let written = file.write_all(entry.as_bytes()).or_log("write the run log");
            if written.is_none() {
                self.file = None;
            }
        }
    }
}

impl Drop for RunLogWriter {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).or_log("remove the run log");
    }
}

/// Returns a hash that is equal for runs that would print the same.
fn run_key(invocation: Invocation, state: &WorkspaceState) -> u64 {
    // A follower cannot know that an old cargo has refused this flag.
    let args = &mut invocation.args.clone();
    args.applied_defaults.omits_keep_going = false;
    let command = Invocation { args, ..invocation }.shell_text();
    hash_of((command, build_env_hash(), state.snapshot.source_hash()))
}

/// Returns what may be logged of a line. What a build script prints may be a secret, and a killed
/// process leaves its run log behind.
fn without_script_output(line: &str, is_stderr: bool) -> Option<Cow<'_, str>> {
    if is_stderr && stderr::parse_status(line).is_none() && phrases::failed_unit(line).is_none() {
        return None;
    }
    if !line.starts_with(r#"{"reason":"build-script-executed""#) {
        return Some(line.into());
    }
    let mut message: serde_json::Map<_, _> = serde_json::from_str(line).ok()?;
    message.retain(|key, _| matches!(key.as_str(), "reason" | "package_id" | "out_dir" | "cfgs"));
    serde_json::to_string(&message).ok().map(Cow::from)
}
