//! The command line: runs the subcommands that end by themselves, prints the answer or the error,
//! and picks the exit code.

mod args;
mod help;

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use args::{Command, parse};
use indicatif::ProgressBar;
use tokio::task::AbortHandle;

use self::args::{CheckOptions, LookupOptions};
use crate::diagnostic::Status;
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::{
    Budget, Call, CargoArgs, CheckerName, Format, Frontend, Job, Refactoring, View,
};
use crate::report::format;
use crate::text::printable;
use crate::workspace::{paths, redirect_to_worktree};
use crate::{process, tasks};

const EXIT_OK: u8 = 0;
const EXIT_FAILED: u8 = 1;
/// No check could be made.
const EXIT_ERROR: u8 = 2;

/// What a subcommand that ends in a report runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    /// The checker that the project's settings choose.
    Default,
    Checker(CheckerName),
    Ready,
}

/// What a subcommand prints, and its exit code.
pub struct Answer {
    text: String,
    exit: u8,
}

impl Answer {
    fn ok(text: String) -> Answer {
        Answer {
            text,
            exit: EXIT_OK,
        }
    }
}

/// Checks, fixes, refactors or merges saved output, and renders the report.
pub async fn check(
    steps: Steps,
    refactoring: Option<Refactoring>,
    options: CheckOptions,
) -> Result<Answer> {
    let repair = options.report.repair(options.fix);
    let is_repair = repair.auto || !repair.ids.is_empty();
    ensure!(
        is_repair || refactoring.is_some() || !repair.dry_run,
        "`--dry-run` needs `--fix` or `--apply`"
    );
    ensure!(
        options.from.is_empty() || options.cargo == CargoArgs::default(),
        "`--from` runs no cargo, so it takes no cargo flags"
    );
    ensure!(
        refactoring.is_none() || (!is_repair && options.from.is_empty()),
        "`rename` and `rewrite` take no `--fix`, `--apply` or `--from`"
    );
    let mut view = view(&options)?;
    let mut job = Job::new(paths::working_dir()?, None, options.cargo);
    job.scope = view.scope(steps == Steps::Ready);
    if let Steps::Checker(checker) = steps {
        job.checker = Some(checker);
    }

    tasks::serve_one_caller();
    process::allow_prompts();
    process::keep_toolchain_in(&job.dir);
    set_colors(job.args.passthrough.color());
    if let Some(manifest) = job.args.manifest_path.take() {
        job.args.manifest_path = Some(as_on_disk(manifest, &job.dir));
    } else if options.from.is_empty()
        && let Some((dir, files)) = redirect_to_worktree(&job.dir, &view.files)
    {
        // The files are in another worktree, so that one is checked.
        job.args.target_dir = job.args.target_dir.map(|path| job.dir.join(path));
        job.dir = dir;
        view.files = files;
    }

    let spinner = Spinner::start();
    let call = Call {
        job: &job,
        view: &view,
        deadline: None,
        on_progress: &|activity| spinner.show(activity),
    };
    let engine = Engine::new();
    let report = if let Some(refactoring) = &refactoring {
        engine.refactor(&call, refactoring, repair.dry_run).await?
    } else if is_repair {
        engine.fix(&call, &repair).await?
    } else if options.from.is_empty() {
        engine.check(&call).await?
    } else {
        engine.report_saved(&options.from, &call).await?
    };
    if !view.analyzer && refactoring.is_none() && !is_repair {
        // It owns no process, and freeing what it holds would delay the exit.
        std::mem::forget(engine);
    }

    let has_denied_warnings = options.deny_warnings && report.matching_warnings > 0;
    let has_failed = report.status != Status::Ok || has_denied_warnings;
    Ok(Answer {
        text: format::render(view.format, &report, &report.folder),
        exit: if has_failed { EXIT_FAILED } else { EXIT_OK },
    })
}

fn view(options: &CheckOptions) -> Result<View> {
    let format = format_or_default(options.format);
    // Whoever asks for a number of records wants them all, so the default byte limit lapses.
    let default = match options.budget.max_diagnostics {
        Some(_) => Budget::UNLIMITED,
        None => Budget::default_for(format),
    };
    let budget = options.budget.resolve(default)?;
    Ok(options.report.view(format, budget, Frontend::Cli))
}

/// Spells a manifest's path as the disk does. Cargo keeps a link or another letter case in this
/// path, and would then spell every file differently.
fn as_on_disk(manifest: PathBuf, dir: &Path) -> PathBuf {
    let given = dir.join(&manifest);
    match paths::in_real_dir(&given) {
        Some(real) if manifest.is_absolute() || real != paths::normalize(&given) => real,
        _ => manifest,
    }
}

/// A question for rust-analyzer, with its argument.
pub enum Lookup {
    Uses(String),
    Expansion(String),
}

