//! Makes the cargo command of a step, and works out which packages and targets its flags select.

use std::path::Path;

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::pipes::Streams;
use crate::checkers::interface::Step;
use crate::options::{CargoArgs, Targets, trailing};
use crate::process;
use crate::workspace::{Package, Target, TargetKind, Workspace};

/// Has nextest print events on stdout, and on stderr a line for each test and the failures' output.
const NEXTEST_FORMAT: &[&str] = &[
    "--cargo-message-format=json",
    "--message-format=libtest-json-plus",
    "--status-level=skip",
    "--final-status-level=none",
    "--failure-output=immediate",
    "--show-progress=none",
    "--color=never",
];

/// These would change the form of nextest's output, or make it warn about our flags.
const NEXTEST_DISPLAY_VARIABLES: &[&str] = &[
    "NEXTEST_HIDE_PROGRESS_BAR",
    "NEXTEST_LOG",
    "NEXTEST_MESSAGE_FORMAT_VERSION",
    "NEXTEST_NO_OUTPUT_INDENT",
    "NEXTEST_VERBOSE",
];

/// What a subcommand makes. That decides which targets it takes by default, and how it is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Code,
    Documentation,
    /// Test programs, which it then runs.
    TestRuns,
}

/// One of cargo's subcommands that compile.
#[derive(Clone, Copy)]
pub struct Subcommand {
    pub name: &'static str,
    /// The flags that we add to it.
    pub switches: &'static [&'static str],
    pub product: Product,
}

impl Subcommand {
    pub const fn compiling(name: &'static str) -> Subcommand {
        Subcommand {
            name,
            switches: &["--keep-going"],
            product: Product::Code,
        }
    }

    /// Adds our defaults: the whole workspace, the lock file, and for code all targets but benches.
    pub fn with_defaults(self, mut args: CargoArgs, workspace: &Workspace) -> CargoArgs {
        args.applied_defaults.packages = args.packages.is_empty() && !args.workspace;
        args.workspace |= args.packages.is_empty();
        args.locked = workspace.is_locked(&args);
        if args.targets.is_empty() && self.product == Product::Code {
            args.applied_defaults.targets = true;
            args.targets = Targets {
                lib: needs_lib_flag(&args, workspace),
                bins: true,
                tests: true,
                examples: true,
                ..Targets::default()
            };
        }
        args
    }

    pub fn invocation(self, step: &Step) -> Invocation<'_> {
        Invocation {
            subcommand: self,
            dir: &step.dir,
            args: &step.args,
        }
    }
}

/// A subcommand with its flags, and the directory that it runs in.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub subcommand: Subcommand,
    pub dir: &'a Path,
    pub args: &'a CargoArgs,
}

/// Whether and how the flags ask for a target to be compiled.
#[derive(Clone, Copy, PartialEq)]
pub enum Requested {
    No,
    Plain,
    /// With `cfg(test)`. Another target may still need its plain build.
    Tests,
    Both,
}

impl Requested {
    fn new(has_plain_build: bool, has_test_build: bool) -> Requested {
        match (has_plain_build, has_test_build) {
            (false, false) => Requested::No,
            (true, false) => Requested::Plain,
            (false, true) => Requested::Tests,
            (true, true) => Requested::Both,
        }
    }

    pub fn has_plain_build(self) -> bool {
        matches!(self, Requested::Plain | Requested::Both)
    }

    pub fn has_test_build(self) -> bool {
        matches!(self, Requested::Tests | Requested::Both)
    }
}

