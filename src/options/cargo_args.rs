//! The flags that we pass on to cargo, and which checker takes which of them.
//! A flag that is not declared here is refused by name.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, Args, ColorChoice, Command, FromArgMatches, ValueEnum};
use serde::{Deserialize, Serialize};

use super::request::CheckerName;
use super::test_flags::{NextestFlags, TestFlags};
use super::trailing;

#[derive(Args, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[command(next_help_heading = "Cargo flags")]
pub struct CargoArgs {
    /// Check this package, not the whole workspace
    #[arg(short, long = "package", value_name = "SPEC", value_parser = not_a_flag)]
    pub packages: Vec<String>,
    /// Check every member (the default)
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// Leave this package out
    #[arg(long, value_name = "SPEC", value_parser = not_a_flag)]
    pub exclude: Vec<String>,
    #[command(flatten)]
    pub targets: Targets,
    /// Features to turn on, separated by commas or spaces
    #[arg(short = 'F', long, value_parser = not_a_flag)]
    pub features: Vec<String>,
    /// Turn on every feature
    #[arg(long)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    pub no_default_features: bool,
    /// Check further feature sets and platforms too
    #[arg(long, value_name = "WHICH", help_heading = None)]
    pub cfgs: Option<Cfgs>,
    /// Use the release profile
    #[arg(short, long)]
    pub release: bool,
    /// Use this profile
    #[arg(long, value_name = "NAME", value_parser = not_a_flag)]
    pub profile: Option<String>,
    /// Check for this platform
    #[arg(long = "target", value_name = "TRIPLE", value_parser = not_a_flag)]
    pub target_triples: Vec<String>,
    /// The Cargo.toml to start from
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Where cargo puts its output
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// How many jobs run at once
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<String>,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
    /// Leave Cargo.lock as it is (the default when it exists)
    #[arg(long)]
    pub locked: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// Let cargo update Cargo.lock
    #[arg(long, conflicts_with_all = ["locked", "frozen"])]
    pub no_locked: bool,
    #[command(flatten)]
    pub passthrough: PassthroughFlags,
    /// Lint flags for clippy, names and libtest's flags for test, or checks for deny
    #[arg(last = true, value_name = "ARGS", help_heading = None)]
    pub trailing: Vec<String>,
    #[command(flatten)]
    pub testing: TestFlags,
    #[arg(skip)]
    pub applied_defaults: AppliedDefaults,
}

impl CargoArgs {
    /// Parses flags that come from a tool call or from settings. Unlike those of the command line,
    /// these may not point cargo at another directory or configuration.
    pub fn parse_confined(args: &[String]) -> Result<CargoArgs> {
        if args.is_empty() {
            return Ok(CargoArgs::default());
        }
        let matches = parser::<CargoArgs>().try_get_matches_from(args);
        let mut args = Self::from_arg_matches(&matches.map_err(|error| one_line_error(&error))?)?;
        args.extract_nextest_flags()?;
        let is_path = |triple: &String| triple.contains(['/', '\\']) || triple.ends_with(".json");
        let nextest = &args.testing.nextest_flags;
        for (flag, is_given) in [
            ("--manifest-path", args.manifest_path.is_some()),
            ("--target-dir", args.target_dir.is_some()),
            ("--config", !args.passthrough.config.is_empty()),
            ("-Z", !args.passthrough.unstable.is_empty()),
            ("--artifact-dir", args.passthrough.artifact_dir.is_some()),
            ("--config-file", nextest.config_file.is_some()),
            ("--open", args.passthrough.open),
            (
                "--target with a path",
                args.target_triples.iter().any(is_path),
            ),
        ] {
            ensure!(!is_given, "`{flag}` is accepted on the command line only");
        }
        trailing::confine(&args.trailing)?;
        Ok(args)
    }

    /// With `--nextest`, moves nextest's flags out of the trailing arguments. People write a
    /// runner's flags after `--`, where nextest takes none of its own.
    pub fn extract_nextest_flags(&mut self) -> Result<()> {
        if self.testing.nextest {
            self.testing
                .nextest_flags
                .extract_from(&mut self.trailing)?;
        }
        Ok(())
    }

