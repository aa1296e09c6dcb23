//! Reads `cargo test`: splits its output by test binary and by library, and tallies each part.
//!
//! Stable libtest prints only text (<https://github.com/rust-lang/rust/issues/49359>), and a test
//! can print anything. So a binary's output starts only at its file name, which has a hash in it.

mod log;
mod parse;
mod results;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::BoxFuture;
use log::{Chunk, plain_name, text_after_marker};
pub use log::{Log, Marker, TestOutcome, after_dots};
pub use parse::single_test_output;
use parse::{Summary, TestRun, split_at_starts, split_verdict};
use results::{Recorder, Unfinished};

use super::tally::{Suite, Tally};
use super::{LineKind, RunState, Runner, doctests};
use crate::checkers::cargo::{Artifacts, Invocation, Pipes, Streams, selected_members};
use crate::diagnostic::{Blocked, Level};
use crate::log::OrLog;
use crate::options::Targets;
use crate::process;
use crate::tasks::{blocking, cores};
use crate::text::without_colors;

const DOCTESTS_HEADING: &str = "   Doc-tests ";
/// Listing doctests may compile them, so it is done only after this long without progress.
const DOCTEST_STALL: Duration = Duration::from_secs(4);
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
const LIST_FLAGS: [&str; 2] = ["--list", "--format=terse"];
/// The help for `--list` in libtest and in libtest-mimic.
const LIST_HELP: &[u8] = b"List all tests and benchmarks";

/// A test binary, and what it has printed.
struct Binary {
    path: PathBuf,
    suite: Suite,
    log: Log,
    /// Its tests in the order in which they start, once they have been looked up.
    tests: Option<Vec<String>>,
}

impl Binary {
    fn new(path: PathBuf, suite: Suite) -> Binary {
        Binary {
            path,
            suite,
            log: Log::default(),
            tests: None,
        }
    }

    fn recorder<'a, 'state>(
        &'a self,
        tally: &'a mut Tally<'state>,
        run: &'a TestRun,
    ) -> Recorder<'a, 'state> {
        Recorder::new(
            tally,
            run,
            &self.suite,
            self.tests.as_deref().unwrap_or_default(),
        )
    }

    /// Looks up its tests once, since libtest names only those that have ended. `filters` are the
    /// arguments after `--`.
    async fn find_tests(&mut self, filters: &[String]) {
        if self.tests.is_none() {
            self.tests = Some(self.list(filters).await.unwrap_or_default());
        }
    }

    async fn list(&self, filters: &[String]) -> Option<Vec<String>> {
        // A custom harness might ignore the flag, and run its tests a second time.
        let program = tokio::fs::read(&self.path)
            .await
            .or_log("read a test binary")?;
        blocking(|| memchr::memmem::find(&program, LIST_HELP))?;
        list_tests(&self.path, &self.suite.package_dir, filters).await
    }
}

/// The reader of `cargo test`.
pub struct CargoTest<'a> {
    invocation: Invocation<'a>,
    /// The binaries that have not started yet.
    waiting: Vec<Binary>,
    /// The binary that started last. The doctests follow in the last binary's log, since only their
    /// end shows where they start.
    current: Binary,
    /// Binaries that ended irregularly. They are tallied once their tests have been looked up.
    crashed: Vec<Binary>,
    /// The libraries whose doctests cargo will run, by name.
    libraries: BTreeMap<String, Suite>,
    /// The doctests that have been looked up, by library.
    doctests: HashMap<String, Vec<String>>,
    /// The results of the binaries that ended regularly.
    tally: Tally<'a>,
}

impl<'a> CargoTest<'a> {
    pub fn new(artifacts: &Artifacts, invocation: Invocation<'a>, tally: Tally<'a>) -> Self {
        let state = tally.state;
        let args = invocation.args;
        let mut reader = CargoTest {
            invocation,
            waiting: Vec::new(),
            current: Binary::new(PathBuf::new(), Suite::unknown()),
            crashed: Vec::new(),
            libraries: BTreeMap::new(),
            doctests: HashMap::new(),
            tally,
        };
        for artifact in &artifacts.passed {
            if let Some(path) = &artifact.executable
                && artifact.is_test
                && !args.passthrough.no_run
            {
                let suite = Suite::new(&artifact.target.src_path, &artifact.manifest, state);
                reader.expect_binary(path.clone(), suite);
            }
        }
        if args.targets.is_empty() || args.targets.doc {
            for package in selected_members(args, &state.workspace) {
                let manifest = package.manifest_path.as_std_path();
                for target in package.targets.iter().filter(|target| target.doctest) {
                    let suite = Suite::new(target.src_path.as_std_path(), manifest, state);
                    reader.expect_doctests(&target.name, suite);
                }
            }
        }
        reader
    }

