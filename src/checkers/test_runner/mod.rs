//! The test checker: builds the tests, runs them with cargo or nextest, and reports the failures.
//! While they run, it shows their state, and stops them at a timeout or a signal.

mod assertions;
mod doctests;
mod failure;
mod libtest;
mod nextest;
mod selection;
mod snapshots;
mod tally;
mod test_code;
mod test_functions;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
pub use doctests::{DocLine, doctest_lines};
use futures::FutureExt;
use futures::future::BoxFuture;
pub use libtest::{CargoTest, Marker, TestOutcome, after_dots};
pub use nextest::{Event, Nextest};
use selection::{TestIndex, Witnessed, requested_targets};
use snapshots::Snapshots;
pub use tally::{Stop, Suite, Tally};
pub use test_code::TestCode;
use tokio::time::Instant;

use super::cargo::{
    CargoRun, Pipes, Product, Subcommand, Transcript, denied_warnings, is_not_installed,
};
use super::interface::{Attempt, Checker, NotInstalled, Step, StepContext, Substitute};
use super::output::{RunProgress, StepOutput};
use crate::diagnostic::{Hint, Level, TestResults};
use crate::options::{CargoArgs, TestFlags, trailing};
use crate::process::{self, InterruptListener};
use crate::tasks::blocking;
use crate::workspace::Workspace;

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "test",
    switches: &["--no-fail-fast"],
    product: Product::TestRuns,
};
const NEXTEST_MISSING: NotInstalled = NotInstalled {
    program: "cargo-nextest",
    command: "cargo install cargo-nextest --locked",
};
/// Nextest's exit codes for wrong flags, too old a version, a wrong filter and a wrong
/// configuration.
const NEXTEST_REFUSALS: [i32; 4] = [2, 92, 94, 96];
/// The exit code that a shell reports for a killed process.
const EXIT_KILLED: i32 = 137;
/// A run that fails after this long gets the hint to `--failed-first`.
const SLOW_RUN: Duration = Duration::from_secs(5);
/// How often the state of the tests is shown.
const TICK: Duration = Duration::from_millis(250);
/// The wait for the next tick is at least this many times as long as the last one took.
const TICK_COST_FACTOR: u32 = 10;

/// Reads the output of one program that runs tests.
pub trait Runner: Send {
    fn read<'a>(&mut self, line: &'a str, is_stderr: bool) -> LineKind<'a>;

    /// Returns a number that changes whenever a test starts or ends.
    fn progress(&self) -> usize;

    /// Is called just before the tests are stopped from outside.
    fn expect_stop(&mut self) {}

    /// Looks up the test names that the output does not give. `stalled_for` is the time without
    /// progress, or `None` once the run has ended by itself.
    fn find_names(&mut self, _stalled_for: Option<Duration>) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Returns the results so far.
    fn tally(&self, state: RunState) -> Tally<'_>;
}

/// What a line of output turned out to be.
pub enum LineKind<'a> {
    /// It is from a test or about one, and the runner has consumed it.
    Test,
    /// It is cargo's or the compiler's, like those during the build.
    Tool(&'a str),
    /// It starts the tests of this name.
    SuiteStart(String),
}

#[derive(Clone, Copy)]
pub enum RunState<'a> {
    Running { unfinished_line: &'a str },
    Stopped(Stop),
    Exited { has_passed: bool },
}

pub struct Tests;

impl Checker for Tests {
    fn arguments(
        &self,
        mut given: CargoArgs,
        _: &CargoArgs,
        workspace: &Workspace,
    ) -> Result<CargoArgs> {
        given.extract_nextest_flags()?;
        given.validate_for_tests()?;
        given.trailing = trailing::without_styling(given.trailing);
        Ok(SUBCOMMAND.with_defaults(given, workspace))
    }

    fn shell_text(&self, step: &Step) -> String {
        SUBCOMMAND.invocation(step).shell_text()
    }