impl Invocation<'_> {
    /// Makes the command, with the output format that we read.
    pub fn command(&self) -> Command {
        if !self.args.testing.nextest {
            return self.command_with_format(&["--message-format=json"]);
        }
        let mut test_flags = self.args.trailing.iter();
        let success_output = if test_flags.any(|flag| trailing::asks_for_output(flag)) {
            "--success-output=immediate"
        } else {
            "--success-output=never"
        };
        let mut command = self.command_with_format(&[NEXTEST_FORMAT, &[success_output]].concat());
        command.env("NEXTEST_EXPERIMENTAL_LIBTEST_JSON", "1");
        for variable in NEXTEST_DISPLAY_VARIABLES {
            command.env_remove(variable);
        }
        command
    }

    pub fn command_with_format(&self, format: &[&str]) -> Command {
        let mut command = process::cargo(self.dir);
        command.args(self.arguments(format));
        // We read stderr too, so the user's terminal settings must not reshape it.
        command.env("CARGO_TERM_QUIET", "false");
        command.env("CARGO_TERM_VERBOSE", "false");
        command.env("CARGO_TERM_COLOR", "never");
        command.env("CARGO_TERM_PROGRESS_WHEN", "never");
        if self.subcommand.product == Product::TestRuns {
            // Unlike a missing value, this one wins over cargo's `[env]`.
            command.env("RUST_TEST_NOCAPTURE", "0");
            if let Some(dir) = &self.args.testing.pending_snapshots {
                command.env("INSTA_UPDATE", "new");
                command.env("INSTA_PENDING_DIR", dir);
            }
            if let Some(threads) = self.test_threads() {
                command.env("RUST_TEST_THREADS", threads.to_string());
            }
        }
        command
    }

    /// Returns the command as a person would type it.
    pub fn shell_text(&self) -> String {
        shell_text(&self.arguments(&[]))
    }

    /// Lists cargo's arguments. The `format` flags come last before `--`.
    fn arguments(&self, format: &[&str]) -> Vec<String> {
        let args = self.args;
        let targets = &args.targets;
        let is_nextest = args.testing.nextest;
        let mut line = vec![self.subcommand.name];
        let mut profile_flag = "--profile";
        let mut jobs_flag = "--jobs";
        if is_nextest {
            line = vec!["nextest", "run"];
            profile_flag = "--cargo-profile";
            jobs_flag = "--build-jobs";
        }
        if args.workspace {
            line.push("--workspace");
        }
        line.extend(self.subcommand.switches.iter().filter(|it| self.takes(it)));
        let switches = [
            ("--locked", args.locked),
            ("--frozen", args.frozen),
            ("--offline", args.offline),
            ("--lib", targets.lib),
            ("--bins", targets.bins),
            ("--tests", targets.tests),
            ("--examples", targets.examples),
            ("--benches", targets.benches),
            ("--all-targets", targets.all_targets),
            ("--doc", targets.doc),
            ("--all-features", args.all_features),
            ("--no-default-features", args.no_default_features),
            ("--release", args.release),
        ];
        line.extend(switches.iter().filter(|(_, on)| *on).map(|(flag, _)| flag));
        for (flag, values) in [
            ("-p", args.packages.as_slice()),
            ("--exclude", &args.exclude),
            ("--bin", &targets.bin),
            ("--test", &targets.test),
            ("--example", &targets.example),
            ("--bench", &targets.bench),
            ("--features", &args.features),
            (profile_flag, args.profile.as_slice()),
            ("--target", &args.target_triples),
        ] {
            line.extend(values.iter().flat_map(|value| [flag, value]));
        }
        let mut line: Vec<String> = line.into_iter().map(str::to_owned).collect();
        // These values may start with a dash, so they are joined to their flags.
        if let Some(jobs) = &args.jobs {
            line.push(format!("{jobs_flag}={jobs}"));
        }
        if let Some(path) = &args.manifest_path {
            line.push(format!("--manifest-path={}", path.display()));
        }
        if let Some(dir) = &args.target_dir {
            line.push(format!("--target-dir={}", dir.display()));
        }
        line.extend(args.passthrough.to_args());
        line.extend(args.testing.nextest_flags.to_args());
        line.extend(format.iter().copied().map(str::to_owned));
        let mut trailing = args.trailing.clone();
        trailing.retain(|flag| !is_nextest || !trailing::asks_for_output(flag));
        if !trailing.is_empty() {
            line.push("--".to_owned());
            line.extend(trailing);
        }
        line
    }

    /// Whether one of the subcommand's own switches goes with this cargo and these flags.
    fn takes(&self, switch: &str) -> bool {
        let args = self.args;
        match switch {
            "--keep-going" => !args.applied_defaults.omits_keep_going,
            "--no-fail-fast" if args.testing.nextest => {
                !args.testing.nextest_flags.stops_early() && !args.passthrough.no_run
            }
            _ => true,
        }
    }

    /// Says how the output must be read. Cargo names each test binary on stderr and the binary
    /// answers on stdout, so only their order tells whose output is whose.
    pub fn streams(&self) -> Streams {
        match self.subcommand.product {
            Product::TestRuns if self.args.testing.nextest => Streams::Nextest,
            Product::TestRuns => Streams::Merged,
            Product::Code | Product::Documentation => Streams::Separate,
        }
    }

    /// Returns how many tests libtest runs at once, unless that is left to the machine. Without the
    /// capture it is one, since only running them in turn tells whose output is whose.
    pub fn test_threads(&self) -> Option<usize> {
        let flags = &self.args.trailing;
        let given = trailing::test_threads(flags).map(str::to_owned);
        match given.or_else(|| std::env::var("RUST_TEST_THREADS").ok()) {
            Some(threads) => threads.parse().ok(),
            None if flags.iter().any(|flag| trailing::turns_capture_off(flag)) => Some(1),
            None => None,
        }
    }

    /// Returns the name of the directory for this profile's output.
    pub fn profile_dir(&self) -> &str {
        match self.args.profile.as_deref() {
            Some("bench") => "release",
            None if self.args.release => "release",
            None | Some("dev" | "test") => "debug",
            Some(name) => name,
        }
    }

    pub fn profile_name(&self) -> &str {
        match self.args.profile.as_deref() {
            Some(name) => name,
            None if self.args.release => "release",
            None if self.subcommand.product == Product::TestRuns => "test",
            None => "dev",
        }
    }

    pub fn runs_doctests(&self) -> bool {
        let args = self.args;
        self.subcommand.product == Product::TestRuns
            && (args.targets.is_empty() || args.targets.doc)
            && !args.testing.nextest
            && !args.passthrough.no_run
    }

    /// Says how the flags ask for the selected packages as a whole.
    pub fn requested_of_dependents(&self) -> Requested {
        let mut others = self.args.targets.clone();
        let has_tests = others.tests
            || others.benches
            || others.all_targets
            || !others.test.is_empty()
            || !others.bench.is_empty();
        others.tests = false;
        others.benches = false;
        others.test.clear();
        others.bench.clear();
        Requested::new(!has_tests || !others.is_empty(), has_tests)
    }

    /// Applies cargo's rules for selecting targets to one target of a selected package.
    pub fn requested(&self, package: &Package, target: &Target) -> Requested {
        let flags = &self.args.targets;
        let kind = TargetKind::from_target(target);
        let product = self.subcommand.product;
        let is_named = |names: &[String]| names.iter().any(|name| matches_name(name, &target.name));
        let has_own_flag = match kind {
            TargetKind::Lib => flags.lib || flags.doc,
            TargetKind::Bin => flags.bins || is_named(&flags.bin),
            TargetKind::Test => is_named(&flags.test),
            TargetKind::Example => flags.examples || is_named(&flags.example),
            TargetKind::Bench => flags.benches || is_named(&flags.bench),
            TargetKind::BuildScript => return Requested::No,
        };
        let is_default = if product == Product::Documentation {
            // Cargo does not document a binary that is named like the library.
            let hides = |other: &Target| {
                TargetKind::from_target(other) == TargetKind::Lib
                    && other.name == target.name.replace('-', "_")
            };
            target.doc && (kind == TargetKind::Lib || !package.targets.iter().any(hides))
        } else {
            kind == TargetKind::Example
        };
        let is_plain_test_run = flags.is_empty() && product == Product::TestRuns;
        let is_among_tests = target.test && (flags.tests || flags.all_targets || is_plain_test_run);
        let is_chosen = has_own_flag
            || (flags.is_empty() && is_default)
            || (flags.all_targets && kind != TargetKind::Test);
        // `cargo test` runs the tests of whatever a flag names, and `--profile test` checks them.
        let chooses_tests = match kind {
            TargetKind::Test | TargetKind::Bench => true,
            _ if product == Product::TestRuns => (has_own_flag || flags.all_targets) && !flags.doc,
            _ => {
                matches!(self.subcommand.name, "check" | "clippy")
                    && self.args.profile.as_deref() == Some("test")
            }
        };
        let has_test_build = is_among_tests || (is_chosen && chooses_tests);
        let is_test_run_only = product == Product::TestRuns && has_test_build;
        Requested::new(
            is_chosen && !chooses_tests && !is_test_run_only,
            has_test_build,
        )
    }
}