    /// Refuses the flags of other subcommands, and any argument after `--`.
    pub fn validate_for(&self, subcommand: &str) -> Result<()> {
        self.refuse_flags_of_others(subcommand)?;
        if let Some(arg) = self.trailing.first() {
            bail!(
                "`{arg}` is refused; {subcommand} takes nothing after `--` (lint flags need clippy)"
            );
        }
        Ok(())
    }

    /// Refuses what clippy does not take. Lint flags may follow `--`.
    pub fn validate_for_lints(&self) -> Result<()> {
        self.refuse_flags_of_others("clippy")?;
        trailing::validate_lint_flags(&self.trailing)
    }

    /// Refuses what a test run does not take. Names and the harness's flags may follow `--`.
    pub fn validate_for_tests(&self) -> Result<()> {
        self.refuse_flags_of_others("test")?;
        ensure!(
            !self.testing.nextest || !self.targets.doc,
            "nextest runs no doctests; use `--doc` without `--nextest`"
        );
        trailing::validate_test_flags(&self.trailing)
    }

    fn refuse_flags_of_others(&self, subcommand: &str) -> Result<()> {
        accept_only_in(&["test"], subcommand, "--doc", self.targets.doc)?;
        self.passthrough.validate_for(subcommand)?;
        self.testing.validate_for(subcommand)
    }

    /// Refuses the flags that mean nothing to a checker that compiles nothing. `accepted` names
    /// those that it does take, for the message.
    pub fn refuse_unused(&self, checker: CheckerName, accepted: &str) -> Result<()> {
        self.passthrough.validate_for(checker.name())?;
        let used = CargoArgs {
            passthrough: self.passthrough.clone(),
            trailing: self.trailing.clone(),
            ..self.for_checker(checker)
        };
        ensure!(
            used == *self,
            "{} compiles nothing; of the flags that choose code, it takes {accepted}",
            checker.name()
        );
        Ok(())
    }

    /// Returns the flags that `checker` has a use for, so that one list can serve several checkers.
    /// The trailing arguments count as lint flags.
    pub fn for_checker(&self, checker: CheckerName) -> CargoArgs {
        let mut args = CargoArgs {
            passthrough: self.passthrough.common_to_all_subcommands(),
            ..self.clone()
        };
        if checker != CheckerName::Clippy {
            args.trailing.clear();
        }
        if checker != CheckerName::Test {
            args.testing = TestFlags::default();
            args.targets.doc = false;
        }
        if !CheckerName::CONFIGURABLE.contains(&checker) {
            args.cfgs = None;
        }
        if checker == CheckerName::Doc || !checker.compiles() {
            args.targets = Targets::default();
        }
        if !checker.compiles() {
            args.release = false;
            args.profile = None;
            args.jobs = None;
        }
        if checker == CheckerName::Deny {
            args.packages.clear();
        }
        if matches!(checker, CheckerName::Fmt | CheckerName::Machete) {
            args.features.clear();
            args.all_features = false;
            args.no_default_features = false;
            args.target_triples.clear();
        }
        args
    }

    /// Returns only the flags that decide the dependency graph and its features.
    pub fn for_resolving(&self) -> CargoArgs {
        let mut args = self.for_checker(CheckerName::Doc);
        args.passthrough.ignore_rust_version = false;
        args.release = false;
        args.profile = None;
        args.jobs = None;
        args.target_dir = None;
        args
    }

    /// Fills in from `defaults` each group of flags that is not given at all: packages, targets,
    /// features and so on. The trailing arguments stay as they are.
    pub fn with_defaults(mut self, defaults: &CargoArgs) -> CargoArgs {
        let defaults = defaults.clone();
        if self.packages.is_empty() && self.exclude.is_empty() && !self.workspace {
            self.packages = defaults.packages;
            self.exclude = defaults.exclude;
            self.workspace = defaults.workspace;
        }
        if self.targets.is_empty() {
            self.targets = defaults.targets;
        }
        if self.features.is_empty() && !self.all_features && !self.no_default_features {
            self.features = defaults.features;
            self.all_features = defaults.all_features;
            self.no_default_features = defaults.no_default_features;
        }
        if !self.release && self.profile.is_none() {
            self.release = defaults.release;
            self.profile = defaults.profile;
        }
        if self.target_triples.is_empty() {
            self.target_triples = defaults.target_triples;
        }
        if !self.locked && !self.frozen && !self.no_locked {
            self.locked = defaults.locked;
            self.frozen = defaults.frozen;
            self.no_locked = defaults.no_locked;
        }
        self.jobs = self.jobs.or(defaults.jobs);
        self.cfgs = self.cfgs.or(defaults.cfgs);
        self.offline |= defaults.offline;
        self.passthrough.ignore_rust_version |= defaults.passthrough.ignore_rust_version;
        self
    }