    fn run<'a>(
        &self,
        step: &'a Step,
        context: &'a StepContext<'a>,
    ) -> BoxFuture<'a, Result<Attempt>> {
        run(step, context).boxed()
    }

    fn stop_after_compiling(&self, args: &mut CargoArgs) {
        args.passthrough.no_run = true;
        args.targets.doc = false;
        args.testing = TestFlags::default();
        args.trailing.clear();
    }

    fn has_products(&self) -> bool {
        true
    }

    fn is_repeatable(&self) -> bool {
        false
    }
}

async fn run<'a>(step: &'a Step, context: &'a StepContext<'a>) -> Result<Attempt> {
    if step.role.stage.is_none()
        && let Some(steps) = selection::stages(step, context.state).await
    {
        if steps.is_empty() {
            return Ok(Attempt::Finished(nothing_affected(step, context).into()));
        }
        let left_out = Vec::new();
        return Ok(Attempt::Replaced(Substitute { steps, left_out }));
    }
    run_command(step, context).await
}

fn nothing_affected(step: &Step, context: &StepContext) -> StepOutput {
    let mut output = StepOutput::skipped("the change reaches no test".to_owned());
    output.coverage.untested = requested_targets(&step.args, &context.state.workspace);
    output.tests = Some(TestResults::default());
    output
}

/// Runs a step, or one of its stages.
async fn run_command<'a>(step: &'a Step, context: &'a StepContext<'a>) -> Result<Attempt> {
    let began = Instant::now();
    let args = &step.args;
    let stage = step.role.stage.as_deref();
    let whole = stage.map_or(args, |stage| &stage.whole);
    let invocation = SUBCOMMAND.invocation(step);
    let Some((mut run, mut pipes)) = CargoRun::build(invocation, context).await? else {
        return Ok(Attempt::Stale);
    };
    let shows_output = args
        .trailing
        .iter()
        .any(|flag| trailing::asks_for_output(flag));
    let index = blocking(|| TestIndex::load(step, whole, context.state));
    let mut tally = Tally::new(context.state, shows_output);
    tally.repeated = stage
        .map(|it| index.suite_keys(&it.repeated))
        .unwrap_or_default();
    let artifacts = run.transcript.artifacts();
    let mut runner: Box<dyn Runner> = if args.testing.nextest {
        Box::new(Nextest::new(artifacts, tally))
    } else {
        Box::new(CargoTest::new(artifacts, invocation, tally))
    };
    let timeout = args.testing.timeout;
    let stop = follow(
        &mut *runner,
        &mut pipes,
        &mut run.transcript,
        context.progress,
        timeout,
    )
    .await?;

    let mut exit = pipes.exit().await?;
    let has_passed = exit.is_success();
    let state = stop.map_or(RunState::Exited { has_passed }, RunState::Stopped);
    let mut tally = blocking(|| runner.tally(state));
    if let Some(stop) = stop {
        // We killed cargo ourselves, so that is not reported as a crash.
        exit.was_killed = false;
        if has_passed {
            exit.code = EXIT_KILLED;
        }
        tally.ensure_stop_is_reported(stop);
    }
    let snapshots = Snapshots {
        state: context.state,
        pending_dir: args.testing.pending_snapshots.as_deref(),
    };
    blocking(|| test_functions::add_test_code(&mut tally.failures, context.state, &snapshots));
    snapshots.remove_pending();
    let test_count = tally.results.total();
    let targets = requested_targets(args, &context.state.workspace);
    let is_complete = run.transcript.is_built && stop.is_none();
    if context.mirror.is_none() && !process::is_interrupted() {
        let witnessed = Witnessed {
            args,
            targets: &targets,
            artifacts: run.transcript.artifacts(),
            units: &run.units,
            failed: &tally.failed_suites,
            doctests: &tally.doctests,
            is_complete,
        };
        index.record(&witnessed).await;
    }
    let mut output = run.finish(&exit, tally.failures)?;
    output.has_ended_early = !is_complete;
    if stage.is_some() {
        output.coverage.untested = &requested_targets(whole, &context.state.workspace) - &targets;
        // The other targets read files too.
        output.files_read.is_complete = false;
    }
    let is_plain = context.index == 0 && !args.testing.failed_first;
    let could_skip = (1..targets.len()).contains(&tally.failed_suites.len());
    if is_plain && could_skip && began.elapsed() >= SLOW_RUN {
        output.hints.push(Hint::FailedFirstIsSooner);
    }
    output.tests = Some(tally.results);
    output.coverage.blocked.extend(tally.unreached);
    if args.testing.nextest {
        ensure_nextest_ran(&output)?;
    }

    let mut build_only = step.clone();
    Tests.stop_after_compiling(&mut build_only.args);
    denied_warnings::confirm(SUBCOMMAND.invocation(&build_only), &mut output).await?;
    if output.exit_code == 0 && !args.passthrough.no_run && test_count == 0 {
        let is_filtered = !args
            .trailing
            .iter()
            .all(|flag| trailing::asks_for_output(flag));
        output.hints.push(Hint::NoTestRan { is_filtered });
    }
    if args.testing.nextest && !args.passthrough.no_run {
        output.hints.push(Hint::NextestSkipsDoctests);
    }
    Ok(Attempt::Finished(output.into()))
}