    pub fn expect_binary(&mut self, path: PathBuf, suite: Suite) {
        self.waiting.push(Binary::new(path, suite));
    }

    pub fn expect_doctests(&mut self, library: &str, mut suite: Suite) {
        let name = library.replace('-', "_");
        suite.doctests_of = Some(name.clone());
        self.libraries.insert(name, suite);
    }

    /// If the line starts a binary, ends the previous one and returns the new one's name.
    fn start_binary(&mut self, line: &str) -> Option<String> {
        // A binary that ends without a newline leaves its text in front of cargo's.
        let (before, header) = line.strip_suffix(')')?.rsplit_once("     Running ")?;
        let index = self.waiting.iter().position(|binary| {
            let name = binary.path.file_name();
            name.is_some_and(|name| header.ends_with(&*name.to_string_lossy()))
        })?;
        self.current.log.push(before);
        let ended = std::mem::replace(&mut self.current, self.waiting.swap_remove(index));
        let run = TestRun::parse(&ended.log.chunks);
        if run.is_incomplete() {
            self.crashed.push(ended);
        } else {
            ended.recorder(&mut self.tally, &run).add_exited();
        }
        header.split(" (").next().map(str::to_owned)
    }

    /// If the line may start a library's doctests, records that and returns a name for them.
    fn start_doctests(&mut self, line: &str) -> Option<String> {
        if line.len() <= DOCTESTS_HEADING.len() || !self.waiting.is_empty() {
            return None;
        }
        let (before, name) = line.rsplit_once(DOCTESTS_HEADING)?;
        let library = name.replace('-', "_");
        if !self.libraries.contains_key(&library) {
            return None;
        }
        let log = &mut self.current.log;
        if !before.is_empty() {
            log.push(before);
        }
        log.push_marker(Marker::Library(library), &line[before.len()..]);
        Some(format!("the doctests of {name}"))
    }

    /// Looks up the tests of the binaries and the doctests that have crashed or stalled.
    async fn list_tests(&mut self, stalled_for: Option<Duration>) {
        let has_started = |chunks: &[Chunk]| chunks.iter().any(|chunk| chunk.announced().is_some());
        let (own, libraries) = split_off_doctests(&self.current.log.chunks);
        let needs_names = if stalled_for.is_some() && libraries.is_empty() {
            has_started(own)
                && !matches!(
                    own,
                    [
                        ..,
                        Chunk {
                            marker: Marker::Summary(_),
                            ..
                        }
                    ]
                )
        } else {
            TestRun::parse(own).is_incomplete()
        };
        if let Some(&(library, chunks)) = libraries.last()
            && stalled_for >= Some(DOCTEST_STALL)
            && has_started(chunks)
            && !self.doctests.contains_key(library)
        {
            let names = list_doctests(self.invocation, library).await;
            self.doctests
                .insert(library.to_owned(), names.unwrap_or_default());
        }
        let filters = &self.invocation.args.trailing;
        for binary in &mut self.crashed {
            binary.find_tests(filters).await;
        }
        if needs_names {
            self.current.find_tests(filters).await;
        }
    }