    /// Combines the caller's flags with those of a step of `ready`. The caller's win, group by
    /// group, but the step keeps its trailing arguments and the flags of its own subcommand.
    pub fn over_step(self, step: &CargoArgs) -> CargoArgs {
        let mut args = self.with_defaults(step);
        args.trailing.splice(0..0, step.trailing.clone());
        args.passthrough = PassthroughFlags {
            config: args.passthrough.config,
            unstable: args.passthrough.unstable,
            ignore_rust_version: args.passthrough.ignore_rust_version,
            ..step.passthrough.clone()
        };
        args.testing.timeout = args.testing.timeout.or(step.testing.timeout);
        args.testing.nextest |= step.testing.nextest;
        args.testing.failed_first |= step.testing.failed_first;
        args.testing.affected |= step.testing.affected;
        if args.testing.nextest_flags == NextestFlags::default() {
            args.testing.nextest_flags = step.testing.nextest_flags.clone();
        }
        args
    }

    /// Returns the flags that decide which `cfg`s hold, each with its value.
    pub fn cfg_flags(&self) -> Vec<String> {
        let mut flags = enabled(&[
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--release", self.release),
        ]);
        for (flag, values) in [
            ("--features", &*self.features),
            ("--profile", self.profile.as_slice()),
            ("--target", &self.target_triples),
        ] {
            for value in values {
                flags.push(format!("{flag} {}", value.replace(' ', ",")));
            }
        }
        flags
    }

    pub fn may_write_lock_file(&self) -> bool {
        !self.locked && !self.frozen
    }
}

#[derive(Args, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Targets {
    /// The library
    #[arg(long)]
    pub lib: bool,
    /// Every binary
    #[arg(long)]
    pub bins: bool,
    /// This binary
    #[arg(long, value_name = "NAME", value_parser = not_a_flag)]
    pub bin: Vec<String>,
    /// Every target that has tests
    #[arg(long)]
    pub tests: bool,
    /// This integration test
    #[arg(long, value_name = "NAME", value_parser = not_a_flag)]
    pub test: Vec<String>,
    /// Every example
    #[arg(long)]
    pub examples: bool,
    /// This example
    #[arg(long, value_name = "NAME", value_parser = not_a_flag)]
    pub example: Vec<String>,
    /// Every benchmark
    #[arg(long)]
    pub benches: bool,
    /// This benchmark
    #[arg(long, value_name = "NAME", value_parser = not_a_flag)]
    pub bench: Vec<String>,
    /// Every target
    #[arg(long)]
    pub all_targets: bool,
    /// The doctests (test only)
    #[arg(long)]
    pub doc: bool,
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        *self == Targets::default()
    }
}

/// Which other configurations `--cfgs` checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
pub enum Cfgs {
    /// The fewest that cover the change, and each changed package without its default features
    Touched,
    /// No feature, each alone, and all
    Each,
}

impl Cfgs {
    pub const NAMES: [&str; 2] = ["touched", "each"];

    pub fn parse(name: &str) -> Result<Cfgs> {
        Cfgs::from_str(name, false)
            .map_err(|_| anyhow!("`cfgs` cannot be `{name}`; accepted: touched, each"))
    }
}

/// Which of the flags we have chosen ourselves, because the caller left the choice open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AppliedDefaults {
    pub packages: bool,
    /// For cargo-deny, this stands for its list of checks.
    pub targets: bool,
    /// Cargo has `--keep-going` only from 1.74 on.
    pub omits_keep_going: bool,
}

