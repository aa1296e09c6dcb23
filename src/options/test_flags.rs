//! The flags that only `test` takes: our own, and those that we pass on to nextest.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Arg, Args, FromArgMatches};
use serde::{Deserialize, Serialize};

use super::cargo_args::{accept_only_in, enabled, parser};
use super::trailing::split_flag;

#[derive(Args, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[command(next_help_heading = "Test flags")]
pub struct TestFlags {
    /// End the tests this long after they start, and name those that hang
    #[arg(long, value_name = "SECONDS", value_parser = positive_seconds)]
    pub timeout: Option<Duration>,
    /// Run the targets that failed last time first, and stop there if a test still fails
    #[arg(long)]
    pub failed_first: bool,
    /// Run only the targets that the change since HEAD, or since --since REV, can reach
    #[arg(long)]
    pub affected: bool,
    /// The revision for `affected`, unless that is HEAD.
    #[arg(skip)]
    pub since: Option<String>,
    /// Run the tests with cargo-nextest
    #[arg(long)]
    pub nextest: bool,
    #[command(flatten)]
    pub nextest_flags: NextestFlags,
    /// Where insta is told to store each new snapshot, so that a fix can accept it.
    #[arg(skip)]
    pub pending_snapshots: Option<PathBuf>,
}

impl TestFlags {
    pub(super) fn validate_for(&self, subcommand: &str) -> Result<()> {
        for (flag, is_given) in [
            ("--timeout", self.timeout.is_some()),
            ("--failed-first", self.failed_first),
            ("--affected", self.affected),
            ("--nextest", self.nextest),
        ] {
            accept_only_in(&["test"], subcommand, flag, is_given)?;
        }
        if self.nextest {
            return Ok(());
        }
        let given = self.nextest_flags.to_args_with("-P");
        match given.first().map(|arg| split_flag(arg).0) {
            Some("--test-threads") => {
                bail!("`--test-threads` goes after `--`, or with `--nextest`")
            }
            Some(flag) => bail!("`{flag}` needs `test --nextest`"),
            None => Ok(()),
        }
    }
}

#[derive(Args, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[command(next_help_heading = "With --nextest")]
pub struct NextestFlags {
    /// Run the tests that this expression selects
    #[arg(short = 'E', long, alias = "filter-expr", value_name = "EXPR")]
    filterset: Vec<String>,
    /// Run one share of the tests, such as count:1/3
    #[arg(long, value_name = "SHARE")]
    partition: Option<String>,
    /// Try a failing test so many more times
    #[arg(long, value_name = "N")]
    retries: Option<String>,
    /// Use this profile of nextest's; --profile stays cargo's
    #[arg(short = 'P', value_name = "NAME")]
    nextest_profile: Option<String>,
    /// Whether a test that passes when tried again counts as `pass` or `fail`
    #[arg(long, value_name = "RESULT")]
    flaky_result: Option<String>,
    /// Run the ignored tests: default, only or all
    #[arg(long, value_name = "WHICH")]
    run_ignored: Option<String>,
    /// Leave the profile's default filter off
    #[arg(long)]
    ignore_default_filter: bool,
    /// What a run without tests does: pass, warn or fail
    #[arg(long, value_name = "ACTION")]
    no_tests: Option<String>,
    /// Stop after so many failures
    #[arg(long, value_name = "N")]
    max_fail: Option<String>,
    /// Stop at the first failure
    #[arg(long)]
    fail_fast: bool,
    /// How many tests run at once
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    test_threads: Option<String>,
    /// Nextest's configuration
    #[arg(long, value_name = "PATH")]
    pub config_file: Option<PathBuf>,
}

impl NextestFlags {
    /// Whether the run may end before all tests have run.
    pub fn stops_early(&self) -> bool {
        self.fail_fast || self.max_fail.is_some()
    }

    /// Whether they may leave out some of a binary's tests.
    pub fn is_partial(&self) -> bool {
        !self.filterset.is_empty()
            || self.partition.is_some()
            || self.run_ignored.is_some()
            || self.stops_early()
    }

    pub fn allow_no_tests(&mut self) {
        self.no_tests = Some("pass".to_owned());
    }

    /// Returns the flags as arguments for nextest.
    pub fn to_args(&self) -> Vec<String> {
        self.to_args_with("--profile")
    }

    /// Returns the flags as arguments, with `profile_flag` for nextest's profile. Each value is
    /// joined to its flag, so that none can pass for a flag.
    fn to_args_with(&self, profile_flag: &str) -> Vec<String> {
        let mut args = Vec::new();
        for (flag, values) in [
            ("--filterset", self.filterset.as_slice()),
            ("--partition", self.partition.as_slice()),
            ("--retries", self.retries.as_slice()),
            (profile_flag, self.nextest_profile.as_slice()),
            ("--flaky-result", self.flaky_result.as_slice()),
            ("--run-ignored", self.run_ignored.as_slice()),
            ("--no-tests", self.no_tests.as_slice()),
            ("--max-fail", self.max_fail.as_slice()),
            ("--test-threads", self.test_threads.as_slice()),
        ] {
            args.extend(values.iter().map(|value| format!("{flag}={value}")));
        }
        if let Some(file) = &self.config_file {
            args.push(format!("--config-file={}", file.display()));
        }
        args.extend(enabled(&[
            ("--ignore-default-filter", self.ignore_default_filter),
            ("--fail-fast", self.fail_fast),
        ]));
        args
    }

    /// Removes nextest's flags from `trailing`, and adds them to these.
    pub(super) fn extract_from(&mut self, trailing: &mut Vec<String>) -> Result<()> {
        let parser = parser::<NextestFlags>();
        let mut own = self.to_args_with("-P");
        let mut args = std::mem::take(trailing).into_iter();
        while let Some(arg) = args.next() {
            let (name, value) = split_flag(&arg);
            let Some(flag) = parser.get_arguments().find(|flag| is_named(flag, name)) else {
                trailing.push(arg);
                continue;
            };
            let is_value_next = flag.get_action().takes_values() && value.is_none();
            own.push(arg);
            if is_value_next {
                own.extend(args.next());
            }
        }
        let matches = parser.try_get_matches_from(own).ok();
        let matches = matches.context("a flag of nextest's after `--` lacks its value")?;
        *self = NextestFlags::from_arg_matches(&matches)?;
        Ok(())
    }
}

/// Returns a parser for a bare list of `T`'s flags.
fn is_named(flag: &Arg, name: &str) -> bool {
    let long = flag.get_long().map(|long| format!("--{long}"));
    let short = flag.get_short().map(|short| format!("-{short}"));
    [long, short].iter().flatten().any(|form| form == name)
}

fn positive_seconds(text: &str) -> Result<Duration> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(time)) if !time.is_zero() => Ok(time),
        _ => bail!("it takes a number of seconds above 0"),
    }
}