    /// Describes the run that is going on, or returns `None` if cargo has exited.
    fn unfinished<'b>(&self, state: RunState<'b>) -> Option<Unfinished<'b>> {
        let (unfinished_line, stop) = match state {
            RunState::Exited { .. } => return None,
            RunState::Running { unfinished_line } => (unfinished_line, None),
            RunState::Stopped(stop) => ("", Some(stop)),
        };
        let begun = unfinished_line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ... "));
        Some(Unfinished {
            begun: begun.map(|(name, _)| plain_name(name)),
            threads: self.invocation.test_threads().unwrap_or_else(cores),
            stop,
        })
    }

    /// Adds the doctests of one library. `unfinished` is given if they have not ended.
    fn add_doctests(
        &self,
        tally: &mut Tally,
        library: &str,
        chunks: &[Chunk],
        unfinished: Option<Unfinished>,
    ) {
        let Some(suite) = self.libraries.get(library) else {
            return;
        };
        let (chunks, verdict) = split_verdict(chunks);
        let failures_before = tally.failures.len();
        let runs = doctest_runs(chunks);
        let mut listed = self.doctests.get(library).cloned().unwrap_or_default();
        let mut is_between_runs = true;
        let mut names = Vec::new();
        let mut has_all_names = unfinished.is_none() && !runs.is_empty();
        for range in &runs {
            let mut run = TestRun::parse(&chunks[range.clone()]);
            if let Some(summary) = &run.summary {
                Recorder::new(tally, &run, suite, &[]).add_complete(summary);
            } else if let Some(unfinished) = unfinished {
                Recorder::new(tally, &run, suite, &listed).add_unfinished(unfinished);
                is_between_runs = false;
            } else {
                run.exit.clone_from(&verdict);
                Recorder::new(tally, &run, suite, &[]).add_crashed();
            }
            let ended: HashSet<&str> = run.lines.iter().map(|line| line.test).collect();
            listed.retain(|test| !ended.contains(test.as_str()));
            has_all_names &= run.announced == Some(ended.len());
            names.extend(ended.into_iter().map(str::to_owned));
        }
        if has_all_names {
            tally.doctests.insert(suite.root.to_string(), names);
        }
        if is_between_runs && let Some(stop) = unfinished.and_then(|state| state.stop) {
            tally.add_stopped(stop, None, suite, "");
        }
        if verdict.is_some() && tally.failures.len() == failures_before {
            let first_run = runs.first().map_or(chunks.len(), |run| run.start);
            let mut output = text_after_marker(&chunks[..first_run]);
            output.extend(runs.last().map(|run| chunks[run.end - 1].body.text()));
            // Rustdoc's JSON messages have been reported as the compiler's already.
            if !output.lines().any(is_compiler_message) {
                let errors = doctests::unable_to_run(&output, suite, tally.state);
                tally.failures.extend(errors);
            }
        }
    }
}

impl Runner for CargoTest<'_> {
    fn read<'a>(&mut self, colored: &'a str, _: bool) -> LineKind<'a> {
        let line = &*without_colors(colored);
        if let Some(name) = self.start_binary(line) {
            return LineKind::SuiteStart(name);
        }
        if let Some(name) = self.start_doctests(line) {
            return LineKind::SuiteStart(name);
        }
        self.current.log.push(line);
        // Between cargo's heading and the first run, only rustdoc prints.
        match self.current.log.chunks.last().map(|chunk| &chunk.marker) {
            Some(Marker::Library(_)) if is_compiler_message(line) => LineKind::Tool(colored),
            _ => LineKind::Test,
        }
    }

    fn progress(&self) -> usize {
        // The shift keeps the start of a binary from cancelling out against its shorter log.
        self.current.log.chunks.len() + (self.waiting.len() << 20)
    }

    fn find_names(&mut self, stalled_for: Option<Duration>) -> BoxFuture<'_, ()> {
        Box::pin(self.list_tests(stalled_for))
    }

    fn tally(&self, state: RunState) -> Tally<'_> {
        let mut tally = self.tally.clone();
        for binary in &self.crashed {
            let run = TestRun::parse(&binary.log.chunks);
            binary.recorder(&mut tally, &run).add_crashed();
        }
        let unfinished = self.unfinished(state);
        let (own, libraries) = split_off_doctests(&self.current.log.chunks);
        let run = TestRun::parse(own);
        let has_started = !self.current.path.as_os_str().is_empty();
        let recorder = self.current.recorder(&mut tally, &run);
        match unfinished {
            Some(state) if has_started && libraries.is_empty() && run.exit.is_none() => {
                recorder.add_unfinished(state);
            }
            _ => recorder.add_exited(),
        }
        if let Some(((library, chunks), earlier)) = libraries.split_last() {
            for (library, chunks) in earlier {
                self.add_doctests(&mut tally, library, chunks, None);
            }
            self.add_doctests(&mut tally, library, chunks, unfinished);
        }
        match state {
            RunState::Stopped(_) => {
                for binary in &self.waiting {
                    tally.unreached.push(Blocked::Tests {
                        root: binary.suite.root.to_string(),
                        count: None,
                    });
                }
                for name in self.libraries.keys() {
                    if !libraries.iter().any(|(started, _)| started == name) {
                        tally.unreached.push(Blocked::Doctests(name.clone()));
                    }
                }
            }
            // If cargo passed, whatever looks like a failure was printed by a test.
            RunState::Exited { has_passed: true } => {
                tally.failures.retain(|found| found.level == Level::Warning);
                tally.results.failed = 0;
            }
            RunState::Exited { .. } | RunState::Running { .. } => {}
        }
        tally
    }
}

fn is_compiler_message(line: &str) -> bool {
    line.starts_with("{\"$message_type\":\"diagnostic\"") || line.starts_with("{\"message\":")
}