pub async fn look_up(lookup: Lookup, options: LookupOptions) -> Result<Answer> {
    let budget = options.budget.resolve(Budget::DEFAULT)?;
    let view = View::new(format_or_default(options.format), budget, Frontend::Cli);
    let mut job = Job::new(paths::working_dir()?, None, options.cargo);
    process::keep_toolchain_in(&job.dir);
    let manifest = job.args.manifest_path.take();
    job.args.manifest_path = manifest.map(|it| as_on_disk(it, &job.dir));
    let spinner = Spinner::start();
    let call = Call {
        job: &job,
        view: &view,
        deadline: None,
        on_progress: &|activity| spinner.show(activity),
    };
    let engine = Engine::new();
    Ok(Answer::ok(match lookup {
        Lookup::Uses(name) => engine.uses(&name, &call).await?,
        Lookup::Expansion(at) => engine.expand(&at, &call).await?,
    }))
}

pub async fn explain(name: &str, is_full: bool, max_bytes: Option<usize>) -> Result<Answer> {
    let budget = Budget::DEFAULT.with_bytes(max_bytes)?;
    let dir = paths::working_dir()?;
    let text = Engine::new()
        .explain(name, &dir, is_full, budget.bytes)
        .await?;
    Ok(Answer::ok(printable(&text).into()))
}

pub async fn workspace(manifest_path: Option<PathBuf>, max_bytes: Option<usize>) -> Result<Answer> {
    let budget = Budget::DEFAULT.with_bytes(max_bytes)?;
    let dir = paths::working_dir()?;
    let args = CargoArgs {
        manifest_path,
        ..CargoArgs::default()
    };
    let text = Engine::new().members(&dir, &args, budget.bytes).await?;
    Ok(Answer::ok(text))
}

pub fn completions(shell: clap_complete::Shell) -> Answer {
    Answer::ok(help::completions(shell))
}

/// Prints a subcommand's answer or error, and returns the exit code. An error for a person goes to
/// stderr, and one in any other format to stdout.
pub fn finish(result: Result<Answer>, format: Option<Format>) -> u8 {
    let format = format_or_default(format);
    let (text, exit) = match result {
        Ok(answer) => (answer.text, answer.exit),
        Err(error) if format == Format::Human => return fail(&error),
        Err(error) => (format::error(format, &error), EXIT_ERROR),
    };
    match print(&text) {
        Ok(()) => exit,
        Err(error) => fail(&error),
    }
}

/// Returns a server's exit code. Its stdout belongs to its protocol, so an error goes to stderr.
pub fn finish_server(result: Result<()>) -> u8 {
    match result {
        Ok(()) => EXIT_OK,
        Err(error) => fail(&error),
    }
}

/// Prints the hook's reply or error, and returns the exit code. That is always 0, since hosts take
/// 2 as an order to block.
pub fn finish_hook(reply: Result<Option<String>>) -> u8 {
    let printed = match reply {
        Ok(Some(reply)) => print(&reply),
        Ok(None) => Ok(()),
        Err(error) => Err(error),
    };
    if let Err(error) = printed {
        print_error(&error);
    }
    EXIT_OK
}

/// Prints an error to stderr, and returns the exit code for it.
pub fn fail(error: &anyhow::Error) -> u8 {
    print_error(error);
    EXIT_ERROR
}

pub fn print_error(error: &anyhow::Error) {
    let text = format::error(Format::Human, error);
    writeln!(anstream::stderr(), "{text}").or_log("print an error");
}

/// Prints to stdout. A reader that has gone away is no error, and must not change the exit code.
fn print(text: &str) -> Result<()> {
    let written = if text.contains('\x1b') {
        writeln!(anstream::stdout().lock(), "{text}")
    } else {
        writeln!(io::stdout().lock(), "{text}")
    };
    match written.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the report"),
    }
}

fn format_or_default(format: Option<Format>) -> Format {
    match format {
        Some(format) => format,
        None if io::stdout().is_terminal() => Format::Human,
        None => Format::Json,
    }
}

fn set_colors(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
}

/// Shows what a run is doing, if stderr is a terminal. It does not draw while a child has the
/// terminal, since that would wipe out the child's prompt.
struct Spinner {
    bar: ProgressBar,
    ticker: AbortHandle,
}

impl Spinner {
    const TICK: Duration = Duration::from_millis(80);

    fn start() -> Spinner {
        let bar = if io::stderr().is_terminal() {
            ProgressBar::new_spinner()
        } else {
            ProgressBar::hidden()
        };
        let ticker = tokio::spawn(Spinner::tick(bar.clone())).abort_handle();
        Spinner { bar, ticker }
    }

    async fn tick(bar: ProgressBar) {
        while !bar.is_hidden() {
            tokio::time::sleep(Spinner::TICK).await;
            if !process::is_terminal_lent() {
                bar.tick();
            }
        }
    }

    fn show(&self, activity: &str) {
        if !process::is_terminal_lent() {
            self.bar.set_message(printable(activity).into_owned());
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.ticker.abort();
        self.bar.finish_and_clear();
    }
}