/// Returns the cargo command with these arguments as a person would type it.
pub fn shell_text(arguments: &[String]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,=@+".contains(c);
    let mut quoted = Vec::new();
    for argument in process::cargo_command_line().iter().chain(arguments) {
        if !argument.is_empty() && argument.chars().all(is_plain) {
            quoted.push(argument.clone());
        } else {
            quoted.push(format!("'{}'", argument.replace('\'', r"'\''")));
        }
    }
    quoted.join(" ")
}

/// Lists the members that `--workspace`, `--exclude` and `-p` select.
pub fn selected_members<'a>(
    args: &'a CargoArgs,
    workspace: &'a Workspace,
) -> impl Iterator<Item = &'a Package> {
    workspace.members.iter().filter(|member| {
        if args.workspace {
            !matches_any(&args.exclude, member)
        } else {
            matches_any(&args.packages, member)
        }
    })
}

/// Fails unless the flags select only members, and at least one, as some checkers need.
pub fn validate_members(args: &CargoArgs, workspace: &Workspace) -> Result<()> {
    if workspace.manifest_error.is_some() {
        return Ok(());
    }
    for spec in &args.packages {
        ensure!(is_member(spec, workspace), "`-p {spec}` names no member");
    }
    let is_left = |member| !matches_any(&args.exclude, member);
    let has_member = !args.packages.is_empty() || workspace.members.iter().any(is_left);
    ensure!(has_member, "no member is left to check");
    Ok(())
}