/// Splits the last binary's log into its own output, and each library's name and doctests.
///
/// Cargo's heading has no hash, so a test can print it. The real one comes after the binary's
/// output, and outside the doctests' own.
fn split_off_doctests(chunks: &[Chunk]) -> (&[Chunk], Vec<(&str, &[Chunk])>) {
    let mut starts = HashMap::new();
    let mut are_runs_whole = true;
    let mut index = 0;
    while let Some(chunk) = chunks.get(index) {
        if let Marker::Library(name) = &chunk.marker {
            starts.insert(name.as_str(), index);
        } else if are_runs_whole && !starts.is_empty() && chunk.announced().is_some() {
            match end_of_doctest_run(chunks, index) {
                Some(end) => index = end,
                None => are_runs_whole = false,
            }
        }
        index += 1;
    }
    let first = starts.values().copied().min().unwrap_or(chunks.len());
    (&chunks[..first], split_at_starts(chunks, starts))
}

/// Finds the runs of libtest in one library's doctests. Rustdoc makes any number of them, and the
/// last may lack its end.
fn doctest_runs(chunks: &[Chunk]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut end = 0;
    while let Some(start) = (end..chunks.len()).find(|index| chunks[*index].announced().is_some()) {
        end = end_of_doctest_run(chunks, start).map_or(chunks.len(), |summary| summary + 1);
        runs.push(start..end);
    }
    runs
}

/// Finds the summary of the run that is announced at `start`. A failed doctest's output may have a
/// summary too, but not one that lists this run's failures.
fn end_of_doctest_run(chunks: &[Chunk], start: usize) -> Option<usize> {
    let announced = chunks[start].announced()?;
    let mut failed = Vec::new();
    let mut is_in_details = false;
    for (index, chunk) in chunks.iter().enumerate().skip(start) {
        let has_failed =
            || TestOutcome::parse(after_dots(&chunk.line)) == Some(TestOutcome::Failed);
        match &chunk.marker {
            Marker::Test(name) if !is_in_details && has_failed() => failed.push(name),
            Marker::Failures | Marker::Successes => is_in_details = true,
            Marker::Summary(counts)
                if counts.total == announced && counts.failed >= failed.len() =>
            {
                if let Some(summary) = Summary::parse(chunks, index) {
                    let listed: HashSet<&String> = summary.failed.iter().collect();
                    if failed.iter().all(|name| listed.contains(name)) {
                        return Some(index);
                    }
                }
            }
            _ => {}
        }
    }
    None
}

/// Asks cargo for the doctests of one library, in the order in which they start.
async fn list_doctests(invocation: Invocation<'_>, library: &str) -> Option<Vec<String>> {
    let mut args = invocation.args.clone();
    args.targets = Targets::default();
    args.targets.doc = true;
    args.trailing.extend(LIST_FLAGS.map(str::to_owned));
    let listing = Invocation {
        args: &args,
        ..invocation
    };
    let mut pipes = Pipes::start(listing.command(), Streams::Merged).or_log("list the doctests")?;
    let mut names = Vec::new();
    let read_names = async {
        let mut is_within = false;
        let mut line = String::new();
        while let Ok(true) = pipes.next_line(|next, _| next.clone_into(&mut line)).await {
            match line.strip_prefix(DOCTESTS_HEADING) {
                Some(_) if is_within => break,
                Some(name) => is_within = name == library,
                None if is_within => names.extend(parse_listed_test(&line)),
                None => {}
            }
        }
    };
    let result = tokio::time::timeout(LIST_TIMEOUT, read_names).await;
    result.or_log("list the doctests in time")?;
    Some(names)
}

/// Asks a binary of libtest's for its tests, in the order in which they start. `filters` are the
/// arguments after `--`.
pub async fn list_tests(binary: &Path, dir: &Path, filters: &[String]) -> Option<Vec<String>> {
    let mut command = process::command(binary, dir);
    command.args(LIST_FLAGS).args(filters);
    let output = tokio::time::timeout(LIST_TIMEOUT, process::output(&mut command)).await;
    let output = output
        .or_log("list the tests in time")?
        .or_log("list the tests")?;
    if !output.status.success() {
        return None;
    }
    let stdout = String::from_utf8_lossy(&output.stdout);
    Some(stdout.lines().filter_map(parse_listed_test).collect())
}

/// Parses a line of `--list`, such as `parses_empty: test`.
fn parse_listed_test(line: &str) -> Option<String> {
    let name = line
        .strip_suffix(": test")
        .or(line.strip_suffix(": benchmark"))?;
    Some(plain_name(name).to_owned())
}
