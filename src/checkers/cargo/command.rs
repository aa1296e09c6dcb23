//! The cargo command of a step: our defaults and the caller's flags.

use std::path::Path;

use tokio::process::Command;

use super::selection::needs_lib_flag;
use crate::checkers::interface::Step;
use crate::options::{CargoArgs, Targets};
use crate::process;
use crate::workspace::Workspace;

/// What a subcommand makes. That decides which targets it takes by default, and how it is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Code,
    Documentation,
    /// Programs, which it then runs.
    TestRuns,
}

#[derive(Clone, Copy)]
pub struct Subcommand {
    pub name: &'static str,
    /// Flags that it always gets.
    pub switches: &'static [&'static str],
    pub product: Product,
}

impl Subcommand {
    pub const fn compiling(name: &'static str) -> Subcommand {
        Subcommand { name, switches: &["--keep-going"], product: Product::Code }
    }

    pub fn with_defaults(self, mut args: CargoArgs, workspace: &Workspace) -> CargoArgs {
        args.decided.packages = args.packages.is_empty() && !args.workspace;
        args.workspace |= args.packages.is_empty();
        args.locked |= !args.no_locked && !args.frozen && workspace.root.join("Cargo.lock").exists();
        if args.targets.is_empty() && self.product == Product::Code {
            // `--lib` is an error without a library, and leaving it out skips the library's plain build.
            let lib = needs_lib_flag(&args, workspace);
            args.decided.targets = true;
            args.targets = Targets { lib, bins: true, tests: true, examples: true, ..Targets::default() };
        }
        args
    }

    pub fn of(self, step: &Step) -> Invocation<'_> {
        Invocation { subcommand: self, dir: &step.dir, args: &step.args }
    }
}

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub subcommand: Subcommand,
    pub dir: &'a Path,
    pub args: &'a CargoArgs,
}

impl Invocation<'_> {
    /// The words before and after `--`.
    fn words(&self) -> (Vec<String>, &[String]) {
        let (args, targets) = (self.args, &self.args.targets);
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
        let valued = [
            ("-p", args.packages.as_slice()),
            ("--exclude", &args.exclude),
            ("--bin", &targets.bin),
            ("--test", &targets.test),
            ("--example", &targets.example),
            ("--bench", &targets.bench),
            ("--features", &args.features),
            ("--profile", args.profile.as_slice()),
            ("--target", &args.platforms),
        ];
        let mut words = vec![self.subcommand.name.to_owned()];
        words.extend(args.workspace.then(|| "--workspace".to_owned()));
        let is_known = |switch: &&&str| **switch != "--keep-going" || !args.decided.omits_keep_going;
        words.extend(self.subcommand.switches.iter().filter(is_known).map(|switch| (*switch).to_owned()));
        words.extend(switches.iter().filter(|(_, on)| *on).map(|(flag, _)| (*flag).to_owned()));
        for (flag, values) in valued {
            words.extend(values.iter().flat_map(|value| [flag.to_owned(), value.clone()]));
        }
        // These values may start with a dash.
        words.extend(args.jobs.iter().map(|jobs| format!("--jobs={jobs}")));
        words.extend(args.manifest_path.iter().map(|path| format!("--manifest-path={}", path.display())));
        words.extend(args.target_dir.iter().map(|dir| format!("--target-dir={}", dir.display())));
        words.extend(args.further.words());
        (words, &args.trailing)
    }

    pub fn command(&self) -> Command {
        self.command_with("--message-format=json")
    }

    pub fn command_with(&self, flag: &str) -> Command {
        let (words, trailing) = self.words();
        let mut command = process::cargo(self.dir);
        command.args(words).arg(flag);
        if !trailing.is_empty() {
            command.arg("--").args(trailing);
        }
        // We read stderr too, so the user's terminal settings must not reshape it.
        command.env("CARGO_TERM_QUIET", "false").env("CARGO_TERM_VERBOSE", "false");
        command.env("CARGO_TERM_COLOR", "never").env("CARGO_TERM_PROGRESS_WHEN", "never");
        command.env_remove("RUST_TEST_NOCAPTURE");
        command
    }

    /// The command as a person would type it.
    pub fn shell_text(&self) -> String {
        let (mut words, trailing) = self.words();
        if !trailing.is_empty() {
            words.push("--".to_owned());
            words.extend_from_slice(trailing);
        }
        let words: Vec<_> = process::cargo_words().iter().chain(&words).map(|word| shell_quoted(word)).collect();
        words.join(" ")
    }

    /// The folder of this profile's output.
    pub fn profile_dir(&self) -> &str {
        match self.args.profile.as_deref() {
            Some("bench") => "release",
            None if self.args.release => "release",
            None | Some("dev" | "test") => "debug",
            Some(name) => name,
        }
    }
}

fn shell_quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,=@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
