//! Builds the tests, runs them, and reports those that fail.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::output::TestOutput;
use super::places::place_at_functions;
use crate::checkers::cargo::{CargoRun, Product, Subcommand, denied_warnings};
use crate::checkers::interface::{Attempt, Checker, Step, StepContext};
use crate::log::OrLog;
use crate::options::{CargoArgs, trailing};
use crate::process;
use crate::tasks::blocking;
use crate::workspace::Workspace;

const SUBCOMMAND: Subcommand = Subcommand { name: "test", switches: &["--no-fail-fast"], product: Product::TestRuns };
const LISTING_TIME: Duration = Duration::from_secs(5);

pub struct Tests;

impl Checker for Tests {
    fn arguments(&self, mut given: CargoArgs, _: &CargoArgs, workspace: &Workspace) -> Result<CargoArgs> {
        given.validate_for_tests()?;
        given.trailing = trailing::without_styling(given.trailing);
        Ok(SUBCOMMAND.with_defaults(given, workspace))
    }

    fn shell_text(&self, step: &Step) -> String {
        SUBCOMMAND.of(step).shell_text()
    }

    fn run<'a>(&self, step: &'a Step, context: &'a StepContext<'a>) -> BoxFuture<'a, Result<Attempt>> {
        run(step, context).boxed()
    }

    fn is_repeatable(&self) -> bool {
        false
    }
}

async fn run<'a>(step: &'a Step, context: &'a StepContext<'a>) -> Result<Attempt> {
    let Some((run, mut pipes)) = CargoRun::build(SUBCOMMAND.of(step), context).await? else {
        return Ok(Attempt::Stale);
    };
    let workspace = &context.state.workspace;
    let mut printed = TestOutput::new(run.transcript.artifacts(), &step.args, workspace);
    let mut read = |line: &str, _| {
        if let Some(name) = printed.read(line) {
            context.live.announce(&format!("testing {name}"));
        }
    };
    while pipes.next_line(&mut read).await? {}
    let exit = pipes.exit().await?;

    let mut listings = HashMap::new();
    for binary in blocking(|| printed.binaries_that_broke_off(exit.is_success())) {
        listings.insert(binary.to_owned(), list_tests(binary, step).await.unwrap_or_default());
    }
    let (totals, mut failures) = blocking(|| printed.tally(&listings, workspace, exit.is_success()));
    place_at_functions(&mut failures, context.state, context.parser).await;

    let mut output = run.finish(&exit, failures);
    output.tests = Some(totals);
    let mut building = step.clone();
    (building.args.further.no_run, building.args.targets.doc) = (true, false);
    denied_warnings::confirm(SUBCOMMAND.of(&building), &context.state.snapshot, &mut output).await?;
    if exit.is_success() && !step.args.further.no_run && totals.passed + totals.failed + totals.ignored == 0 {
        let hint = if step.args.trailing.is_empty() { "no test ran" } else { "no test matches the filter" };
        output.hints.push(hint.to_owned());
    }
    Ok(Attempt::Finished(output.into()))
}

/// The tests that a binary would run, for naming the one that took it down.
async fn list_tests(binary: &Path, step: &Step) -> Option<Vec<String>> {
    let mut command = process::command(binary, &step.dir);
    command.args(["--list", "--format=terse"]).args(&step.args.trailing);
    let listing = tokio::time::timeout(LISTING_TIME, process::output(&mut command)).await;
    let output = listing.or_log("list the tests in time")?.or_log("list the tests")?;
    let text = String::from_utf8_lossy(&output.stdout);
    Some(text.lines().filter_map(|line| Some(line.strip_suffix(": test")?.to_owned())).collect())
}
