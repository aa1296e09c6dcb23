//! The cargo command for a job: our defaults, the workspace's settings and the caller's flags.

use std::path::PathBuf;

use anyhow::Result;
use tokio::process::Command;

use crate::options::{CargoArgs, Checker, Job, Targets};
use crate::process;
use crate::workspace::{Package, Workspace, kind_of};

/// A job with every default filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub dir: PathBuf,
    pub checker: Checker,
    pub args: CargoArgs,
}

impl Invocation {
    pub fn plan(job: &Job, workspace: &Workspace) -> Result<Invocation> {
        let settings = workspace.settings(&job.dir)?;
        let checker = job.checker.or(settings.checker).unwrap_or(Checker::Check);
        job.args.validate(checker)?;
        let mut args = job.args.clone();
        if Checker::CONFIGURABLE.contains(&checker) {
            args = args.or(&settings.args, checker);
        }
        args.workspace |= args.packages.is_empty();
        args.locked |= !args.no_locked && !args.frozen && workspace.root.join("Cargo.lock").exists();
        if args.targets.is_empty() && !matches!(checker, Checker::Doc | Checker::Test) {
            // `--lib` is an error without a library, and leaving it out skips the library's plain build.
            let lib = needs_lib_flag(&args, workspace);
            args.targets = Targets { lib, bins: true, tests: true, examples: true, ..Targets::default() };
        }
        Ok(Invocation { dir: job.dir.clone(), checker, args })
    }

    /// The words before and after `--`.
    fn words(&self) -> (Vec<String>, &[String]) {
        let (args, targets) = (&self.args, &self.args.targets);
        let switches = [
            ("--workspace", args.workspace),
            ("--keep-going", self.checker != Checker::Test),
            ("--no-fail-fast", self.checker == Checker::Test),
            ("--no-deps", self.checker == Checker::Doc),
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
        let mut words = vec![self.checker.name().to_owned()];
        words.extend(switches.iter().filter(|(_, on)| *on).map(|(flag, _)| (*flag).to_owned()));
        for (flag, values) in valued {
            words.extend(values.iter().flat_map(|value| [flag.to_owned(), value.clone()]));
        }
        // These values may start with a dash.
        words.extend(args.jobs.iter().map(|jobs| format!("--jobs={jobs}")));
        words.extend(args.manifest_path.iter().map(|path| format!("--manifest-path={}", path.display())));
        words.extend(args.target_dir.iter().map(|dir| format!("--target-dir={}", dir.display())));
        (words, &args.trailing)
    }

    pub fn command(&self) -> Command {
        let (words, trailing) = self.words();
        let mut command = process::command("cargo", &self.dir);
        command.args(words).arg("--message-format=json");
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
        let words: Vec<_> = words.iter().map(|word| shell_quoted(word)).collect();
        format!("cargo {}", words.join(" "))
    }

    pub fn may_write_lock_file(&self) -> bool {
        !self.args.locked && !self.args.frozen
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

pub fn selected<'a>(args: &'a CargoArgs, workspace: &'a Workspace) -> impl Iterator<Item = &'a Package> {
    workspace.packages.iter().filter(|package| match args.workspace {
        true => !args.exclude.iter().any(|spec| names_package(spec, package)),
        false => args.packages.iter().any(|spec| names_package(spec, package)),
    })
}

fn needs_lib_flag(args: &CargoArgs, workspace: &Workspace) -> bool {
    let is_member = |spec: &String| workspace.packages.iter().any(|package| names_package(spec, package));
    // What is not a member is a dependency, and so a library.
    workspace.rejection.is_some()
        || !args.packages.iter().all(is_member)
        || selected(args, workspace).flat_map(|package| &package.targets).any(|target| kind_of(target) == "lib")
}

fn names_package(spec: &str, package: &Package) -> bool {
    let id = package.id.repr.as_str();
    if spec.contains("://") {
        return id.trim_start_matches("path+").starts_with(spec.trim_start_matches("path+"));
    }
    let (name, version) = spec.split_once(['@', ':']).unwrap_or((spec, ""));
    matches_name(name, package.name.as_str()) && package.version.to_string().starts_with(version)
}

/// Cargo takes a glob wherever it takes a package's or a target's name.
pub fn matches_name(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}

fn shell_quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,=@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