// Cargo's flags that select no code. They are passed on, or have no effect here.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PassthroughFlags {
    /// Override a value of cargo's configuration
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    pub config: Vec<String>,
    /// An unstable flag of cargo's
    #[arg(short = 'Z', value_name = "FLAG")]
    pub unstable: Vec<String>,
    /// Ignore the packages' `rust-version`
    #[arg(long)]
    pub ignore_rust_version: bool,
    /// Report what a future Rust will reject
    #[arg(long)]
    pub future_incompat_report: bool,
    /// Write a report of the build's times
    #[arg(long)]
    pub timings: bool,
    /// Leave the dependencies out (clippy; the default for doc)
    #[arg(long)]
    pub no_deps: bool,
    /// Document private items too (doc)
    #[arg(long)]
    pub document_private_items: bool,
    /// Open the documentation (doc)
    #[arg(long)]
    pub open: bool,
    /// Copy what is built to this directory (build)
    #[arg(long, value_name = "PATH")]
    pub artifact_dir: Option<PathBuf>,
    /// Only compile the tests (test)
    #[arg(long)]
    pub no_run: bool,
    /// When to colour the human format
    #[arg(long, value_name = "WHEN", value_parser = ["auto", "always", "never"])]
    color: Option<String>,

    // We pass the first three ourselves, and the report does not depend on the others.
    #[arg(long, hide = true)]
    check: bool,
    #[arg(long, hide = true)]
    keep_going: bool,
    #[arg(long, hide = true)]
    no_fail_fast: bool,
    #[arg(short, long, hide = true)]
    quiet: bool,
    #[arg(short, long, hide = true, action = ArgAction::Count)]
    verbose: u8,
}

impl PassthroughFlags {
    /// Refuses the flags that belong to other subcommands.
    pub fn validate_for(&self, subcommand: &str) -> Result<()> {
        let check = |flag, is_given, owners| accept_only_in(owners, subcommand, flag, is_given);
        check("--no-deps", self.no_deps, &["clippy", "doc"])?;
        check(
            "--document-private-items",
            self.document_private_items,
            &["doc"],
        )?;
        check("--open", self.open, &["doc"])?;
        check("--artifact-dir", self.artifact_dir.is_some(), &["build"])?;
        check("--check", self.check, &["fmt"])?;
        check("--no-run", self.no_run, &["test"])?;
        check("--no-fail-fast", self.no_fail_fast, &["test"])
    }

    fn common_to_all_subcommands(&self) -> PassthroughFlags {
        PassthroughFlags {
            no_deps: false,
            document_private_items: false,
            open: false,
            artifact_dir: None,
            no_run: false,
            no_fail_fast: false,
            check: false,
            ..self.clone()
        }
    }

    pub fn color(&self) -> ColorChoice {
        let choice = self.color.as_deref().and_then(|name| name.parse().ok());
        choice.unwrap_or_default()
    }

    /// Returns the flags that every cargo command needs to see the project as the check does.
    pub fn global_args(&self) -> Vec<String> {
        let config = self.config.iter().map(|value| format!("--config={value}"));
        let unstable = self.unstable.iter().map(|flag| format!("-Z{flag}"));
        config.chain(unstable).collect()
    }

    /// Whether `--config` names a file. Such a file may lie anywhere, so no snapshot holds it.
    pub fn names_config_file(&self) -> bool {
        let is_file = |value: &String| value.ends_with(".toml") || !value.contains('=');
        self.config.iter().any(is_file)
    }

    /// Returns the flags as arguments for cargo.
    pub fn to_args(&self) -> Vec<String> {
        let mut args = self.global_args();
        args.extend(enabled(&[
            ("--ignore-rust-version", self.ignore_rust_version),
            ("--future-incompat-report", self.future_incompat_report),
            ("--timings", self.timings),
            ("--no-deps", self.no_deps),
            ("--document-private-items", self.document_private_items),
            ("--open", self.open),
            ("--no-run", self.no_run),
        ]));
        if let Some(dir) = &self.artifact_dir {
            args.push(format!("--artifact-dir={}", dir.display()));
        }
        args
    }
}

pub(super) fn parser<T: Args>() -> Command {
    let command = Command::new("args").no_binary_name(true);
    T::augment_args(command.disable_help_flag(true).args_override_self(true))
}