/// Whether a selected package may have a library. If so, leaving `--lib` out skips its plain build.
/// If not, `--lib` is an error: <https://github.com/rust-lang/cargo/issues/15925>.
pub fn needs_lib_flag(args: &CargoArgs, workspace: &Workspace) -> bool {
    let mut targets = selected_members(args, workspace).flat_map(|member| &member.targets);
    // What is not a member is a dependency, and so a library.
    workspace.manifest_error.is_some()
        || !args.packages.iter().all(|spec| is_member(spec, workspace))
        || targets.any(|target| TargetKind::from_target(target) == TargetKind::Lib)
}

fn is_member(spec: &str, workspace: &Workspace) -> bool {
    let mut members = workspace.members.iter();
    members.any(|member| matches_package(spec, member))
}

pub fn matches_any(specs: &[String], package: &Package) -> bool {
    specs.iter().any(|spec| matches_package(spec, package))
}

/// Whether a value of `-p`, which is a URL or a name with an optional version, means this package.
pub fn matches_package(spec: &str, package: &Package) -> bool {
    if spec.contains("://") {
        let url = package.id.repr.trim_start_matches("path+");
        return url.starts_with(spec.trim_start_matches("path+"));
    }
    let (name, version) = spec.split_once(['@', ':']).unwrap_or((spec, ""));
    matches_name(name, package.name.as_str()) && package.version.to_string().starts_with(version)
}

/// Whether a glob matches a name. Cargo takes one wherever it takes a package's or a target's name.
pub fn matches_name(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}