/// Reads a test run to its end, and shows its state meanwhile. Returns why the tests were stopped,
/// if they were.
async fn follow(
    runner: &mut dyn Runner,
    pipes: &mut Pipes,
    transcript: &mut Transcript<'_>,
    live: &RunProgress,
    timeout: Option<Duration>,
) -> Result<Option<Stop>> {
    let mut stop_request = Box::pin(wait_for_stop(timeout));
    let mut tick = Box::pin(tokio::time::sleep(TICK));
    let mut is_stopping = false;
    let mut stop = None;
    let mut progress = runner.progress();
    let mut progress_time = Instant::now();
    loop {
        let read = |line: &str, is_stderr| match runner.read(line, is_stderr) {
            LineKind::Test => {}
            LineKind::Tool(line) => transcript.read(line, is_stderr),
            LineKind::SuiteStart(name) => live.announce(&format!("testing {name}")),
        };
        tokio::select! {
            biased;
            reason = &mut stop_request, if !is_stopping => {
                is_stopping = true;
                // Output that a finished cargo has left in the pipes is not a hang.
                if pipes.is_running() {
                    stop = Some(reason);
                }
                runner.expect_stop();
                pipes.stop();
            }
            () = &mut tick, if !is_stopping => {
                if progress == runner.progress() {
                    runner.find_names(Some(progress_time.elapsed())).await;
                } else {
                    progress = runner.progress();
                    progress_time = Instant::now();
                }
                let began = Instant::now();
                let unfinished_line = &*pipes.unfinished_line();
                let so_far = blocking(|| runner.tally(RunState::Running { unfinished_line }));
                live.set_tests(so_far.results, so_far.failures);
                tick.as_mut().reset(Instant::now() + TICK.max(began.elapsed() * TICK_COST_FACTOR));
            }
            has_more = pipes.next_lines(read) => if !has_more? {
                break;
            }
        }
    }
    runner.find_names(stop.map(|_| Duration::MAX)).await;
    Ok(stop)
}

async fn wait_for_stop(timeout: Option<Duration>) -> Stop {
    let mut interruption = InterruptListener::new();
    let time = timeout.unwrap_or(Duration::MAX);
    tokio::select! {
        () = interruption.wait() => Stop::Signal,
        () = tokio::time::sleep(time) => Stop::Timeout(time),
    }
}

/// Fails if nextest is missing, or has rejected its flags or its configuration.
fn ensure_nextest_ran(output: &StepOutput) -> Result<()> {
    ensure!(
        !is_not_installed("nextest", &output.diagnostics),
        NEXTEST_MISSING
    );
    if !NEXTEST_REFUSALS.contains(&output.exit_code) {
        return Ok(());
    }
    let mut messages = Vec::new();
    for diagnostic in &output.diagnostics {
        if diagnostic.level == Level::Error {
            messages.push(&*diagnostic.message);
            messages.extend(diagnostic.notes.iter().map(|note| &*note.text));
        }
    }
    bail!("nextest refuses to run: {}", messages.join("; "))
}