/// Whether `name`, with its dashes, is the long or the short form of `flag`.
/// Rewrites one of clap's errors as a single sentence, without the usage.
pub fn one_line_error(error: &clap::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(arg) = error.get(ContextKind::InvalidArg)
    {
        return match error.get(ContextKind::SuggestedArg) {
            Some(near) => anyhow!("`{arg}` is refused; the nearest accepted flag is `{near}`"),
            None => anyhow!(
                "`{arg}` is refused; accepted are the flags that cargo takes for this subcommand, \
                 but for those that change its output, and lint flags or test flags after `--`"
            ),
        };
    }
    let text = error.to_string();
    let mut problem = text.trim_start_matches("error:");
    for footer in ["\n\nUsage:", "\n\nFor more information"] {
        problem = problem.split(footer).next().unwrap_or_default();
    }
    anyhow!(problem.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Refuses `flag` if it is given to a subcommand that is not among its `owners`.
pub(super) fn accept_only_in(
    owners: &[&str],
    subcommand: &str,
    flag: &str,
    is_given: bool,
) -> Result<()> {
    if is_given && !owners.contains(&subcommand) {
        bail!("`{flag}` is accepted by {} only", owners.join(" and "));
    }
    Ok(())
}

/// Returns the names of the switches that are on.
pub(super) fn enabled(switches: &[(&str, bool)]) -> Vec<String> {
    let on = switches.iter().filter(|(_, is_on)| *is_on);
    on.map(|(flag, _)| (*flag).to_owned()).collect()
}

/// Parses a flag's value. It keeps `--features=--config` and the like from turning into a flag.
fn not_a_flag(value: &str) -> Result<String> {
    ensure!(!value.starts_with('-'), "a value cannot start with `-`");
    Ok(value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(args: &str) -> Result<CargoArgs> {
        let args: Vec<String> = args.split_whitespace().map(str::to_owned).collect();
        CargoArgs::parse_confined(&args)
    }

    #[test]
    fn a_refused_flag_is_named_with_the_reason() {
        for (args, expected) in [
            ("--libs", "the nearest accepted flag is `--lib`"),
            ("--message-format json", "`--message-format` is refused"),
            ("--features=--config", "a value cannot start with `-`"),
            ("--timeout 0", "a number of seconds above 0"),
            ("--target-dir out", "on the command line only"),
            ("--target a/b.json", "`--target with a path` is accepted"),
            (
                "--nextest -- --config-file=x",
                "`--config-file` is accepted",
            ),
            ("--nextest -- --retries", "lacks its value"),
            ("-- --logfile x", "`--logfile` is refused"),
        ] {
            let error = parse(args).unwrap_err().to_string();
            assert!(error.contains(expected), "{args}: {error}");
            assert!(!error.contains('\n'), "{args}: {error}");
        }
    }

    #[test]
    fn check_refuses_the_flags_of_other_subcommands() {
        for (args, expected) in [
            ("--doc", "`--doc` is accepted by test only"),
            (
                "--no-deps",
                "`--no-deps` is accepted by clippy and doc only",
            ),
            ("--timeout 1", "`--timeout` is accepted by test only"),
            ("-P ci", "`-P` needs `test --nextest`"),
            ("--retries 2", "`--retries` needs `test --nextest`"),
        ] {
            let error = parse(args).unwrap().validate_for("check").unwrap_err();
            assert_eq!(error.to_string(), expected, "{args}");
        }
    }

    #[test]
    fn flags_of_nextest_move_out_of_the_trailing_arguments() {
        let args = parse("--nextest -P ci -- a --retries 2 -E=all() --fail-fast --exact").unwrap();
        assert_eq!(args.trailing, ["a", "--exact"]);
        assert_eq!(
            args.testing.nextest_flags.to_args().join(" "),
            "--filterset=all() --retries=2 --profile=ci --fail-fast"
        );
    }

    #[test]
    fn the_callers_flags_win_group_by_group_over_those_of_a_step() {
        let caller = parse("--features a --timings -- -D unused").unwrap();
        let step = parse("--all-features --lib --no-deps -- -D warnings").unwrap();
        let expected = parse("--features a --lib --no-deps -- -D warnings -D unused").unwrap();
        assert_eq!(caller.over_step(&step), expected);
    }

    #[test]
    fn each_checker_gets_only_the_flags_that_it_has_a_use_for() {
        let args = parse("-p a -F x --lib --release --timeout 5 -- -D unused").unwrap();
        for (checker, expected) in [
            (
                CheckerName::Clippy,
                "-p a -F x --lib --release -- -D unused",
            ),
            (CheckerName::Test, "-p a -F x --lib --release --timeout 5"),
            (CheckerName::Doc, "-p a -F x --release"),
            (CheckerName::Deny, "-F x"),
            (CheckerName::Fmt, "-p a"),
        ] {
            let expected = parse(expected).unwrap();
            assert_eq!(args.for_checker(checker), expected, "{checker:?}");
        }
    }
}
